#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cases/case.hpp"

namespace fusebench {

class TomlFile;
class TomlValue;

/// One stretch of a model's layers.
struct OpUse {
  std::vector<std::string> ops;  // each fuses more of it than the one before; a token calls the last
  Params params;
  int64_t calls_per_token = 0;                    // 0 where unknown, or where decode makes none
  std::optional<std::vector<Params>> sizes = {};  // for `models`, in place of the usual ones
  std::vector<Params> smoke = {};
  std::optional<Role> upstream = {};  // the variant that stands for upstream in this model, if not the op's usual one
  int64_t upstream_fill_bytes = 0;    // of a constant that upstream fills anew before each call
  std::vector<std::string> folded_on = {};  // the backends whose matrix products take it in
};

struct Model {
  std::string name;
  std::vector<OpUse> uses;
  bool featured = false;           // the `models` suite covers it in depth
  std::vector<size_t> order = {};  // of the uses' calls, over and over; empty where it is not known
  std::string note = {};           // what a token leaves out, and which graph it models
};

/// Both throw UsageError, with the line and the cause.
OpUse read_use(const TomlValue& table);
Model read_model(const TomlFile& file);

/// Those in cases/models/, the featured ones first.
const std::vector<Model>& known_models();

}  // namespace fusebench
