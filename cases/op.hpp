#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "cases/parameter.hpp"
#include "cases/random.hpp"
#include "core/backend.hpp"
#include "core/host_tensor.hpp"
#include "core/registry.hpp"
#include "core/role.hpp"

namespace fusebench {

class Chain;
class Problem;
struct Graph;

struct TensorSpec {
  std::string name;
  Dims shape;
  int token_axis = -1;  // none
  DType type = DType::f32;
  int64_t written = 0;       // of an output's first axis, how much the op writes; 0 is all
  int sign = 0;              // 1 or −1 where a model's values always have it: the derived edge cases keep it
  bool stays_dense = false;  // in every layout
  /// For an output that is written into an input: that input, and which part of it.
  std::string inside = {};
  std::function<View(const View& input)> part = {};
};

/// Tensors that a model keeps side by side in one row a token.
struct SharedRow {
  struct Member {
    std::string name;
    int64_t column;
  };
  int64_t width;
  std::vector<Member> members;
  int axis = -1;  // that counts the rows, where that is not the token axis
};

struct Signature {
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  std::vector<SharedRow> model_rows = {};  // used under `layout=model`
  bool is_repeatable = true;               // false if a second run would read what the first wrote

  /// Inputs, then outputs.
  std::vector<TensorSpec> all() const;
};

/// The least that any implementation must do.
struct Work {
  int64_t read = 0;  // bytes
  int64_t written = 0;
  int64_t wasted = 0;           // bytes that scattered reads bring along, since memory moves in whole sectors
  int64_t multiply_adds = 0;    // counted only where they can take longer than the bytes
  bool has_f16_factor = false;  // in each of those, which spares tensor cores a third of their products

  int64_t bytes() const { return read + written; }
};

/// One way to compute an op.
struct Variant {
  std::string name;
  /// Appends the steps; throws OutsideDomain where they would not equal the op.
  std::function<void(const Problem&, Chain&)> build;
  Role role = Role::other;
  Numerics numerics = {};
  std::string backend = {};      // set for a user's kernel: the only one that gets a row
  std::string version = {};      // of the package that it calls
  std::string preparation = {};  // what it does to the inputs outside the timed part
};

/// The roles of the variants that the fused one is set against.
struct Baselines {
  std::optional<Role> saving = {};    // what fusing saves is counted from this one
  std::optional<Role> upstream = {};  // our rendering of what llama.cpp runs
  std::optional<Role> on_ggml = {};   // the graph that llama.cpp builds, where that is not `upstream`
};

/// An input or a setting that other implementations of an op have, and that would change the answer.
struct ForeignFeature {
  std::vector<std::string> names;
  std::string what;
};

/// An op's contract: its parameters, tensors, model-like inputs and chains. reference/ has the maths.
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

  /// The cases that the op itself asks for in `smoke` or `models`, beside those that models give it.
  virtual std::map<std::string, Params> own_cases(const std::string& /*suite*/) const { return {}; }
  /// The calls that define it. Null for an op that is one call of the kernel of its own name.
  virtual std::shared_ptr<const Graph> graph(const Params& /*params*/) const { return nullptr; }
  /// Ops that differ from its unfused chain in one way each, by what they are called. It keeps them alive.
  virtual std::vector<std::pair<std::string, const Op*>> near_misses(const Params& /*params*/) const { return {}; }
  virtual bool has_hand_written_kernel() const { return true; }
  /// Whether a `--set` that its cases cannot take may just leave them out, where no `--op` names it.
  virtual bool may_sit_out() const { return !has_hand_written_kernel(); }

  /// Fills inputs that already have their shapes.
  virtual void generate(const Params& params, Random random, Tensors& inputs) const = 0;

  /// For a user's tensors: the parameters that their shapes imply. It may reshape a tensor that came in a short form.
  virtual Params infer(Tensors& inputs, const Params& stated) const = 0;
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

/// An op in C++ registers itself as one of these. Those in cases/ops/*.toml need not.
using OpPointer = std::shared_ptr<const Op>;

/// In the order of their names, those with hand-written kernels first.
std::vector<const Op*> all_ops();
/// A user's op. It takes the place of a bundled chain of the same name.
void add_user_op(OpPointer op);
bool is_user_op(const Op& op);
/// Ignores letter case; throws UsageError with the nearest name.
const Op& find_op(std::string_view name);

}  // namespace fusebench
