#pragma once

#include <functional>
#include <memory>
#include <string>

#include "cases/op.hpp"

namespace fusebench {

/// A user's tensors, fitted to an op.
struct GivenTensors {
  struct Answer {
    HostTensor values;
    double roundoff = 0;  // of the type that the file stored them in
  };

  Tensors inputs;
  std::map<std::string, Answer> expected;  // by output name
  Numerics numerics;                       // of whatever worked out those answers
  std::vector<std::string> ignored;        // names in the file that the op has no use for
};

/// An op at one size, with a recipe for its inputs.
class Case {
 public:
  /// Bends model-like inputs towards one fault. It must cope with any size, since `--set` reaches every case.
  using Tweak = std::function<void(const Params& params, Random random, Tensors& inputs)>;

  /// Throws UsageError for parameters that do not fit together or pass the limits.
  Case(const Op& op, std::string model, Params settings);

  const Op& op() const { return *op_; }
  const std::string& model() const { return model_; }
  const Params& params() const { return params_; }
  /// `op/model/key=value,...`
  std::string name() const;
  /// About what with() would be called, even where it would throw.
  std::string name_with(const Params& overrides) const;
  int64_t tokens() const { return params_.integer("n_tokens", 1) * params_.integer("n_seqs", 1); }

  /// The same case at other parameters. Those that were derived are derived again.
  Case with(const Params& overrides) const;

  Tweak tweak;
  std::shared_ptr<const GivenTensors> given;  // in place of generated inputs
  int min_repeats = 1;                        // checked runs, for faults that show only now and then
  bool is_near_miss = false;                  // it is only checked, and only as the graph that ggml would get

 private:
  void resolve();

  const Op* op_;
  std::string model_;
  Params settings_;
  Params params_;
};

}  // namespace fusebench
