// The delta net for many tokens: chunks of 16, as matrix products on tensor cores, in one launch and with no scratch.
//
// With M the state before a chunk, Γ[t,s] the decay from token s to token t, and e[t] that from the chunk's start:
//   T   = (I + A)⁻¹·diag(beta),  where A = strictly_lower(diag(beta)·(Γ ∘ K·Kᵀ))        P = lower(Γ ∘ Q·Kᵀ)
//   U   = T·(V − diag(e)·K·Mᵀ)
//   out = diag(e)·Q·Mᵀ + P·U
//   M   ← e[last]·M + Uᵀ·diag(Γ[last])·K
// Γ is built from products of single tokens' decays, so it is accurate and finite however fast the state fades. A
// block's norms are not applied to q and k, but join these small factors.
//
// A state's rows are independent, so a state warp keeps 16 of them in registers and never talks to another. Chunk
// warps take turns to fetch a chunk and work out its T and P, well ahead.
//
// What bounds it is one warp's rate of instructions: each chunk takes it 306 MMAs at D 128, and their operands' splits.
#include "cuda/kernels/delta_net_chunk_warp.cuh"

namespace fusebench::cuda {
namespace chunked {
namespace {

__device__ Mixing load_mixing(const Weights& matrix) {
  const auto block = [&](int source_half, int target_half) {
    const auto pair = load_pack<2>(&matrix[8 * target_half + MmaLane().row][lane_token(2 * source_half)]);
    return split_rounded({pair[0], pair[1]});
  };
  return {block(0, 0), block(0, 1), block(1, 1)};
}

/// The sums, each times its token's gain.
__device__ Patch gained(const ProductSum (&sums)[2], const float* gains) {
  const auto total = [](const ProductSum& sum) { return Accumulator{sum[0], sum[1], sum[2], sum[3]}; };
  Patch patch = as_patch(total(sums[0]), total(sums[1]));
#pragma unroll
  for (int i = 0; i < Patch::kSize; ++i) patch[i] *= gains[lane_token(i / 2)];
  return patch;
}

/// Takes one tile of the state through every chunk.
template <int ChunkWarps, int Size>
__device__ void run_state_warp(const DeltaNetArgs& args, const Job& job, DeltaDesk<Size>* desks, int tile) {
  constexpr int kBands = Size / kBand;
  const uint32_t first_channel = job.first_channel + tile * kTile;
  Band bands[kBands];
  for_each_pack(bands, args.state.at(args.first_slot(job.seq), job.head, first_channel), args.state.stride[2],
                [](auto& pack, const float* address) { pack = load_pack<4>(address); });
  Cursor<float> out = cursor(args.out, job.seq, 0, job.head, first_channel);

  for (uint32_t chunk = 0; chunk < job.n_chunks; ++chunk, out.advance(kChunk)) {
    DeltaDesk<Size>& desk = desks[chunk % ChunkWarps];
    desk.filled.await(chunk / ChunkWarps);

    ProductSum recalled[2], read[2];
#pragma unroll
    for (int band = 0; band < kBands; ++band) {
      add_dot_products(recalled, bands[band], load_band(desk.k, band * kBand));
      add_dot_products(read, bands[band], load_band(desk.q, band * kBand));
    }
    Patch missing = load_patch(desk.v, tile), known = gained(recalled, desk.k_gain);
#pragma unroll
    for (int i = 0; i < Patch::kSize; ++i) missing[i] -= known[i];
    Patch deltas = mix(load_mixing(desk.solve), missing);

    Patch outs[1] = {mix(load_mixing(desk.read), deltas)}, from_state = gained(read, desk.q_gain);
#pragma unroll
    for (int i = 0; i < Patch::kSize; ++i) outs[0][i] += from_state[i], deltas[i] *= desk.to_end[lane_token(i / 2)];
    const Split<4> entering[2] = {split_half(deltas, 0), split_half(deltas, 1)};
#pragma unroll
    for (int band = 0; band < kBands; ++band) advance_band(bands[band], desk.k, band * kBand, entering, desk.decay);
    desk.used.send();
    store_patches(out, outs, args.n_tokens - chunk * kChunk, kTile);
  }
  for_each_pack(bands, args.state_out.at(0, job.seq, job.head, first_channel), args.state_out.stride[3],
                [](const auto& pack, float* address) { store_pack(address, pack); });
}

template <int Size, int ChunkWarps>
constexpr int kThreads = (kDeltaTiles<Size> + ChunkWarps) * kWarp;

/// It never releases the next kernel early: under dependent launch that stacks two of its blocks on each idle SM.
template <int Size, int ChunkWarps>
__global__ void __launch_bounds__(kThreads<Size, ChunkWarps>, 1) delta_net_chunked(DeltaNetArgs args) {
  constexpr int kChannels = kDeltaTiles<Size> * kTile, kBlocksPerHead = Size / kChannels;
  extern __shared__ Pack<float, 4> memory[];
  auto* const desks = reinterpret_cast<DeltaDesk<Size>*>(pinned(memory));
  const Job job = {.seq = blockIdx.x / kBlocksPerHead / args.heads,
                   .head = blockIdx.x / kBlocksPerHead % args.heads,
                   .first_channel = blockIdx.x % kBlocksPerHead * kChannels,
                   .n_chunks = (args.n_tokens + kChunk - 1) / kChunk};
  const int warp = threadIdx.x / kWarp;
  if (threadIdx.x == 0) {
#pragma unroll
    for (int i = 0; i < ChunkWarps; ++i)
      desks[i].filled.prepare(kWarp), desks[i].used.prepare(kDeltaTiles<Size> * kWarp);
  }
  __syncthreads();
  wait_for_previous_kernel();
  if (warp < ChunkWarps) {
    run_delta_chunk_warp<ChunkWarps>(args, job, desks[warp], warp);
  } else {
    run_state_warp<ChunkWarps>(args, job, desks, warp - ChunkWarps);
  }
}

template <int Size, int ChunkWarps = kMostChunkWarps>
bool try_launch(const Step& step, Plan& plan) {
  constexpr int64_t kSharedBytes = ChunkWarps * sizeof(DeltaDesk<Size>);
  if (kSharedBytes > plan.gpu.max_shared_bytes) return false;
  const DeltaNetSizes sizes(step);
  const int64_t blocks = sizes.n_seqs * sizes.n_head * Size / (kDeltaTiles<Size> * kTile);
  plan.launch(delta_net_chunked<Size, ChunkWarps>,
              {blocks, kThreads<Size, ChunkWarps>, kSharedBytes, chunked_path(kDeltaTiles<Size> * kTile, ChunkWarps)},
              delta_net_args(step, plan));
  return true;
}

}  // namespace
}  // namespace chunked

bool try_delta_net_chunked(const Step& step, Plan& plan) {
  const DeltaNetSizes sizes(step);
  if (plan.gpu.architecture < 80 || sizes.per_channel) return false;
  if (!step.is_vectorizable({"q", "k", "v", "state", "out", "state_out"})) return false;
  switch (sizes.head_dim) {
    case 32: return chunked::try_launch<32>(step, plan);
    case 64: return chunked::try_launch<64>(step, plan);
    case 128: return chunked::try_launch<128>(step, plan);
    case 256: return chunked::try_launch<256>(step, plan) || chunked::try_launch<256, 2>(step, plan);
    default: return false;
  }
}

}  // namespace fusebench::cuda
