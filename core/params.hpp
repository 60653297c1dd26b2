#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <variant>

namespace fusebench {

using Value = std::variant<int64_t, double, std::string>;

/// The shortest text that reads back as the same value.
std::string to_string(const Value& value);

/// Named scalars, in the order of their names. Reading an absent one without a fallback is a logic error.
class Params {
 public:
  using Map = std::map<std::string, Value, std::less<>>;

  Params() = default;
  Params(std::initializer_list<Map::value_type> values) : values_(values) {}

  bool has(std::string_view name) const { return values_.contains(name); }
  const Value& at(std::string_view name) const;
  int64_t integer(std::string_view name) const { return std::get<int64_t>(at(name)); }
  int64_t integer(std::string_view name, int64_t fallback) const { return has(name) ? integer(name) : fallback; }
  /// Kernels take real parameters as f32, so every reader sees them rounded alike.
  float real(std::string_view name) const;
  float real(std::string_view name, float fallback) const { return has(name) ? real(name) : fallback; }
  std::string text(std::string_view name, std::string_view fallback = {}) const;

  void set(const std::string& name, Value value) { values_.insert_or_assign(name, std::move(value)); }
  /// A copy in which `overrides` win.
  Params with(const Params& overrides) const;
  /// `key=value,key=value`
  std::string to_string() const;

  Map::const_iterator begin() const { return values_.begin(); }
  Map::const_iterator end() const { return values_.end(); }
  bool operator==(const Params&) const = default;

 private:
  Map values_;
};

}  // namespace fusebench
