#pragma once

#include <functional>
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
  int64_t written = 0;  // of an output's first axis, how much the op writes; 0 is all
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
};

/// The fewest bytes that any implementation must move.
struct Traffic {
  int64_t read = 0;
  int64_t written = 0;

  int64_t total() const { return read + written; }
};

/// One way to compute an op.
struct Variant {
  std::string name;
  /// Appends the steps; throws OutsideDomain where they would not equal the op.
  std::function<void(const Problem&, Chain&)> build;
  Precision precision = Precision::f32;
  std::string backend = {};  // the only one that gets a row, if set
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
  virtual Traffic traffic(const Params& params) const;

  /// Fills inputs that already have their shapes.
  virtual void generate(const Params& params, Random random, Tensors& inputs) const = 0;

  /// For a user's tensors: the parameters that their shapes imply. It may reshape a tensor that came in a short form.
  virtual Params infer(Tensors& inputs) const = 0;
  /// Parameters that neither follow from a user's tensors nor have a sensible default.
  virtual std::vector<std::string> required_scalars() const { return {}; }
  /// Throws UsageError for values that would send a kernel out of bounds.
  virtual void validate(const Params& /*params*/, const Tensors& /*inputs*/) const {}

  /// parameters(), and those that every op has.
  std::vector<Parameter> all_parameters() const;
};

/// For Op::infer: the tensor's shape, with leading axes of 1 put back. `form` names the axes, as in "T,H,E".
Dims shape_of(const Tensors& tensors, const std::string& name, std::string_view form);

const std::vector<const Op*>& all_ops();
/// Ignores letter case; throws UsageError with the nearest name.
const Op& find_op(std::string_view name);

}  // namespace fusebench
