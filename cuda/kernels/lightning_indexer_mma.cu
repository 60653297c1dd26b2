// The indexer on tensor cores.
//
// A block splits some tokens' heads into f16 halves in shared memory, once. Eight heads' high and low halves are an
// MMA's left operand. Each warp then takes turns of keys past all those heads, straight from global memory into
// registers as the right operand. A product may take its inner index in any order, so every load is 16 bytes.
//
// One token is bound by the latency of two dependent loads (cells, then the keys) and by the keys' bytes. Many are
// bound by the MMAs, of which f32 keys, being split too, take twice as many.
#include <algorithm>
#include <type_traits>

#include "cuda/kernels/f16_split.cuh"
#include "cuda/kernels/lightning_indexer.cuh"
#include "cuda/kernels/warp_reduce.cuh"

namespace fusebench::cuda {
namespace {

constexpr int kSize = 128;  // of a key, in every model
constexpr int kWarps = 8, kBlocksPerSm = 2;
constexpr int kGroup = 8;        // the heads of one MMA
constexpr int kMostHeads = 128;  // in a block: 65 KiB
/// A lane has 8 neighbours in each of 4 stretches of 32 elements.
constexpr int kStretches = kSize / 32;
using Octet = Pack<uint32_t, 4>;

/// Eight heads as the left operand of each step along a key, in the order in which lanes read them.
struct HeadGroup {
  Octet steps[2 * kStretches][kWarp];
  float2 factors[kGroup];  // each head's weight, and the inverse of its scale
};

template <class Key>
struct Args : IndexerArgs<Key> {
  uint32_t padded_heads;  // 4, or a multiple of kGroup
  uint32_t block_tokens, token_blocks, key_blocks;
};

/// 64 registers of keys. A lane has part of one key for each of `kCount` MMAs, and gets two results from each. The keys
/// are dealt so that result r of lane l is for key 4r + l % 4.
template <class Key>
struct Keys {
  static constexpr bool kIsSplit = std::is_same_v<Key, float>;
  static constexpr int kCount = kIsSplit ? 2 : 4;
  static constexpr int kResults = 2 * kCount, kOfWarp = 8 * kCount;

  Octet high[kCount][kStretches], low[kIsSplit ? kCount : 1][kStretches];
  float inverse_scales[kResults];

  __device__ void load(const Args<Key>& args, uint32_t seq, uint32_t warp_first) {
    const uint32_t column = threadIdx.x % kWarp / 4, first = warp_first + column / 2 + column % 2 * 4;
    uint32_t rows[kCount];
#pragma unroll
    for (int key = 0; key < kCount; ++key) rows[key] = args.row_of(min(first + 8 * key, args.n_scores - 1));
#pragma unroll
    for (int key = 0; key < kCount; ++key) load_one(key, args.keys.at(seq, rows[key]) + threadIdx.x % 4 * 8);
  }

  __device__ void load_one(int key, const half* own) {
#pragma unroll
    for (int stretch = 0; stretch < kStretches; ++stretch)
      high[key][stretch] = load_pack<4>(reinterpret_cast<const uint32_t*>(own + 32 * stretch));
    inverse_scales[2 * key] = inverse_scales[2 * key + 1] = 1;
  }

  __device__ void load_one(int key, const float* own) {
    Pack<float, 4> values[2 * kStretches];
    float largest = 0;
#pragma unroll
    for (int i = 0; i < 2 * kStretches; ++i) values[i] = load_pack<4>(own + i / 2 * 32 + i % 2 * 4);
#pragma unroll
    for (int i = 0; i < 8 * kStretches; ++i) largest = fmaxf(largest, fabsf(values[i / 4][i % 4]));
#pragma unroll
    for (int distance = 1; distance < 4; distance *= 2)
      largest = fmaxf(largest, __shfl_xor_sync(kAllLanes, largest, distance));
    const RowScale scale(largest);
#pragma unroll
    for (int i = 0; i < 4 * kStretches; ++i) {
      const HalfPair pair(values[i / 2][i % 2 * 2] * scale.factor, values[i / 2][i % 2 * 2 + 1] * scale.factor);
      high[key][i / 4][i % 4] = pair.high, low[key][i / 4][i % 4] = pair.low;
    }
#pragma unroll
    for (int i = 0; i < 2; ++i)
      inverse_scales[2 * key + i] = __shfl_sync(kAllLanes, scale.inverse, threadIdx.x % 4 * 8 + 4 * i);
  }
};

/// A warp takes a head at a time, and four at once to hide their loads. Those past an end are zeros.
template <class Key>
__device__ void split_heads(const Args<Key>& args, uint32_t seq, uint32_t first_token, uint32_t heads,
                            HeadGroup* groups) {
  constexpr int kAtOnce = 4;
  const uint32_t lane = threadIdx.x % kWarp;
  for (uint32_t first = threadIdx.x / kWarp; first < heads; first += kAtOnce * kWarps) {
    Pack<float, 4> values[kAtOnce] = {};
    float weights[kAtOnce] = {};
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const uint32_t row = first + i * kWarps, token = first_token + row / args.padded_heads,
                     head = row % args.padded_heads;
      if (row >= heads || token >= args.n_tokens || head >= args.n_head) continue;
      values[i] = load_pack<4>(args.q.at(seq, token, head) + 4 * lane);
      weights[i] = args.weights(seq, token, head);
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const uint32_t row = first + i * kWarps;
      if (row >= heads) break;
      const Pack<float, 4>& own = values[i];
      const float largest = fmaxf(fmaxf(fabsf(own[0]), fabsf(own[1])), fmaxf(fabsf(own[2]), fabsf(own[3])));
      const RowScale scale(__uint_as_float(warp_max(__float_as_uint(largest))));
      const HalfPair early(own[0] * scale.factor, own[1] * scale.factor),
          late(own[2] * scale.factor, own[3] * scale.factor);
      HeadGroup& group = groups[row / kGroup];
      group.steps[lane / 8 * 2 + lane % 2][row % kGroup * 4 + lane / 2 % 4] = {early.high, early.low, late.high,
                                                                               late.low};
      if (lane == 0) group.factors[row % kGroup] = {weights[i], scale.inverse};
    }
  }
}

/// Adds the lane's head of a group to the sums of its keys.
template <class Keys>
__device__ void add_head(float (&sums)[Keys::kResults], const Keys& keys, const HeadGroup& group) {
  const uint32_t lane = threadIdx.x % kWarp;
  Pack<float, 4> by_high[Keys::kCount] = {}, by_low[Keys::kCount] = {};
#pragma unroll
  for (int step = 0; step < 2 * kStretches; ++step) {
    const Octet heads = group.steps[step][lane];
#pragma unroll
    for (int key = 0; key < Keys::kCount; ++key) {
      mma_f16(by_high[key], heads, &keys.high[key][step / 2][step % 2 * 2]);
      if constexpr (Keys::kIsSplit) mma_f16(by_low[key], heads, &keys.low[key][step / 2][step % 2 * 2]);
    }
  }
  const auto [weight, inverse_scale] = group.factors[lane / 4];
#pragma unroll
  for (int i = 0; i < Keys::kResults; ++i) {
    float correction = by_high[i / 2][2 + i % 2];
    if (Keys::kIsSplit) correction += by_low[i / 2][i % 2];
    const float dot = (by_high[i / 2][i % 2] + correction) * inverse_scale * keys.inverse_scales[i];
    sums[i] = fmaf(weight, fmaxf(dot, 0), sums[i]);
  }
}

/// The scores that a lane stores, token after token. `Span` neighbouring lanes hold one token's heads.
template <class Key, int Span>
class Scores {
 public:
  static constexpr int kTokensAtOnce = kWarp / Span;

  __device__ Scores(const Args<Key>& args, uint32_t seq, uint32_t first_token, uint32_t warp_first) : args_(args) {
    const uint32_t lane = threadIdx.x % kWarp, token = first_token + lane / Span, first = warp_first + lane % Span;
    tokens_left_ = min(first_token + args.block_tokens, args.n_tokens) - token;
    keys_left_ = lane % Span < Keys<Key>::kOfWarp ? args.n_scores - first : 0;
    mask_ = args.mask.at(seq, token, first), out_ = args.score.at(seq, token, first);
    fetch_mask();
  }

  /// Sums over the heads. Every exchange halves the keys that a lane still carries.
  __device__ void store(float (&sums)[Keys<Key>::kResults]) {
#pragma unroll
    for (int distance = 4, kept = Keys<Key>::kResults / 2; distance < Span; distance *= 2, kept /= 2) {
      const bool odd = threadIdx.x & distance;
      if (kept == 0) sums[0] += __shfl_xor_sync(kAllLanes, sums[0], distance);
#pragma unroll
      for (int i = 0; i < kept; ++i) {
        const float own = odd ? sums[2 * i + 1] : sums[2 * i], given = odd ? sums[2 * i] : sums[2 * i + 1];
        sums[i] = own + __shfl_xor_sync(kAllLanes, given, distance);
      }
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const float score = sums[i] + __half2float(levels_[i]);
      if (exists(i)) out_[uint64_t{args_.score.stride[2]} * (i * Span)] = score;
    }
    tokens_left_ -= kTokensAtOnce;
    mask_ += uint64_t{args_.mask.stride[1]} * kTokensAtOnce, out_ += uint64_t{args_.score.stride[1]} * kTokensAtOnce;
    fetch_mask();
  }

 private:
  static constexpr int kCount = std::max(Keys<Key>::kOfWarp / Span, 1);

  __device__ bool exists(int i) const { return tokens_left_ > 0 && i * Span < keys_left_; }

  __device__ void fetch_mask() {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (exists(i)) levels_[i] = mask_[uint64_t{args_.mask.stride[2]} * (i * Span)];
    }
  }

  const Args<Key>& args_;
  const half* mask_;
  float* out_;
  int tokens_left_, keys_left_;
  half levels_[kCount] = {};
};

/// With `FewHeads`, a group holds two tokens.
template <class Key, bool FewHeads>
__global__ void __launch_bounds__(kWarps* kWarp, kBlocksPerSm) indexer_mma(const __grid_constant__ Args<Key> args) {
  using Own = Scores<Key, FewHeads ? kWarp / 2 : kWarp>;
  constexpr int kTurn = kWarps * Keys<Key>::kOfWarp;
  extern __shared__ Octet memory[];
  auto* const groups = reinterpret_cast<HeadGroup*>(pinned(memory));
  const uint32_t first_token = blockIdx.x % args.token_blocks * args.block_tokens;
  const uint32_t key_block = blockIdx.x / args.token_blocks % args.key_blocks,
                 seq = blockIdx.x / args.token_blocks / args.key_blocks;
  const uint32_t tokens = min(args.block_tokens, args.n_tokens - first_token);
  const uint32_t groups_of_token = FewHeads ? 1 : args.padded_heads / kGroup;
  const uint32_t own_first = key_block * kTurn + threadIdx.x / kWarp * Keys<Key>::kOfWarp;
  settle(first_token, seq, own_first);
  wait_for_previous_kernel();
  if (args.n_tokens == 1) release_next_kernel();

  Keys<Key> keys;
  keys.load(args, seq, own_first);
  split_heads(args, seq, first_token, (tokens * args.padded_heads + kGroup - 1) / kGroup * kGroup, groups);
  __syncthreads();
  for (uint32_t first = own_first; first < args.n_scores;) {
    const HeadGroup* group = groups;
    Own scores(args, seq, first_token, first);
#pragma unroll 1
    for (uint32_t token = 0; token < tokens; token += Own::kTokensAtOnce) {
      float sums[Keys<Key>::kResults] = {};
#pragma unroll 1
      for (uint32_t i = 0; i < groups_of_token; ++i) add_head(sums, keys, *group++);
      scores.store(sums);
    }
    first += args.key_blocks * kTurn;
    if (first < args.n_scores) keys.load(args, seq, first);
  }
}

template <class Key>
bool try_launch(const Step& step, Plan& plan) {
  const IndexerArgs<Key> common(step, plan);
  const int64_t padded_heads = common.n_head <= 4 ? 4 : round_up(common.n_head, kGroup);
  if (padded_heads > kMostHeads) return false;
  const int64_t block_tokens = std::min<int64_t>(kMostHeads / padded_heads, common.n_tokens);
  const int64_t token_blocks = ceil_div(common.n_tokens, block_tokens);
  // As many blocks as the GPU holds at once, so that each splits its heads for as many keys as it can.
  const int64_t seats = std::max<int64_t>(kBlocksPerSm * plan.gpu.multiprocessors / (common.n_seqs * token_blocks), 1);
  const int64_t turns = ceil_div(common.n_scores, kWarps * Keys<Key>::kOfWarp);
  const int64_t key_blocks = ceil_div(turns, ceil_div(turns, seats));
  const auto shared_bytes = static_cast<int64_t>(ceil_div(block_tokens * padded_heads, kGroup) * sizeof(HeadGroup));
  if (shared_bytes > plan.gpu.max_shared_bytes) return false;
  plan.launch(padded_heads < kGroup ? indexer_mma<Key, true> : indexer_mma<Key, false>,
              {common.n_seqs * token_blocks * key_blocks, kWarps * kWarp, shared_bytes, "on tensor cores"},
              Args<Key>{common, static_cast<uint32_t>(padded_heads), static_cast<uint32_t>(block_tokens),
                        static_cast<uint32_t>(token_blocks), static_cast<uint32_t>(key_blocks)});
  return true;
}

}  // namespace

bool try_indexer_on_tensor_cores(const Step& step, Plan& plan) {
  if (plan.gpu.architecture < 80 || step["q"].columns() != kSize || !step.is_vectorizable({"q", "keys"})) return false;
  return step["keys"].type == DType::f16 ? try_launch<half>(step, plan) : try_launch<float>(step, plan);
}

}  // namespace fusebench::cuda
