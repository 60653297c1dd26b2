#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/params.hpp"
#include "core/role.hpp"

namespace fusebench {

enum class Status { pass, fail, unsupported, crashed };

constexpr std::string_view name_of(Status status) {
  constexpr std::string_view kNames[] = {"pass", "fail", "unsupported", "crashed"};
  return kNames[static_cast<int>(status)];
}

/// One case, backend and variant; in `run`, also one mode and cache state. Fields are named as in result files.
struct Row {
  std::string case_name;  // `case` in files
  std::string op;
  std::string model;
  Params params;
  std::string variant;
  std::string backend;
  std::string device;
  std::optional<int64_t> device_index;

  Status status = Status::unsupported;
  std::optional<std::string> reason;
  bool outside_domain = false;    // unsupported because the chain does not equal the op on these inputs
  std::string precision = "f32";  // the loosest class that it was allowed
  std::optional<std::string> precision_met;
  std::optional<std::string> known_loss;  // what had to be allowed for beside that class
  std::optional<double> untested_share;
  std::optional<double> max_error_ratio;  // empty where it is infinite
  std::optional<double> nmse;
  std::optional<std::string> replay;         // the command that repeats a failure
  std::optional<std::string> smallest_case;  // that fails too
  std::optional<std::string> smallest_replay;

  std::optional<std::string> mode;
  std::optional<std::string> cache;
  std::optional<bool> pdl;
  std::optional<std::string> timing_method;
  std::vector<double> samples_us;
  std::optional<double> median_us;
  std::optional<double> ci_low_us;
  std::optional<double> ci_high_us;
  std::optional<int64_t> launches;

  std::optional<int64_t> bytes;
  std::optional<double> gb_per_s;
  std::optional<double> tokens_per_s;
  std::optional<double> floor_us;
  std::optional<std::string> floor_kind;  // absent where the floor is only the backend's own copy
  std::optional<double> empty_launch_us;
  std::optional<std::string> warning;  // why this time should be doubted
  std::optional<int64_t> sm_clock_mhz;
  std::optional<int64_t> memory_clock_mhz;
  std::optional<std::string> throttling;
  std::optional<int64_t> other_processes;

  std::optional<std::string> baseline;
  std::optional<double> speedup;
  std::optional<double> saved_us;
  std::optional<double> launch_saved_us;

  std::optional<bool> as_upstream;   // llama.cpp's own graph on ggml; elsewhere our rendering of it
  std::optional<std::string> rival;  // what a user would otherwise run
  std::optional<double> rival_us;
  std::optional<double> rival_speedup;

  std::optional<std::string> role;

  // What ran. The first two are for a backend that makes its own fusions.
  std::optional<int64_t> nodes;
  std::optional<bool> fusion_fired;
  std::optional<std::string> kernels;

  // For a function in Python.
  std::optional<std::string> version;
  std::optional<std::string> preparation;
  std::optional<std::string> graph_obstacle;

  bool went_wrong() const { return status == Status::fail || status == Status::crashed; }
  bool is_near_miss() const { return model.starts_with(kNearMiss); }
  /// Rows from before there were roles have only the variant's name.
  bool has_role(Role wanted) const { return role.value_or(variant) == name_of(wanted); }
  /// The class that it was seen to meet, or else the one that it was judged at.
  std::string precision_class() const { return precision_met.value_or(precision); }
  bool operator==(const Row&) const = default;
};

/// A token's calls to one op, replayed on their own: as upstream launches them, and fused.
struct OpShare {
  std::string op;
  int64_t calls = 0;
  std::optional<int64_t> upstream_launches;
  double upstream_us = 0;
  std::optional<int64_t> launches;
  double median_us = 0;
  double saved_us = 0;
  double time_share = 0;    // of all ops' upstream_us
  double saving_share = 0;  // of all ops' saved_us

  bool operator==(const OpShare&) const = default;
};

/// One line of a model's view: all of one token's calls to these ops, replayed in order over a layer's own buffers.
struct TokenRow {
  std::string model;
  std::string backend;
  std::string device;
  std::string mode;
  std::string level;  // unfused, upstream, deeper; or host_all, host_share, host_none
  std::string calls;  // what a token does, in words
  std::optional<int64_t> launches;
  int64_t host_calls = 0;
  std::vector<double> samples_us;
  double median_us = 0;
  double ci_low_us = 0;
  double ci_high_us = 0;
  double saved_us = 0;                           // against `unfused`; for the host_ levels, against `host_all`
  std::optional<double> projected_tokens_per_s;  // had the user's present speed been that same level's
  std::optional<bool> pdl = {};
  std::optional<std::string> warning = {};
  std::optional<std::string> note = {};         // what the token leaves out
  std::vector<OpShare> ops = {};                // for the last level in `graph` mode, the largest saving first
  std::optional<std::string> ops_against = {};  // what their upstream figures are: a level, or "ggml"

  bool operator==(const TokenRow&) const = default;
};

}  // namespace fusebench
