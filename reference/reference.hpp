#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/host_tensor.hpp"
#include "core/numerics.hpp"
#include "core/params.hpp"

namespace fusebench {

class Op;

/// Whether an output has more than one right answer.
enum class Freedom {
  none,
  ties,     // only for a top-k with a rule of its own
  choices,  // among scores that their bounds do not tell apart
};

/// What one output must be.
struct Expected {
  Dims shape;
  std::vector<std::string> axes;  // what each counts, such as "token"
  BulkVector<double> value;
  BulkVector<float> bound;          // how far each element may be from `value`; infinite where nothing can be said
  std::optional<HostTensor> exact;  // in place of both, for an op that only moves bits
  bool has_softplus = false;        // whether Numerics::softplus bears on the bound
  Freedom freedom = Freedom::none;

  Expected() = default;
  explicit Expected(Dims dims, std::vector<std::string> axis_names = {})
      : shape(std::move(dims)), axes(std::move(axis_names)), value(product(shape)), bound(product(shape)) {}
  explicit Expected(HostTensor bits, std::vector<std::string> axis_names = {})
      : shape(bits.shape), axes(std::move(axis_names)), exact(std::move(bits)) {}
};

using Expectations = std::map<std::string, Expected>;

/// The op in double, with the bound on each element for such a kernel. docs/error-bound.md derives the bounds.
/// Where there is `freedom`, the answer makes the choices that `seen` shows, as far as they are valid.
Expectations reference(const Op& op, const Params& params, const Tensors& inputs, Numerics numerics = {},
                       const Tensors* seen = nullptr);

}  // namespace fusebench
