#pragma once

#include <string>
#include <vector>

#include "bench/run/job.hpp"
#include "cases/models.hpp"

namespace fusebench {

/// The selection flags, as they were typed.
struct Selection {
  std::vector<std::string> suites;
  std::vector<std::string> ops;
  std::vector<std::string> models;
  std::vector<std::string> variants;
  std::vector<std::string> sets;
  std::vector<std::string> inputs;
  std::string filter;
  std::string shard;
  std::optional<Numerics> declared;  // by --precision

  /// From --chain. Where no op or model is named, the suites have only these.
  std::vector<std::string> own_ops;
  /// Models beyond the table's, which count as named by --model.
  std::vector<Model> own_models;
  /// Each op's variants beyond the bundled ones.
  std::function<std::vector<Variant>(const Op&)> own_variants;
};

/// The models that were named.
std::vector<Model> selected_models(const Selection& selection);

/// Commas separate paths as in any list, except in the name of a file that exists.
std::vector<std::string> input_paths(const std::vector<std::string>& typed);

/// What `--set` gives each parameter of this op; one entry for each combination.
std::vector<Params> overrides_for(const Op& op, const std::vector<std::string>& sets);

/// Throws UsageError if there are none. `default_suite` serves where no suite, model or file is named.
/// What tensor files needed converting or ignoring is appended to `notes`.
std::vector<Job> select_jobs(const Selection& selection, const std::string& default_suite,
                             std::vector<std::string>& notes);

/// `I/N`, counting from 1.
struct Shard {
  int64_t index = 1;
  int64_t count = 1;

  explicit Shard(const std::string& text);
  /// Dealt in turn, so that large and small cases spread evenly.
  std::vector<Job> share_of(std::vector<Job> jobs) const;
};

}  // namespace fusebench
