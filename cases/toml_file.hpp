// A TOML file whose values know their lines, so that every mistake can name one.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/errors.hpp"
#include "core/params.hpp"
#include "core/role.hpp"

namespace fusebench {

/// A mistake in a file. Whoever knows the file's path puts that before the message.
struct LineError : UsageError {
  LineError(int line, const std::string& cause) : UsageError("line " + std::to_string(line) + ": " + cause) {}
};

/// Each accessor throws LineError if the value is of another kind.
class TomlValue {
 public:
  const std::string& key() const { return key_; }
  int line() const;
  /// Of a string's first character, which may follow a line after its quotes.
  int line_of_text() const;
  [[noreturn]] void fail(const std::string& cause) const;

  bool is_text() const;
  bool is_flag() const;
  bool is_whole() const;
  bool is_table() const;

  std::string text() const;
  /// Text that can stand in a case's name.
  std::string label() const;
  /// Of its text, but for letter case.
  size_t position_among(const char* what, const std::vector<std::string>& known) const;
  double number() const;
  int64_t whole(int64_t low, int64_t high) const;
  bool flag() const;
  std::vector<TomlValue> items() const;
  /// A table's values, in the file's order.
  std::vector<TomlValue> members() const;
  Params params() const;

  std::optional<TomlValue> find(std::string_view key) const;
  TomlValue operator[](std::string_view key) const;
  void allow_keys(const std::vector<std::string>& keys) const;

 private:
  friend class TomlFile;
  TomlValue(const void* node, std::string key) : node_(node), key_(std::move(key)) {}

  const void* node_;  // toml++'s, whose header takes seconds to compile
  std::string key_;
};

class TomlFile {
 public:
  /// Throws LineError.
  TomlFile(std::string path, std::string_view bytes);

  const std::string& path() const { return path_; }
  TomlValue root() const { return {table_.get(), ""}; }

 private:
  std::string path_;
  std::shared_ptr<const void> table_;
};

Role read_role(const TomlValue& value);

/// Throws LineError unless the text can stand in a case's name.
void require_label(const std::string& text, int line);

}  // namespace fusebench
