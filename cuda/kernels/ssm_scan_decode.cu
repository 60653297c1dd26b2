// The scan for a few tokens, where the work is to move the state in and out.
//
// A team of `Lanes` lanes owns `Rows` neighbouring channels of one head of one sequence, and each lane `Packs` groups
// of four states in every one of them. All loads go out before the first is used, and each token's inputs are fetched
// during the token before. One sequence is bound by the latency of two dependent loads (ids, then the state) and a
// store; many are bound by the bytes. Any number of tokens works, which serves GPUs that lack the chunked kernel.
#include "cuda/kernels/divisor.cuh"
#include "cuda/kernels/ssm_scan.cuh"

namespace fusebench::cuda {
namespace {

constexpr int kThreads = 256;

struct DecodeArgs : ScanArgs {
  Divisor teams_per_head, heads, group_heads;
};

template <int Packs, int Rows>
struct Token {
  Pack<float, 4> B[Packs], C[Packs];
  Pack<float, Rows> x;
  float dt, z;
};

/// `OneToken` strips the loop and its second set of inputs, which halves the registers and the instructions.
template <int Lanes, int Packs, int Rows, bool Mamba1, bool OneToken>
__global__ void __launch_bounds__(kThreads) scan_decode(DecodeArgs args) {
  constexpr int kSpan = 4 * Lanes;
  constexpr int kStates = kSpan * Packs;
  // The hint to the L2 gains a lone sequence 6% when cold, and costs a batch 2%.
  constexpr bool kLone = Rows * Packs <= 2;
  const uint32_t lane = threadIdx.x % Lanes;
  const uint32_t team = blockIdx.x * (kThreads / Lanes) + threadIdx.x / Lanes;
  const uint32_t channel = team % args.teams_per_head * Rows;
  const uint32_t head = team / args.teams_per_head % args.heads;
  const uint32_t seq = team / args.teams_per_head / args.heads;
  const uint32_t group = head / args.group_heads;
  const uint32_t in_head = channel * kStates + 4 * lane;
  if (seq >= args.n_seqs) return;

  auto dt = cursor(args.dt, seq, 0, head);
  auto B = cursor(args.B, seq, 0, group, 4 * lane);
  auto C = cursor(args.C, seq, 0, group, 4 * lane);
  auto x = cursor(args.x, seq, 0, head, channel);
  auto z = cursor(args.z, seq, 0, head, channel + lane % Rows);
  auto y = cursor(args.y, seq, 0, head, channel + lane % Rows);
  const auto load_token = [&] {
    Token<Packs, Rows> token;
    token.dt = *dt.address;
    token.x = load_pack<Rows>(x.address);
    token.z = args.gated() ? *z.address : 0;
#pragma unroll
    for (int pack = 0; pack < Packs; ++pack) {
      token.B[pack] = load_pack<4>(B.address + pack * kSpan);
      token.C[pack] = load_pack<4>(C.address + pack * kSpan);
    }
    advance_all(1, dt, B, C, x, z);
    return token;
  };

  wait_for_previous_kernel();
  release_next_kernel();
  const uint32_t slot = args.first_slot(seq);
  Token<Packs, Rows> next = load_token();
  const float bias = args.gated() ? args.dt_bias(head) : 0;
  const float skip = args.gated() ? args.D(head) : 0;
  float rate[4 * Packs];
#pragma unroll
  for (int i = 0; i < 4 * Packs; ++i) rate[i] = args.A(head, Mamba1 ? i / 4 * kSpan + 4 * lane + i % 4 : 0);
  Pack<float, 4> state[Rows][Packs];
  const float* const first_pack = args.state.at(slot, head) + in_head;
#pragma unroll
  for (int i = 0; i < Rows * Packs; ++i)
    state[i / Packs][i % Packs] = kLone ? load_last_use(first_pack + i * kSpan) : load_pack<4>(first_pack + i * kSpan);

  uint32_t age = OneToken ? 0 : args.n_tokens - 1;
#pragma unroll 1
  do {
    const Token<Packs, Rows> token = next;
    if (age > 0) next = load_token();

    const float step = softplus(token.dt + bias);
    float sums[Rows] = {};
#pragma unroll
    for (int i = 0; i < 4 * Packs; ++i) {
      const int pack = i / 4, n = i % 4;
      const float decay = __expf(step * rate[i]);
#pragma unroll
      for (int row = 0; row < Rows; ++row) {
        state[row][pack][n] = fmaf(state[row][pack][n], decay, token.B[pack][n] * (token.x[row] * step));
        sums[row] = fmaf(state[row][pack][n], token.C[pack][n], sums[row]);
      }
    }

    if (OneToken || age < args.snapshots) {
      float* const out = args.state_out.at(age, seq, head) + in_head;
#pragma unroll
      for (int i = 0; i < Rows * Packs; ++i) store_pack(out + i * kSpan, state[i / Packs][i % Packs]);
    }

    float own_x = token.x[0];
#pragma unroll
    for (int row = 1; row < Rows; ++row) own_x = lane == row ? token.x[row] : own_x;
    const float sum = row_sums<Lanes>(sums);
    if (lane < Rows) *y.address = args.gated() ? gate_output(sum, own_x, skip, token.z) : sum;
    y.advance(1);
  } while (age-- > 0);
}

template <int Lanes, int Packs, int Rows, bool Mamba1 = false>
bool try_launch(const Step& step, Plan& plan) {
  if (!step["x"].is_vectorizable(Rows * sizeof(float))) return false;
  const ScanArgs args = scan_args(step, plan);
  const uint32_t teams_per_head = args.head_dim / Rows;
  const int64_t teams = int64_t{args.n_seqs} * args.n_head * teams_per_head;
  auto* kernel = args.n_tokens == 1 ? scan_decode<Lanes, Packs, Rows, Mamba1, true>
                                    : scan_decode<Lanes, Packs, Rows, Mamba1, false>;
  plan.launch(
      kernel,
      {ceil_div(teams * Lanes, kThreads), kThreads, 0, "token by token, " + std::to_string(Rows) + " rows a team"},
      DecodeArgs{args, Divisor(teams_per_head), Divisor(args.n_head), Divisor(args.heads_per_group)});
  return true;
}

/// States that move 16 bytes at a time, each head's in one piece, and channels that lie side by side.
bool has_regular_layout(const Step& step) {
  const auto contiguous = [&](std::string_view name) {
    return !step.has(name) || step[name].has_aligned_rows(sizeof(float));
  };
  return step.is_vectorizable({"state", "B", "C", "state_out"}) && contiguous("z") && contiguous("y") &&
         step["state"].select(0, 0).select(0, 0).is_dense() &&
         step["state_out"].select(0, 0).select(0, 0).select(0, 0).is_dense();
}

}  // namespace

bool try_ssm_scan_decode(const Step& step, Plan& plan) {
  const ScanSizes sizes(step);
  if (!has_regular_layout(step)) return false;
  if (sizes.mamba1) return sizes.d_state == 16 && try_launch<4, 1, 1, true>(step, plan);
  // Four packs a lane keep the memory bus full. A lone sequence is quicker with two, on twice the threads.
  constexpr int64_t kResidentThreads = 2048;
  const bool lone =
      sizes.n_seqs * sizes.n_head * sizes.head_dim * sizes.d_state / 4 <= plan.gpu.multiprocessors * kResidentThreads;
  switch (sizes.d_state) {
    case 64: return lone ? try_launch<16, 1, 2>(step, plan) : try_launch<16, 1, 4>(step, plan);
    case 96: return try_launch<8, 3, 2>(step, plan);
    case 128: return lone ? try_launch<32, 1, 2>(step, plan) : try_launch<32, 1, 4>(step, plan);
    case 256: return try_launch<32, 2, 2>(step, plan);
    default: return false;
  }
}

}  // namespace fusebench::cuda
