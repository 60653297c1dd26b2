// The scan for many tokens: chunks of 16, as matrix products on tensor cores (Mamba-2's SSD form), in one launch.
//
// With Z the state before a chunk, and W[t,s] what is left at token t of token s's step:
//   y[t] = W[t,start] · Z·C[t]  +  Σ_{s≤t} W[t,s] · (C[t]·B[s]) · x[s]
//   Z    ← W[last,start] · Z    +  Σ_s W[last,s] · x[s] ⊗ B[s]
// W is built from products of single tokens' decays, so it is accurate and finite however fast the state fades.
//
// A block owns some channels of one head of one sequence, and has two kinds of warp. State warps keep Z in registers,
// and do nothing but its two products, chunk after chunk. Chunk warps take turns to do the rest for a whole chunk:
// the copies, W, the sum inside the chunk, and y. Nothing waits for the whole block, so their latencies stay hidden.
//
// What bounds it is each SM's rate of instructions: an MMA takes six clocks, and splitting its operands about as long.
#include "cuda/kernels/ssm_scan_chunk_warp.cuh"

namespace fusebench::cuda {
namespace chunked {
namespace {

/// Takes one tile's slice of the state through every chunk.
template <class Shape>
__device__ void run_state_warp(const ScanArgs& args, const Job& job, Desk<Shape>* desks, int warp) {
  constexpr int kBands = Shape::kWarpStates / kBand;
  const MmaLane lane;
  const int tile = warp % Shape::kTiles;
  const int slice = warp / Shape::kTiles;
  const int first_state = slice * Shape::kWarpStates;
  const uint32_t first_channel = job.first_channel + tile * kTile;
  const bool exists = first_channel + lane_channel(0) < args.head_dim;

  Band bands[kBands] = {};
  if (exists) {
    for_each_pack(bands, args.state.at(args.first_slot(job.seq), job.head, first_channel) + first_state,
                  args.state.stride[2], [](auto& pack, const float* address) { pack = load_pack<4>(address); });
  }

  for (uint32_t chunk = 0; chunk < job.n_chunks; ++chunk) {
    Desk<Shape>& desk = desks[chunk % Shape::kChunkWarps];
    const float* to_end = desk.W[kChunk - 1];
    desk.filled.await(chunk / Shape::kChunkWarps);

    Patch x = load_patch(desk.x, tile);
#pragma unroll
    for (int i = 0; i < Patch::kSize; ++i) x[i] *= to_end[lane_token(i / 2)];
    const Split<4> weighted_x[2] = {split_half(x, 0), split_half(x, 1)};

    ProductSum readout[2];
#pragma unroll
    for (int band = 0; band < kBands; ++band) {
      add_dot_products(readout, bands[band], load_band(desk.C, first_state + band * kBand));
      advance_band(bands[band], desk.B, first_state + band * kBand, weighted_x, to_end[kStart]);
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const ProductSum& sum = readout[half];
      desk.readout[slice][tile][half][lane.index] = {sum[0], sum[1], sum[2], sum[3]};
    }
    desk.answered.send();
  }
  if (!exists) return;
  for_each_pack(bands, args.state_out.at(0, job.seq, job.head, first_channel) + first_state, args.state_out.stride[3],
                [](const auto& pack, float* address) { store_pack(address, pack); });
}

/// It never releases the next kernel early: under dependent launch that stacks two of its blocks on each idle SM.
template <class Shape>
__global__ void __launch_bounds__(Shape::kThreads, Shape::kBlocksPerSm) scan_chunked(ScanArgs args) {
  extern __shared__ Pack<float, 4> memory[];
  auto* const desks = reinterpret_cast<Desk<Shape>*>(pinned(memory));
  const uint32_t blocks_per_head = (args.head_dim + Shape::kChannels - 1) / Shape::kChannels;
  const Job job = {.seq = blockIdx.x / blocks_per_head / args.n_head,
                   .head = blockIdx.x / blocks_per_head % args.n_head,
                   .first_channel = blockIdx.x % blocks_per_head * Shape::kChannels,
                   .n_chunks = (args.n_tokens + kChunk - 1) / kChunk};
  const int warp = threadIdx.x / kWarp;
  if (threadIdx.x == 0) {
#pragma unroll
    for (int i = 0; i < Shape::kChunkWarps; ++i)
      desks[i].filled.prepare(kWarp), desks[i].answered.prepare(Shape::kStateWarps * kWarp);
  }
  __syncthreads();
  wait_for_previous_kernel();
  if (warp < Shape::kChunkWarps) {
    run_chunk_warp(args, job, desks[warp], warp);
  } else {
    run_state_warp(args, job, desks, warp - Shape::kChunkWarps);
  }
}

template <class Shape>
bool try_launch(const Step& step, Plan& plan) {
  constexpr int64_t kSharedBytes = Shape::kChunkWarps * sizeof(Desk<Shape>);
  if (Shape::kBlocksPerSm * kSharedBytes > plan.gpu.max_shared_bytes) return false;
  const ScanSizes sizes(step);
  const int64_t blocks = sizes.n_seqs * sizes.n_head * ceil_div(sizes.head_dim, Shape::kChannels);
  plan.launch(scan_chunked<Shape>,
              {blocks, Shape::kThreads, kSharedBytes, chunked_path(Shape::kChannels, Shape::kChunkWarps)},
              scan_args(step, plan));
  return true;
}

template <class... Shapes>
bool launch_first_that_fits(const Step& step, Plan& plan) {
  return (try_launch<Shapes>(step, plan) || ...);
}

}  // namespace
}  // namespace chunked

bool try_ssm_scan_chunked(const Step& step, Plan& plan) {
  using chunked::launch_first_that_fits, chunked::Shape;
  const ScanSizes sizes(step);
  if (plan.gpu.architecture < 80 || sizes.mamba1) return false;
  if (!step.is_vectorizable({"state", "x", "B", "C", "z", "y", "state_out"})) return false;

  // Narrow blocks repeat C·Bᵀ, which pays only while it puts idle SMs to work.
  const bool narrow = sizes.n_seqs * sizes.n_head * ceil_div(sizes.head_dim, 32) <= plan.gpu.multiprocessors;
  // Room for a second block on an SM costs registers, and a quarter of the speed where there is no second.
  const bool crowded = sizes.n_seqs * sizes.n_head * ceil_div(sizes.head_dim, 64) > plan.gpu.multiprocessors;
  // Each list ends with a shape that fits an RTX card's 99 KiB.
  switch (sizes.d_state) {
    case 64:
      return crowded ? launch_first_that_fits<Shape<64, 4, 64, 2>, Shape<64, 4, 64, 1>>(step, plan)
                     : launch_first_that_fits<Shape<64, 4, 64, 1>>(step, plan);
    case 96: return launch_first_that_fits<Shape<96, 4, 96, 1>, Shape<96, 4, 96, 1, 3>>(step, plan);
    case 128:
      return narrow ? launch_first_that_fits<Shape<128, 2, 64, 1>, Shape<128, 2, 64, 1, 3>>(step, plan)
                    : launch_first_that_fits<Shape<128, 4, 64, 1>, Shape<128, 4, 64, 1, 2>>(step, plan);
    case 256: return launch_first_that_fits<Shape<256, 2, 64, 1>, Shape<256, 2, 64, 1, 2>>(step, plan);
    default: return false;
  }
}

}  // namespace fusebench::cuda
