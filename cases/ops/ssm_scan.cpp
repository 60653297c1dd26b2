#include "cases/ops/ssm_scan.hpp"

#include <fmt/format.h>

#include "cases/ops/state_slots.hpp"
#include "core/errors.hpp"
#include "core/kernels/scan_step.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

using Kind = Parameter::Kind;

/// Softplus is nearly exp down here, so a dt uniform between these gives Δ log-uniform in [0.001, 0.1].
constexpr double kLowestDt = -6.907;
constexpr double kHighestDt = -2.252;

const Registration<OpPointer> kOp = {{"ssm_scan", std::make_shared<SsmScan>()}};

}  // namespace

std::vector<Parameter> SsmScan::parameters() const {
  return {{"d_state", Kind::size, 64},  {"head_dim", Kind::size, 64},
          {"n_head", Kind::size, 4},    {"n_group", Kind::size, 1, {}, "n_head"},
          {"n_tokens", Kind::size, 1},  {"n_seqs", Kind::size, 1},
          {"snapshots", Kind::size, 1}, {"mamba1", Kind::flag, 0},
          {"slots", Kind::size}};
}

Signature SsmScan::signature(const Params& params) const {
  const int64_t seqs = params.integer("n_seqs");
  const int64_t tokens = params.integer("n_tokens");
  const int64_t heads = params.integer("n_head");
  const int64_t channels = params.integer("head_dim");
  const int64_t groups = params.integer("n_group");
  const int64_t states = params.integer("d_state");
  // Capped only so that absurd sizes reach the check of the limits without overflowing.
  const int64_t x_width = std::min(heads * channels, 4 * kMaxSize);
  const int64_t b_width = std::min(groups * states, 4 * kMaxSize);
  return {.inputs = {{"state", {slots_of(params), heads, channels, states}},
                     {"x", {seqs, tokens, heads, channels}, 1},
                     {"dt", {seqs, tokens, heads}, 1},
                     {.name = "A", .shape = {heads, params.integer("mamba1") ? states : 1}, .sign = -1},
                     {"B", {seqs, tokens, groups, states}, 1},
                     {"C", {seqs, tokens, groups, states}, 1},
                     {"ids", {seqs}, -1, DType::i32}},
          .outputs = {{"y", {seqs, tokens, heads, channels}, 1}, state_out_spec(params, {heads, channels, states})},
          .model_rows = {{x_width + 2 * b_width, {{"x", 0}, {"B", x_width}, {"C", x_width + b_width}}}}};
}

Variant SsmScan::host_fallback(const Variant& on_device) {
  return {"host_fallback",
          [build = on_device.build](const Problem& problem, Chain& chain) {
            build(problem, chain);
            for (Step& step : chain.steps()) step.on_host = step.kernel == "ssm_scan";
          },
          Role::fallback};
}

std::vector<Variant> SsmScan::variants() const {
  const Variant fused = single_launch("fused", Role::fused, "ssm_scan");
  return {fused, single_launch("simple", Role::upstream, "ssm_scan_simple"), host_fallback(fused)};
}

Work SsmScan::work(const Params& params) const {
  Work work = Op::work(with_slots_in_use(params));
  // Walked or chunked, every token enters each state once and reads it once.
  work.multiply_adds = 2 * product(signature(params).outputs[0].shape) * params.integer("d_state");
  return work;
}

Baselines SsmScan::baselines(const Params& params, const DeviceInfo& device) const {
  const bool is_chunked =
      device.backend == "cuda" && upstream_cuda_is_chunked(params.integer("n_tokens"), params.integer("head_dim"),
                                                           params.integer("snapshots"), params.integer("mamba1") != 0);
  return is_chunked ? Baselines{} : Baselines{Role::upstream, Role::upstream, Role::fused};
}

std::vector<Params> SsmScan::edge_sizes() const {
  const Params decode = {{"n_head", 2}, {"n_seqs", 2}};
  return {decode, decode.with({{"n_tokens", 70}})};
}

void SsmScan::generate(const Params& params, Random random, Tensors& inputs) const {
  for (const char* name : {"x", "B", "C"}) fill_bell(inputs[name], random.fork(name));
  fill_bell(inputs["state"], random.fork("state"), 0.2);
  fill_uniform(inputs["dt"], random.fork("dt"), kLowestDt, kHighestDt);
  fill_uniform(inputs["A"], random.fork("A"), -16, -1);
  generate_ids(params, random.fork("ids"), inputs["ids"]);
}

Params SsmScan::infer(Tensors& inputs, const Params& /*stated*/) const {
  const Dims x = shape_of(inputs, "x", "S,T,H,P");
  const Dims b = shape_of(inputs, "B", "S,T,G,N");
  if (b[0] != x[0] || b[1] != x[1]) {
    throw UsageError(fmt::format("the tensor 'B' is {}, but must be [S,T,G,N], where 'x' has S = {} and T = {}",
                                 format_dims(inputs["B"].shape), x[0], x[1]));
  }
  if (inputs.contains("A") && inputs["A"].shape == Dims{x[2]}) inputs["A"].shape.push_back(1);
  return {{"n_seqs", x[0]},
          {"n_tokens", x[1]},
          {"n_head", x[2]},
          {"head_dim", x[3]},
          {"n_group", b[2]},
          {"d_state", b[3]},
          {"slots", shape_of(inputs, "state", "slots,H,P,N")[0]},
          {"mamba1", int64_t{shape_of(inputs, "A", "H,1 or N")[1] > 1}}};
}

std::vector<std::string> SsmScan::add_default_inputs(Tensors& inputs) const {
  const Dims x = shape_of(inputs, "x", "S,T,H,P");
  return add_default_states(inputs, {x[0], x[2], x[3], shape_of(inputs, "B", "S,T,G,N")[3]}, "slots,H,P,N");
}

std::vector<ForeignFeature> SsmScan::foreign_features() const {
  std::vector<ForeignFeature> features = foreign_batching();
  features.insert(
      features.end(),
      {{{"time_step_min", "time_step_max", "time_step_limit", "time_step_floor", "dt_limit", "dt_min", "dt_max"},
        "clamp on the step; clamp dt itself before saving it"},
       {{"dt_softplus", "delta_softplus"}, "switch for softplus, which always applies"}});
  return features;
}

void SsmScan::validate(const Params& params, const Tensors& inputs) const { validate_ids(params, inputs.at("ids")); }

}  // namespace fusebench
