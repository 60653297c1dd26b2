#include <array>
#include <cmath>

#include "cases/edge/edge.hpp"

namespace fusebench {
namespace {

/// ln(e − 1), so that Δ = 1.
constexpr double kUnitDt = 0.5413248546129181;

/// Token counts that reach the decode kernels and the prefill ones.
constexpr std::array<int64_t, 2> kBothPaths = {1, 70};

/// Makes dt mean what it says for the gated scan too.
void set_dt(Tensors& inputs, const std::function<double(int64_t)>& value_at) {
  fill(inputs["dt"], value_at);
  if (inputs.contains("dt_bias")) fill_with(inputs["dt_bias"], 0);
}

/// From state 0, one token gives y = 1.
void unit(const Params& params, Tensors& inputs) {
  fill_with(inputs["state"], 0);
  fill_with(inputs["x"], 1);
  set_dt(inputs, [](int64_t) { return kUnitDt; });
  fill_with(inputs["A"], -1);
  fill_with(inputs["B"], 1);
  fill_with(inputs["C"], 1 / static_cast<double>(params.integer("d_state")));
}

/// Of the `index`th element of a tensor whose axes start [S,T].
int64_t token_of(const HostTensor& tensor, int64_t index) {
  return index / (tensor.elements() / tensor.shape[0] / tensor.shape[1]) % tensor.shape[1];
}

void numbered_groups(const Params& params, Random, Tensors& inputs) {
  unit(params, inputs);
  const Dims& shape = inputs["B"].shape;
  fill(inputs["B"], [&](int64_t index) { return index / shape[3] % shape[2] + 1; });
}

/// Each group reads one state, on either side of a possible lane boundary.
void single_states(const Params& params, Random, Tensors& inputs) {
  constexpr std::array kStates = {7, 8, 31, 32, 63};
  unit(params, inputs);
  const Dims& shape = inputs["C"].shape;
  fill(inputs["C"], [&](int64_t index) {
    return index % shape[3] == kStates[index / shape[3] % shape[2] % kStates.size()] % shape[3];
  });
}

void impulse(const Params& params, Random, Tensors& inputs) {
  unit(params, inputs);
  fill_with(inputs["A"], -0.001);
  HostTensor& x = inputs["x"];
  fill(x, [&](int64_t index) { return token_of(x, index) == 0; });
}

void slow_decay(const Params&, Random random, Tensors& inputs) { fill_uniform(inputs["A"], random, -0.1, -0.001); }

void state_alone(const Params& params, Random, Tensors& inputs) {
  unit(params, inputs);
  fill_with(inputs["x"], 0);
  fill_with(inputs["state"], 1);
}

void shared_slots(const Params&, Random, Tensors& inputs) {
  HostTensor& state = inputs["state"];
  const int64_t shared = std::min<int64_t>(3, state.shape[0] - 1);
  fill(inputs["ids"], [&](int64_t seq) { return seq % 3 == 2 ? 0 : shared; });
  fill(state, [&](int64_t index) {
    const int64_t slot = index / (state.elements() / state.shape[0]);
    return slot == 0 || slot == shared ? state.value(index) : NAN;
  });
}

void large_dt(const Params& params, Random, Tensors& inputs) {
  constexpr std::array kSteps = {19.99, 20.01, 89.0, 100.0};
  unit(params, inputs);
  set_dt(inputs, [&](int64_t index) { return kSteps[index % kSteps.size()]; });
}

void tiny_dt(const Params& params, Random, Tensors& inputs) {
  unit(params, inputs);
  set_dt(inputs, [](int64_t) { return -17.0; });
  fill_with(inputs["x"], 1e7);
}

void every_dt(const Params& params, Random random, Tensors& inputs) {
  unit(params, inputs);
  set_dt(inputs, [&](int64_t index) { return random.uniform(index, -30, 30); });
}

/// A series for log(1 + e^-|dt|) converges most slowly here, and a steep decay magnifies its error.
void zero_dt(const Params& params, Random random, Tensors& inputs) {
  state_alone(params, random, inputs);
  fill_with(inputs["A"], -64);
  set_dt(inputs, [](int64_t) { return 0.0; });
}

/// After a huge step, a difference of prefix sums has lost the small ones; and a quotient of decays is 0/0.
void sudden_forgetting(const Params& params, Random random, Tensors& inputs) {
  slow_decay(params, random, inputs);
  const HostTensor& dt = inputs["dt"];
  set_dt(inputs, [&](int64_t index) { return token_of(dt, index) % 37 == 3 ? 1e5 : random.uniform(index, -3, 0); });
  HostTensor& x = inputs["x"];
  fill(x, [&](int64_t index) { return token_of(x, index) % 37 == 3 ? 0 : x.value(index); });
}

/// Decays of every size down to underflow, and few new terms to hide what is left of the old ones.
void mixed_decays(const Params&, Random random, Tensors& inputs) {
  fill_with(inputs["A"], -1);
  const HostTensor& dt = inputs["dt"];
  set_dt(inputs, [&](int64_t index) { return random.uniform(index, 0, token_of(dt, index) % 7 == 6 ? 90 : 8); });
  HostTensor& x = inputs["x"];
  fill(x, [&](int64_t index) { return token_of(x, index) % 7 == 1 ? x.value(index) : 0; });
}

/// Two neighbouring decays whose product underflows, although the term that enters between them stays in range.
void underflowing_pairs(const Params&, Random, Tensors& inputs) {
  constexpr std::array kSteps = {-2.0, -2.0, -2.0, 21.0, 83.0};
  fill_with(inputs["A"], -1);
  const HostTensor& dt = inputs["dt"];
  set_dt(inputs, [&](int64_t index) { return kSteps[token_of(dt, index) % kSteps.size()]; });
  HostTensor& x = inputs["x"];
  fill(x, [&](int64_t index) { return token_of(x, index) % kSteps.size() == 3 ? 1e6 * x.value(index) : 0; });
}

/// A compiler may fold log2(e) into the rate, which then overflows, and meets a step of 0.
void huge_rate(const Params&, Random, Tensors& inputs) {
  constexpr std::array kSteps = {-200.0, -60.0, 5.0};
  fill_with(inputs["A"], -3e38);
  set_dt(inputs, [&](int64_t index) { return kSteps[index % kSteps.size()]; });
}

void growth(const Params&, Random random, Tensors& inputs) { fill_uniform(inputs["A"], random, 1, 8); }

/// A value left over from a neighbouring token is wrong by orders of magnitude.
void lurching_b_and_c(const Params&, Random random, Tensors& inputs) {
  for (const char* name : {"B", "C"}) {
    HostTensor& tensor = inputs[name];
    const Random exponents = random.fork(name);
    fill(tensor, [&](int64_t index) {
      return std::ldexp(tensor.value(index), static_cast<int>(exponents.below(token_of(tensor, index), 21)) - 10);
    });
  }
}

/// The products are ordinary, but no operand fits f16.
void beyond_half_range(const Params&, Random, Tensors& inputs) {
  for (const auto& [name, factor] : {std::pair{"x", 1e12}, {"B", 1e-10}, {"C", 1e6}}) {
    HostTensor& tensor = inputs[name];
    fill(tensor, [&, scale = factor](int64_t index) { return tensor.value(index) * scale; });
  }
}

/// One scale for a tile of the state would lose most of its channels. Nothing enters to hide that.
void widely_scaled_state(const Params& params, Random random, Tensors& inputs) {
  slow_decay(params, random, inputs);
  fill_with(inputs["x"], 0);
  HostTensor& state = inputs["state"];
  const Random exponents = random.fork("state");
  fill(state, [&](int64_t index) {
    return std::ldexp(state.value(index), static_cast<int>(exponents.below(index / state.shape[3], 101)) - 70);
  });
}

/// One scale for a token's x would lose the faint channels. They fall silent in the middle, for whole chunks.
void faint_channels(const Params&, Random, Tensors& inputs) {
  fill_with(inputs["state"], 0);
  HostTensor& x = inputs["x"];
  fill(x, [&](int64_t index) {
    return index % 3 != 0 ? x.value(index) : token_of(x, index) / 32 == 1 ? 0 : 1e-15 * x.value(index);
  });
}

/// Chunked kernels multiply later tokens by zero, and zero times NaN is NaN.
void later_nans(const Params&, Random, Tensors& inputs) {
  for (const auto& [name, token] : {std::pair{"x", 21}, {"B", 45}, {"dt", 59}}) {
    HostTensor& tensor = inputs[name];
    fill(tensor, [&, spoilt = token](int64_t index) {
      return token_of(tensor, index) == spoilt && index % 5 == 3 ? NAN : tensor.value(index);
    });
  }
}

void add_numerical_cases(EdgeCases& edge) {
  for (const int64_t tokens : kBothPaths) {
    const Params size = {{"n_tokens", tokens}};
    edge.add("groups_round_robin", size.with({{"n_head", 4}, {"n_group", 2}}), numbered_groups);
    edge.add("lane_width", size.with({{"n_head", 5}, {"n_group", 5}}), single_states);
    edge.add("initial_state", size, state_alone);
    edge.add("cache_slot", size.with({{"n_seqs", 3}, {"slots", 5}}), shared_slots);
    edge.add("softplus_overflow", size.with({{"n_head", 4}}), large_dt);
    edge.add("softplus_collapse", size, tiny_dt);
    edge.add("rate_overflow", size, huge_rate);
    edge.add("operand_range", size, beyond_half_range);
  }
  edge.add("softplus_range", {{"n_seqs", 64}}, every_dt);
  edge.add("softplus_series", {}, zero_dt);
  edge.add("chunk_boundary", {{"n_tokens", 513}}, impulse);
  for (const int64_t tokens : {300, 2049}) edge.add("decay_start", {{"n_tokens", tokens}}, slow_decay);
  edge.add("strong_decay", {{"n_tokens", 150}}, sudden_forgetting);
  edge.add("mixed_decays", {{"n_tokens", 300}, {"n_head", 4}}, mixed_decays);
  edge.add("decay_underflow", {{"n_tokens", 70}}, underflowing_pairs);
  edge.add("growing_state", {{"n_tokens", 70}}, growth);
  edge.add("state_range", {{"n_tokens", 70}}, widely_scaled_state);
  edge.add("channel_range", {{"n_tokens", 70}}, faint_channels);
  edge.add("later_nan", {{"n_tokens", 70}}, later_nans);
  edge.add("missing_barrier", {{"n_tokens", 70}}, lurching_b_and_c, 100);
}

void add_shape_cases(EdgeCases& edge) {
  for (const int64_t tokens : kBothPaths) {
    const Params size = {{"n_tokens", tokens}, {"n_seqs", 2}, {"n_group", 2}};
    edge.add("shared_buffer", size.with({{"layout", "model"}}));
    for (const char* layout : {"misaligned", "padded", "random"}) edge.add("strided", size.with({{"layout", layout}}));
    edge.add("snapshots", size.with({{"snapshots", 3}}));
    edge.add("mamba1", size.with({{"mamba1", 1}, {"d_state", 16}, {"head_dim", 1}, {"n_head", 130}}));
    edge.add("mamba1", size.with({{"mamba1", 1}}));
  }
  edge.add("snapshots", {{"n_tokens", 5}, {"snapshots", 3}});
  edge.add("snapshots", {{"n_tokens", 40}, {"snapshots", 40}});
  for (const int64_t states : {1, 7, 24, 516})
    edge.add("odd_state", {{"d_state", states}, {"head_dim", 3}, {"n_tokens", 5}});
  for (const int64_t tokens : {9, 33}) edge.add("wide_offsets", {{"n_tokens", tokens}, {"layout", "far"}});
  for (const char* axis : {"n_tokens", "n_seqs", "n_head", "head_dim"}) {
    edge.add("grid_limit", Params{{"d_state", 4}, {"head_dim", 1}, {"n_head", 1}}.with({{axis, kPastGridLimit}}));
  }
}

void add_scan_edge_cases(std::vector<Case>& cases) {
  const Params defaults = {{"n_head", 2}};
  EdgeCases edge(cases, {"ssm_scan", "ssm_scan_gate"}, defaults);
  add_numerical_cases(edge);
  add_shape_cases(edge);
  // A tiled kernel shares a tile out differently for each size of state, and once its groups fill the device.
  for (const int64_t states : {32, 96}) edge.add("state_tiles", {{"d_state", states}, {"n_tokens", 45}});
  edge.add("state_tiles", {{"d_state", 256}, {"head_dim", 1}, {"n_head", 150}, {"n_tokens", 18}});
  // Blocks that share a head's states hand over their sums, and a buffer's second use must wait for its first.
  for (const auto& [states, heads] : {std::pair{128, 2}, {128, 70}, {256, 2}})
    edge.add("state_slices", {{"d_state", states}, {"n_head", heads}, {"n_tokens", 170}}, slow_decay);

  EdgeCases shapes(cases, {"ssm_scan"}, defaults);
  shapes.add("grid_limit", {{"d_state", 32}, {"head_dim", 1}, {"n_head", kPastGridLimit}, {"n_tokens", 16}});
  for (const int64_t states : {16, 64, 96, 128, 256}) {
    for (const int64_t channels : {1, 8, 24, 64, 80}) {
      shapes.add("refused_shape", {{"d_state", states}, {"head_dim", channels}, {"n_tokens", channels < 64 ? 3 : 35}});
    }
  }
}

const Registration<EdgeFamily> kCases = {{"scan", add_scan_edge_cases}};

}  // namespace
}  // namespace fusebench
