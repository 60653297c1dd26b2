#include "cases/ops/ssm_scan.hpp"

#include <fmt/format.h>

#include <numeric>

#include "cases/ops/scan_step.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

using Kind = Parameter::Kind;

/// Softplus is nearly exp down here, so a dt uniform between these gives Δ log-uniform in [0.001, 0.1].
constexpr double kLowestDt = -6.907;
constexpr double kHighestDt = -2.252;

int64_t slots_of(const Params& params) { return params.integer("slots", params.integer("n_seqs")); }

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
  const int64_t snapshots = params.integer("snapshots");
  // Capped only so that absurd sizes reach the check of the limits without overflowing.
  const int64_t x_width = std::min(heads * channels, 4 * kMaxSize);
  const int64_t b_width = std::min(groups * states, 4 * kMaxSize);
  return {.inputs = {{"state", {slots_of(params), heads, channels, states}},
                     {"x", {seqs, tokens, heads, channels}, 1},
                     {"dt", {seqs, tokens, heads}, 1},
                     {.name = "A", .shape = {heads, params.integer("mamba1") ? states : 1}, .is_negative = true},
                     {"B", {seqs, tokens, groups, states}, 1},
                     {"C", {seqs, tokens, groups, states}, 1},
                     {"ids", {seqs}, -1, DType::i32}},
          .outputs =
              {{"y", {seqs, tokens, heads, channels}, 1},
               {"state_out", {snapshots, seqs, heads, channels, states}, -1, DType::f32, std::min(snapshots, tokens)}},
          .model_rows = {{x_width + 2 * b_width, {{"x", 0}, {"B", x_width}, {"C", x_width + b_width}}}}};
}

Variant SsmScan::host_fallback(const Variant& on_device) {
  return {"host_fallback", [build = on_device.build](const Problem& problem, Chain& chain) {
            build(problem, chain);
            for (Step& step : chain.steps()) step.on_host = step.kernel == "ssm_scan";
          }};
}

std::vector<Variant> SsmScan::variants() const {
  const Variant fused = single_launch("fused", "ssm_scan");
  return {fused, single_launch("simple", "ssm_scan_simple"), host_fallback(fused)};
}

Work SsmScan::work(const Params& params) const {
  // Slots that no sequence starts from are never read.
  Work work = Op::work(params.with({{"slots", std::min(slots_of(params), params.integer("n_seqs"))}}));
  // Walked or chunked, every token enters each state once and reads it once.
  work.multiply_adds = 2 * product(signature(params).outputs[0].shape) * params.integer("d_state");
  return work;
}

Baselines SsmScan::baselines(const Params& params, const DeviceInfo& device) const {
  const bool is_chunked =
      device.backend == "cuda" && upstream_cuda_is_chunked(params.integer("n_tokens"), params.integer("head_dim"),
                                                           params.integer("snapshots"), params.integer("mamba1") != 0);
  return is_chunked ? Baselines{} : Baselines{"simple", "simple", "fused"};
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

  std::vector<int32_t> slots(slots_of(params));
  std::iota(slots.begin(), slots.end(), 0);
  random.fork("ids").shuffle(std::span(slots));
  fill(inputs["ids"], [&](int64_t seq) { return slots[seq % slots.size()]; });
}

Params SsmScan::infer(Tensors& inputs) const {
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
  std::vector<std::string> assumed;
  if (!inputs.contains("state")) {
    const Dims shape = {x[0], x[2], x[3], shape_of(inputs, "B", "S,T,G,N")[3]};
    if (static_cast<double>(x[0] * x[2] * x[3]) * static_cast<double>(shape[3]) > kMaxElements)
      throw UsageError(fmt::format("the state would be {}, which is too large", format_dims(shape)));
    // Not fill_with: the process that reads the files must start no threads.
    std::ranges::fill((inputs["state"] = HostTensor(DType::f32, shape)).bytes, std::byte{0});
    assumed.emplace_back("there is no 'state', so every sequence starts from zeros");
  }
  if (!inputs.contains("ids") && shape_of(inputs, "state", "slots,H,P,N")[0] == x[0]) {
    const std::span<int32_t> ids = (inputs["ids"] = HostTensor(DType::i32, {x[0]})).as<int32_t>();
    std::iota(ids.begin(), ids.end(), 0);
    assumed.emplace_back("there is no 'ids', so sequence q starts from slot q");
  }
  return assumed;
}

std::vector<ForeignFeature> SsmScan::foreign_features() const {
  return {{{"cu_seqlens", "seq_idx", "query_start_loc", "cu_chunk_seqlens"},
           "packed sequences; save each length as a file of its own"},
          {{"has_initial_state", "has_initial_states"}, "flag for a fresh sequence; give it a slot of zeros"},
          {{"pad_slot_id"}, "padding slots; leave those sequences out"},
          {{"time_step_min", "time_step_max", "time_step_limit", "time_step_floor", "dt_limit", "dt_min", "dt_max"},
           "clamp on the step; clamp dt itself before saving it"},
          {{"dt_softplus", "delta_softplus"}, "switch for softplus, which always applies"}};
}

void SsmScan::validate(const Params& params, const Tensors& inputs) const {
  const std::span<const int32_t> ids = inputs.at("ids").as<int32_t>();
  const int64_t slots = slots_of(params);
  for (size_t seq = 0; seq < ids.size(); ++seq) {
    if (ids[seq] >= 0 && ids[seq] < slots) continue;
    throw UsageError(fmt::format("ids[{}] is {}, out of range: 'state' has {} slots, so use 0 to {}{}", seq, ids[seq],
                                 slots, slots - 1, ids[seq] < 0 ? "; padding slots are not supported" : ""));
  }
}

}  // namespace fusebench
