#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "cases/parameter.hpp"
#include "cases/random.hpp"
#include "core/backend.hpp"
#include "core/host_tensor.hpp"

namespace fusebench {

class Chain;
class Problem;

struct TensorSpec {
  std::string name;
  Dims shape;
  int token_axis = -1;  // none
  DType type = DType::f32;
  int64_t written = 0;       // of an output's first axis, how much the op writes; 0 is all
  bool is_negative = false;  // as a model's always is: the derived edge cases keep it so
};

/// Tensors that a model keeps side by side in one row a token.
struct SharedRow {
  struct Member {
    std::string name;
    int64_t column;
  };
  int64_t width;
  std::vector<Member> members;
};

struct Signature {
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  std::vector<SharedRow> model_rows = {};  // used under `layout=model`

  /// Inputs, then outputs.
  std::vector<TensorSpec> all() const;
};

/// The least that any implementation must do.
struct Work {
  int64_t read = 0;  // bytes
  int64_t written = 0;
  int64_t wasted = 0;         // bytes that scattered reads bring along, since memory moves in whole sectors
  int64_t multiply_adds = 0;  // counted only where they can take longer than the bytes

  int64_t bytes() const { return read + written; }
};

/// One way to compute an op.
struct Variant {
  std::string name;
  /// Appends the steps; throws OutsideDomain where they would not equal the op.
  std::function<void(const Problem&, Chain&)> build;
  Numerics numerics = {};
  std::string backend = {};  // set for a user's kernel: the only one that gets a row
};

/// The variants that `fused` is set against; any may be empty.
struct Baselines {
  std::string saving;        // what fusing saves is counted from this one
  std::string upstream;      // our rendering of what llama.cpp runs
  std::string on_ggml = {};  // the graph that llama.cpp builds, where that is not `upstream`
};

/// An input or a setting that other implementations of an op have, and that would change the answer.
struct ForeignFeature {
  std::vector<std::string> names;
  std::string what;
};

/// An op's contract: its parameters, tensors, model-like inputs and chains. reference/ has its maths.
class Op {
 public:
  virtual ~Op() = default;

  virtual std::string name() const = 0;
  virtual std::vector<Parameter> parameters() const = 0;
  /// Fills in what follows from other parameters; throws UsageError where they do not fit together.
  virtual void complete(Params& /*params*/) const {}
  virtual Signature signature(const Params& params) const = 0;
  virtual std::vector<Variant> variants() const = 0;
  /// By default, every input and output once.
  virtual Work work(const Params& params) const;
  virtual Baselines baselines(const Params& params, const DeviceInfo& device) const = 0;
  /// Small sizes that the derived edge cases start from: one for each kind of kernel that the op tends to get.
  virtual std::vector<Params> edge_sizes() const = 0;

  /// Fills inputs that already have their shapes.
  virtual void generate(const Params& params, Random random, Tensors& inputs) const = 0;

  /// For a user's tensors: the parameters that their shapes imply. It may reshape a tensor that came in a short form.
  virtual Params infer(Tensors& inputs) const = 0;
  /// Parameters that neither follow from a user's tensors nor have a sensible default.
  virtual std::vector<std::string> required_scalars() const { return {}; }
  /// Adds the inputs that a user's tensors may leave out, and returns what was assumed.
  virtual std::vector<std::string> add_default_inputs(Tensors& /*inputs*/) const { return {}; }
  virtual std::vector<ForeignFeature> foreign_features() const { return {}; }
  /// Throws UsageError for values that would send a kernel out of bounds.
  virtual void validate(const Params& /*params*/, const Tensors& /*inputs*/) const {}

  /// parameters(), and those that every op has.
  std::vector<Parameter> all_parameters() const;
  /// Of every input and output, the optional ones too.
  std::set<std::string> tensor_names() const;
};

/// For Op::infer: the tensor's shape, with leading axes of 1 put back. `form` names the axes, as in "T,H,E".
Dims shape_of(const Tensors& tensors, const std::string& name, std::string_view form);

const std::vector<const Op*>& all_ops();
/// Ignores letter case; throws UsageError with the nearest name.
const Op& find_op(std::string_view name);

}  // namespace fusebench
