#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/host_tensor.hpp"
#include "core/numerics.hpp"
#include "core/params.hpp"

namespace fusebench {

/// What one output must be.
struct Expected {
  Dims shape;
  std::vector<std::string> axes;  // what each counts, such as "token"
  BulkVector<double> value;
  BulkVector<float> bound;          // how far each element may be from `value`; infinite where nothing can be said
  std::optional<HostTensor> exact;  // in place of both, for an op that only moves bits
  bool has_softplus = false;        // whether Numerics::softplus bears on the bound

  Expected() = default;
  explicit Expected(Dims dims, std::vector<std::string> axis_names = {})
      : shape(std::move(dims)), axes(std::move(axis_names)), value(product(shape)), bound(product(shape)) {}
  explicit Expected(HostTensor bits, std::vector<std::string> axis_names = {})
      : shape(bits.shape), axes(std::move(axis_names)), exact(std::move(bits)) {}
};

using Expectations = std::map<std::string, Expected>;

/// The op in double, with the bound on each element for such a kernel. docs/error-bound.md derives the bounds.
Expectations reference(std::string_view op, const Params& params, const Tensors& inputs, Numerics numerics = {});

Expectations reference_hc_post_gate(const Params& params, const Tensors& inputs, Numerics numerics);
Expectations reference_hc_post_gate_norm(const Params& params, const Tensors& inputs, Numerics numerics);
Expectations reference_ssm_scan(const Params& params, const Tensors& inputs, Numerics numerics);
Expectations reference_ssm_scan_gate(const Params& params, const Tensors& inputs, Numerics numerics);
Expectations reference_top_k_mask(const Params& params, const Tensors& inputs, Numerics numerics);
Expectations reference_top_k_select_mask(const Params& params, const Tensors& inputs, Numerics numerics);

/// For a top-k with a tie rule of its own: of the valid answers to `top_k_select_mask`, the one nearest to `out`.
Expectations reference_with_ties_like(const HostTensor& out, const Params& params, const Tensors& inputs);

}  // namespace fusebench
