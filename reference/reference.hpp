#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/host_tensor.hpp"
#include "core/params.hpp"

namespace fusebench {

/// What one output must be.
struct Expected {
  Dims shape;
  BulkVector<double> value;
  BulkVector<float> bound;          // how far each element may be from `value`, at f32 precision
  std::optional<HostTensor> exact;  // in place of both, for an op that only moves bits

  Expected() = default;
  explicit Expected(Dims dims) : shape(std::move(dims)), value(product(shape)), bound(product(shape)) {}
  explicit Expected(HostTensor bits) : shape(bits.shape), exact(std::move(bits)) {}
};

using Expectations = std::map<std::string, Expected>;

/// The op in double, with an error bound for every element. docs/error-bound.md derives the bounds.
Expectations reference(std::string_view op, const Params& params, const Tensors& inputs);

Expectations reference_hc_post_gate(const Params& params, const Tensors& inputs);
Expectations reference_hc_post_gate_norm(const Params& params, const Tensors& inputs);
Expectations reference_ssm_scan(const Params& params, const Tensors& inputs);
Expectations reference_ssm_scan_gate(const Params& params, const Tensors& inputs);
Expectations reference_top_k_mask(const Params& params, const Tensors& inputs);
Expectations reference_top_k_select_mask(const Params& params, const Tensors& inputs);

/// For a top-k with a tie rule of its own: of the valid answers to `top_k_select_mask`, the one nearest to `out`.
Expectations reference_with_ties_like(const HostTensor& out, const Params& params, const Tensors& inputs);

}  // namespace fusebench
