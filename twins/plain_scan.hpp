// The scan as plainly as it can be written, with room for one mistake. It runs on the host and on CUDA.
#pragma once

#include <bit>
#include <cmath>

#include "twins/plugin_tensor.hpp"

namespace fusebench {

enum class ScanFault {
  none,
  round_robin,
  power_of_two_heads,
  chunk_boundary,
  full_chunk_dropped,
  narrow_slot_offset,
  plain_softplus,
  softplus_overflows,
  bias_forgotten,
  silu_overflows,
  half_state,
  short_reduction,
  prefix_sums,
  one_percent_high,
  last_token_low,
  unordered_sum
};

enum class Operands { f32, tf32, truncated_tf32, f16, bf16 };

FUSEBENCH_ANYWHERE inline float converted(float value, Operands type) {
  if (type == Operands::f32 || value != value) return value;
  if (type == Operands::f16 && fabsf(value) < 0x1p-14F) return rintf(value * 0x1p24F) * 0x1p-24F;
  if (type == Operands::f16 && fabsf(value) >= 65520) return value * INFINITY;
  const uint32_t last_place = type == Operands::bf16 ? 0x10000 : 0x2000;
  const uint32_t bits = std::bit_cast<uint32_t>(value) + (type == Operands::truncated_tf32 ? 0 : last_place / 2);
  return std::bit_cast<float>(bits & -last_place);
}

struct PlainScan {
  ScanFault fault;
  Operands type;
  int64_t turn;  // differs from call to call
  PluginTensor state, x, dt, A, B, C, ids, dt_bias, D, z, y, state_out;

  PlainScan(const fusebench_call* call, ScanFault own_fault, Operands own_type, int64_t own_turn)
      : fault(own_fault),
        type(own_type),
        turn(own_turn),
        state(call, "state"),
        x(call, "x"),
        dt(call, "dt"),
        A(call, "A"),
        B(call, "B"),
        C(call, "C"),
        ids(call, "ids"),
        dt_bias(call, "dt_bias"),
        D(call, "D"),
        z(call, "z"),
        y(call, "y"),
        state_out(call, "state_out") {}

  /// One for each channel of each sequence.
  FUSEBENCH_ANYWHERE int64_t tasks() const { return x.shape[0] * x.shape[2] * x.shape[3]; }

  FUSEBENCH_ANYWHERE int64_t group_of(int64_t head) const {
    const int64_t groups = B.shape[2];
    int64_t heads_per_group = x.shape[2] / groups;
    if (fault == ScanFault::round_robin) return head % groups;
    while (fault == ScanFault::power_of_two_heads && (heads_per_group & (heads_per_group - 1)) != 0) ++heads_per_group;
    return head / heads_per_group;
  }

  FUSEBENCH_ANYWHERE float step_of(float raw, float bias) const {
    const float v = raw + bias;
    if (v > 20 && fault != ScanFault::softplus_overflows) return fault == ScanFault::bias_forgotten ? raw : v;
    return fault == ScanFault::plain_softplus ? logf(1 + expf(v)) : log1pf(expf(v));
  }

  FUSEBENCH_ANYWHERE float silu(float v) const {
    return fault == ScanFault::silu_overflows ? v * expf(v) / (1 + expf(v)) : v / (1 + expf(-v));
  }

  /// The last snapshot's place holds the state all along.
  FUSEBENCH_ANYWHERE void run(int64_t task) const {
    const int64_t channel = task % x.shape[3], head = task / x.shape[3] % x.shape[2],
                  seq = task / x.shape[3] / x.shape[2];
    const int64_t tokens = x.shape[1], states = B.shape[3], group = group_of(head);
    const int64_t slot = static_cast<const int32_t*>(ids.data)[seq * ids.stride[0]] * state.stride[0];
    const int64_t start = fault == ScanFault::narrow_slot_offset ? static_cast<uint32_t>(slot) : slot;
    for (int64_t n = 0; n < states; ++n) state_out(0, seq, head, channel, n) = (&state(0, head, channel, n))[start];

    constexpr int64_t kChunk = 32;
    const bool drops = fault == ScanFault::full_chunk_dropped && tokens % kChunk == 0;
    float elapsed = 0;
    for (int64_t token = 0; token < tokens - (drops ? kChunk : 0); ++token) {
      const float step = step_of(dt(seq, token, head), dt_bias.data ? dt_bias(head) : 0);
      const float decay_step = fault == ScanFault::prefix_sums ? (elapsed + step) - elapsed : step;
      elapsed += step;
      const float input = converted(x(seq, token, head, channel), type);
      const float entering = converted(input * step, type);
      const int64_t age = tokens - 1 - token;
      float sum = 0;
      float decay = expf(decay_step * A(head));
      for (int64_t place = 0; place < states; ++place) {
        const int64_t n = fault == ScanFault::unordered_sum ? (place + turn) % states : place;
        if (A.shape[1] > 1) decay = expf(decay_step * A(head, n));
        float& held = state_out(0, seq, head, channel, n);
        if (fault == ScanFault::chunk_boundary && token == 512) held = 0;
        held = held * decay + converted(B(seq, token, group, n), type) * entering;
        if (fault == ScanFault::half_state) held = converted(held, Operands::f16);
        if (fault != ScanFault::short_reduction || n % 64 < 32)
          sum += converted(held, type) * converted(C(seq, token, group, n), type);
        if (age > 0 && age < state_out.shape[0]) state_out(age, seq, head, channel, n) = held;
      }
      if (fault == ScanFault::one_percent_high) sum *= 1.01F;
      if (fault == ScanFault::last_token_low && age == 0) sum *= 0.9F;
      y(seq, token, head, channel) = z.data ? silu(z(seq, token, head, channel)) * (sum + D(head) * input) : sum;
    }
  }
};

}  // namespace fusebench
