// The delta net a token at a time, for decode, and for any shape that the chunked kernel does not take.
//
// A state's rows are independent. A team of `Lanes` lanes owns `Rows` neighbouring ones, and each lane `Packs` groups
// of four columns in every one of them. All loads go out before the first is used, and each token's inputs are fetched
// during the token before. One sequence is bound by the latency of a load, one round of shuffles and a store; many are
// bound by the bytes.
#include <string>
#include <type_traits>

#include "core/errors.hpp"
#include "cuda/kernels/delta_net.cuh"

namespace fusebench::cuda {
namespace {

/// One token is quickest in large blocks. More need the registers.
template <bool OneToken>
constexpr int kThreads = OneToken ? 384 : 128;

struct WalkArgs : DeltaNetArgs {
  Divisor teams_per_head;
};

/// A lane's share of a row of D values. Unless `Packed`, the row may have any stride, and any length that fits.
template <int Lanes, int Packs, bool Packed>
struct Share {
  Pack<float, 4> packs[Packs];

  static constexpr int kSize = 4 * Packs;
  __device__ float& operator[](int i) { return packs[i / 4][i % 4]; }
  __device__ static uint32_t first_column() { return threadIdx.x % Lanes * 4; }
  __device__ static constexpr uint32_t distance(int i) { return i / 4 * Lanes * 4 + i % 4; }

  /// `first` is the address of the lane's first column.
  __device__ void load(const float* first, uint32_t stride, uint32_t length) {
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      if (!Packed) (*this)[i] = first_column() + distance(i) < length ? first[uint64_t{stride} * distance(i)] : 0;
      if (Packed && i % 4 == 0) packs[i / 4] = load_pack<4>(first + distance(i));
    }
  }

  __device__ void store(float* first, uint32_t stride, uint32_t length) {
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      if (!Packed && first_column() + distance(i) < length) first[uint64_t{stride} * distance(i)] = (*this)[i];
      // Nothing reads a state before the next token, so the L2 may drop it first.
      if (Packed && i % 4 == 0)
        __stcs(reinterpret_cast<float4*>(first + distance(i)), reinterpret_cast<const float4&>(packs[i / 4]));
    }
  }

  __device__ float dot(Share& other) {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < kSize; ++i) sum = fmaf((*this)[i], other[i], sum);
    return sum;
  }
};

template <class Row, int Rows>
struct Token {
  Row q, k, g;  // a scalar g is in g[0]
  float v[Rows], beta;
};

/// `OneToken` strips the loop and its second set of inputs.
template <int Lanes, int Packs, int Rows, bool Packed, bool PerChannel, bool OneToken>
__global__ void __launch_bounds__(kThreads<OneToken>) delta_net_walk(WalkArgs args) {
  using Row = Share<Lanes, Packs, Packed>;
  const uint32_t lane = threadIdx.x % Lanes;
  const uint32_t team = blockIdx.x * (kThreads<OneToken> / Lanes) + threadIdx.x / Lanes;
  const uint32_t first_row = team % args.teams_per_head * Rows;
  const uint32_t head = team / args.teams_per_head % args.heads;
  const uint32_t seq = team / args.teams_per_head / args.heads;
  const uint32_t key_head = args.key_head(head), length = args.head_dim;
  if (seq >= args.n_seqs) return;

  const uint32_t column = Row::first_column();
  const auto from = [&](const auto& operand, uint32_t row, uint32_t first) {
    return Cursor<std::remove_reference_t<decltype(*operand.data)>>{operand.at(seq, 0, row, first), operand.stride[1]};
  };
  auto k = from(args.k, key_head, column), q = from(args.q, key_head, column), v = from(args.v, head, first_row);
  auto g = from(args.g, head, PerChannel ? column : 0), beta = cursor(args.beta, seq, 0, head);
  auto out = from(args.out, head, first_row + lane % Rows);
  const float* const in_first_slot = args.state.at(0, head, first_row, column);
  float* const newest = args.state_out.at(0, seq, head, first_row, column);
  const int32_t* const id = args.ids.at(seq);
  settle_addresses(k.address, q.address, v.address, g.address, beta.address, out.address, in_first_slot, newest, id,
                   args.A.at(head), args.dt_bias.at(head));

  const auto load_token = [&] {
    Token<Row, Rows> token;
    token.k.load(k.address, args.k.stride[3], length);
    token.q.load(q.address, args.q.stride[3], length);
    if (PerChannel) token.g.load(g.address, args.g.stride[3], length);
    if (!PerChannel) token.g[0] = *g.address;
    token.beta = *beta.address;
#pragma unroll
    for (int row = 0; row < Rows; ++row) token.v[row] = v.address[uint64_t{args.v.stride[3]} * row];
    advance_all(1, k, q, v, g, beta);
    return token;
  };

  wait_for_previous_kernel();
  release_next_kernel();
  uint32_t slot = args.ids.data ? *id : seq;
  Token<Row, Rows> next = load_token();
  const Gates gates(args, head);
  // Keeps those loads ahead of all that waits for the slot.
  __syncwarp();
  if (args.ids.data) slot = __shfl_xor_sync(kAllLanes, slot, 1);
  Row state[Rows];
  const float* const old = in_first_slot + uint64_t{args.state.stride[0]} * slot;
#pragma unroll
  for (int row = 0; row < Rows; ++row)
    state[row].load(old + uint64_t{args.state.stride[2]} * row, args.state.stride[3], length);

  const uint32_t last = OneToken ? 0 : args.n_tokens - 1;
#pragma unroll 1
  for (uint32_t index = 0; index <= last; ++index) {
    Token<Row, Rows> token = next;
    if (index != last) next = load_token();

    float k_factor = 1, q_factor = 1;
    if (args.is_block()) {
      k_factor = args.norm_factor(lane_sum<Lanes>(token.k.dot(token.k)));
      q_factor = args.norm_factor(lane_sum<Lanes>(token.q.dot(token.q)));
    }
    const float strength = gates.strength(token.beta);
    Row decay;
#pragma unroll
    for (int i = 0; i < Row::kSize; ++i)
      decay[i] = PerChannel ? __expf(token.g[i]) : i == 0 ? gates.decay(token.g[0]) : decay[0];

    float sums[Rows];
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
#pragma unroll
      for (int i = 0; i < Row::kSize; ++i) state[row][i] *= decay[i];
      const float recalled = k_factor * lane_sum<Lanes>(state[row].dot(token.k));
      const float delta = strength * k_factor * (token.v[row] - recalled);
#pragma unroll
      for (int i = 0; i < Row::kSize; ++i) state[row][i] = fmaf(delta, token.k[i], state[row][i]);
      sums[row] = state[row].dot(token.q);
    }

    if (OneToken || last - index < args.snapshots) {
      float* const snapshot = newest + uint64_t{args.state_out.stride[0]} * (last - index);
#pragma unroll
      for (int row = 0; row < Rows; ++row)
        state[row].store(snapshot + uint64_t{args.state_out.stride[3]} * row, args.state_out.stride[4], length);
    }
    const float sum = row_sums<Lanes>(sums);
    if (lane < Rows) *out.address = sum * q_factor * args.out_scale;
    out.advance(1);
  }
}

template <int Lanes, int Packs, int Rows, bool Packed = true>
void launch(const Step& step, Plan& plan) {
  const DeltaNetSizes sizes(step);
  // Only a scalar g in packed rows is worth a kernel of its own for one token.
  const bool is_lone = Packed && !sizes.per_channel && sizes.n_tokens == 1;
  auto* kernel = sizes.per_channel ? delta_net_walk<Lanes, Packs, Rows, Packed, true, false>
                 : is_lone         ? delta_net_walk<Lanes, Packs, Rows, Packed, false, Packed>
                                   : delta_net_walk<Lanes, Packs, Rows, Packed, false, false>;
  const int64_t teams_per_head = sizes.head_dim / Rows, threads = is_lone ? kThreads<true> : kThreads<false>;
  plan.launch(kernel,
              {ceil_div(sizes.n_seqs * sizes.n_head * teams_per_head * Lanes, threads), threads, 0,
               Packed ? "token by token" : "token by token, any layout"},
              WalkArgs{delta_net_args(step, plan), Divisor(teams_per_head)});
}

}  // namespace

void plan_delta_net_walk(const Step& step, Plan& plan) {
  const DeltaNetSizes sizes(step);
  if (step.is_vectorizable({"q", "k", "state", "state_out"}) && (!sizes.per_channel || step["g"].is_vectorizable())) {
    switch (sizes.head_dim) {
      case 16: return launch<4, 1, 2>(step, plan);
      case 32: return launch<8, 1, 2>(step, plan);
      case 64: return launch<16, 1, 2>(step, plan);
      case 128: return launch<16, 2, 2>(step, plan);
      case 256: return launch<32, 2, 2>(step, plan);
      default: break;
    }
  }
  constexpr int64_t kPackColumns = 4 * kWarp, kMostPacks = 4;
  if (sizes.head_dim > kMostPacks * kPackColumns)
    throw Refusal("a state's row must fit in a warp's registers: head_dim may be up to " +
                  std::to_string(kMostPacks * kPackColumns));
  sizes.head_dim <= kPackColumns ? launch<kWarp, 1, 1, false>(step, plan)
                                 : launch<kWarp, kMostPacks, 1, false>(step, plan);
}

}  // namespace fusebench::cuda
