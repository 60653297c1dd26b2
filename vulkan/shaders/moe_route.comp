#version 460
// The router: a workgroup takes a token, and each thread `per_thread` of its experts.
//
// Latency bounds it, so the k picks are not made one after another. The k-th largest of the threads' best scores is
// reached by at least k experts, and as a rule by few more. Only those are ranked, each by counting its betters.

#include "common.glsl"
#include "layer_math.glsl"

layout(push_constant) uniform Operands {
  uint64_t logits, bias, ids, weights;
  uint n_tokens;
  float scale, least_sum;
};

layout(constant_id = 10) const uint n_experts = 1;
layout(constant_id = 11) const uint k = 1;
layout(constant_id = 12) const uint per_thread = 1;
layout(constant_id = 13) const uint gating_kind = 0;
layout(constant_id = 14) const bool normalizes = false;
layout(constant_id = 15) const bool has_bias = false;

layout(constant_id = 20) const uint logits_stride0 = 0;
layout(constant_id = 21) const uint logits_stride1 = 0;
layout(constant_id = 22) const uint bias_stride0 = 0;
layout(constant_id = 23) const uint ids_stride0 = 0;
layout(constant_id = 24) const uint ids_stride1 = 0;
layout(constant_id = 25) const uint weights_stride0 = 0;
layout(constant_id = 26) const uint weights_stride1 = 0;

const uint by_softmax = 0, by_sigmoid = 1;
const uint subgroups = threads / subgroup_size;

shared vec2 softmax_parts[subgroups];
shared uint best_keys[threads], thresholds[subgroups];
shared uvec2 candidates[n_experts];  // a key, and its expert
shared uint n_candidates;
shared float all_shares[n_experts];
shared uint picks[k];

float shares[per_thread];

uint expert_at(uint i) { return thread_index() + i * threads; }
bool exists(uint i) { return n_experts == per_thread * threads || expert_at(i) < n_experts; }

// In the order of the values. NaN comes last, but for the 0 of an expert that does not exist.
uint key_of(float value) {
  const uint bits = floatBitsToUint(value), size = bits & 0x7fffffff;
  return size > 0x7f800000 ? 1 : bits == size ? 0x80000000 + size : 0x80000000 - size;
}

// Vulkan need not take an infinite exponent.
float exp_below(float value, float largest) { return exp(max(value - largest, -200.0)); }

// Each subgroup sums under its own maximum, so that one barrier serves both.
void soft_max() {
  float largest = -3e38, sum = 0.0;
  [[unroll]] for (uint i = 0; i < per_thread; ++i) largest = exists(i) ? max(largest, shares[i]) : largest;
  largest = subgroupMax(largest);
  [[unroll]] for (uint i = 0; i < per_thread; ++i) sum += exists(i) ? exp_below(shares[i], largest) : 0.0;
  sum = subgroupAdd(sum);
  if (subgroupElect()) softmax_parts[gl_SubgroupID] = vec2(largest, sum);
  barrier();
  float total = 0.0;
  for (uint i = 0; i < subgroups; ++i) largest = max(largest, softmax_parts[i].x);
  for (uint i = 0; i < subgroups; ++i) total += softmax_parts[i].y * exp_below(softmax_parts[i].x, largest);
  [[unroll]] for (uint i = 0; i < per_thread; ++i) shares[i] = exp_below(shares[i], largest) / total;
}

// The k-th largest of the threads' keys, or 1 if fewer threads have an expert.
uint kth_largest(uint own) {
  best_keys[thread_index()] = own;
  barrier();
  uint reaching = 0;
  for (uint other = 0; other < threads; ++other) reaching += uint(best_keys[other] >= own);
  uint threshold = subgroupMax(reaching >= k ? own : 0);
  if (subgroupElect()) thresholds[gl_SubgroupID] = threshold;
  barrier();
  for (uint i = 0; i < subgroups; ++i) threshold = max(threshold, thresholds[i]);
  return max(threshold, 1);
}

void rank_candidates() {
  const uint count = n_candidates;
  for (uint place = thread_index(); place < count; place += threads) {
    const uvec2 own = candidates[place];
    uint rank = 0;
    for (uint i = 0; i < count; ++i) {
      const uvec2 other = candidates[i];
      rank += uint(other.x == own.x ? other.y < own.y : other.x > own.x);
    }
    if (rank < k) picks[rank] = own.y;
  }
}

// One subgroup calls it.
void store_picks(uint token) {
  float sum = 0.0;
  for (uint pick = gl_SubgroupInvocationID; pick < k; pick += subgroup_size) sum += all_shares[picks[pick]];
  const float factor = normalizes ? scale / max(subgroupAdd(sum), least_sum) : scale;
  for (uint pick = gl_SubgroupInvocationID; pick < k; pick += subgroup_size) {
    U32(ids + 4 * (along(token, ids_stride0) + along(pick, ids_stride1))).value = picks[pick];
    store(weights, along(token, weights_stride0) + along(pick, weights_stride1), all_shares[picks[pick]] * factor);
  }
}

void main() {
  const uint token = group_index();
  if (token >= n_tokens) return;
  if (thread_index() == 0) n_candidates = 0;

  float biases[per_thread];
  [[unroll]] for (uint i = 0; i < per_thread; ++i) {
    const uint expert = exists(i) ? expert_at(i) : 0;
    shares[i] = load(logits, along(token, logits_stride0) + along(expert, logits_stride1));
    biases[i] = has_bias ? load(bias, along(expert, bias_stride0)) : 0.0;
  }
  if (gating_kind == by_softmax) soft_max();
  uint keys[per_thread], best = 0;
  [[unroll]] for (uint i = 0; i < per_thread; ++i) {
    if (gating_kind != by_softmax) shares[i] = gating_kind == by_sigmoid ? sigmoid(shares[i]) : sqrt(softplus(shares[i]));
    if (exists(i)) all_shares[expert_at(i)] = shares[i];
    keys[i] = exists(i) ? key_of(shares[i] + biases[i]) : 0;
    best = max(best, keys[i]);
  }

  const uint threshold = kth_largest(best);
  uint count = 0;
  [[unroll]] for (uint i = 0; i < per_thread; ++i) count += uint(keys[i] >= threshold);
  uint place = count > 0 ? atomicAdd(n_candidates, count) : 0;
  [[unroll]] for (uint i = 0; i < per_thread; ++i) {
    if (keys[i] >= threshold) candidates[place++] = uvec2(keys[i], expert_at(i));
  }
  barrier();
  rank_candidates();
  barrier();
  if (gl_SubgroupID == 0) store_picks(token);
}
