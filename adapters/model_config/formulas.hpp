// The formulas of families.toml and parts.toml, over one config. families.toml describes them.
#pragma once

#include "cases/chain_file/syntax.hpp"
#include "core/json.hpp"

namespace fusebench {

/// A number or a word, and how a message should speak of it.
struct Term {
  double number = 0;
  std::string word = {};
  std::string origin = {};
};

/// Everything here throws UsageError, naming the config's keys.
class Formulas {
 public:
  /// `prefix` leads to `config` from the top of its file. Of the tables in `values`, the first that has a name gives
  /// it.
  Formulas(const Json& config, std::string prefix, std::vector<TomlValue> values)
      : config_(&config), prefix_(std::move(prefix)), values_(std::move(values)) {}

  /// By one formula, or by the first of a list whose keys the config has.
  Term term(const TomlValue& ways, int64_t layer = 0) const;
  int64_t sum_over_layers(const TomlValue& ways) const;

 private:
  Term term(const Expression& formula, int64_t layer) const;
  Term named(const std::string& name, int64_t layer) const;
  Term arithmetic(const Expression& formula, int64_t layer) const;
  Term of_key(const Expression& call, int64_t layer) const;
  Term of_terms(const Expression& call, int64_t layer) const;

  const Json* find(const std::string& path) const;
  const Json& at(const std::string& path) const;
  Json item(const std::string& path, int64_t layer) const;
  int64_t layers() const;
  std::string quoted(const std::string& path) const { return "'" + prefix_ + path + "'"; }
  [[noreturn]] void reject(const std::string& path, std::string_view wanted) const;

  const Json* config_;
  std::string prefix_;
  std::vector<TomlValue> values_;
};

}  // namespace fusebench
