// Hopper's scan for many tokens: the chunked form of ../ssm_scan_chunked.cu, in chunks of 32, on warpgroup products.
//
// A block owns 64 channels of one head of one sequence. Its consumer warpgroup keeps their state in registers, as the
// left operand of the readout Z·Cᵀ, and multiplies x by the chunk's gains, which gives both the state's increment and
// the chunk's own part of y. Producer warpgroups run ahead of it: they split C, and work out the gains from B, B·Cᵀ and
// the decays. Every operand is split in two TF32 parts, so nothing needs scaling, and the range is f32's.
//
// Where a head has too many states for the registers, or SMs would be idle, two blocks of a cluster take half each.
//
// Registers are nearly all taken. If the assembler says that it has serialised the products (C7512), the kernel is
// slow.
#include "cuda/kernels/hopper/ssm_scan_consumer.cuh"
#include "cuda/kernels/hopper/ssm_scan_producer.cuh"

namespace fusebench::cuda {
namespace wgmma_scan {
namespace {

template <class Shape>
__global__ void __launch_bounds__(Shape::kThreads, 1) scan_wgmma(ScanArgs args) {
  extern __shared__ Panel<8> memory[];
  auto& shared = *reinterpret_cast<Shared<Shape>*>(memory);
  const uint32_t blocks_per_head = (args.head_dim + kChannels - 1) / kChannels;
  const uint32_t cluster = blockIdx.x / Shape::kSlices;
  const Job job = {.seq = cluster / blocks_per_head / args.n_head,
                   .head = cluster / blocks_per_head % args.n_head,
                   .first_channel = cluster % blocks_per_head * kChannels,
                   .slice = blockIdx.x % Shape::kSlices,
                   .n_chunks = (args.n_tokens + kChunk - 1) / kChunk};
  if (threadIdx.x == 0) {
#pragma unroll
    for (int i = 0; i < Shape::kStages; ++i) {
      shared.C_stored[i].prepare(kWarpgroup);
      shared.filled[i].prepare(kWarpgroup);
      shared.emptied[i].prepare(kWarpgroup);
    }
    shared.other_slice.prepare();
  }
  Cluster<Shape::kSlices>::start();
  wait_for_previous_kernel();
  // The shuffle tells the compiler that a warp takes one branch, so that descriptors can stay in uniform registers.
  const uint32_t warpgroup = __shfl_sync(kAllLanes, threadIdx.x / kWarpgroup, 0);
  if (warpgroup < Shape::kProducers) {
    // Three warpgroups start with 168 registers a thread, which is too few for the consumer.
    if constexpr (Shape::kProducers > 1) asm volatile("setmaxnreg.dec.sync.aligned.u32 136;");
    run_producer(args, job, shared, Shape::kProducers > 1 ? warpgroup : 0);
  } else {
    if constexpr (Shape::kProducers > 1) asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    Consumer<Shape>(args, job, shared).run();
  }
  if (Shape::kSlices > 1) Cluster<Shape::kSlices>::sync();
}

template <class Shape>
bool try_launch(const Step& step, Plan& plan, int64_t clusters) {
  const int64_t shared_bytes = step.has("z") ? sizeof(Shared<Shape>) : offsetof(Shared<Shape>, z);
  if (shared_bytes > plan.gpu.max_shared_bytes) return false;
  const std::string path = "chunks on tensor cores by wgmma, " + std::to_string(Shape::kStates) + " states a block";
  plan.launch(scan_wgmma<Shape>, {clusters * Shape::kSlices, Shape::kThreads, shared_bytes, path, Shape::kSlices},
              scan_args(step, plan));
  return true;
}

}  // namespace
}  // namespace wgmma_scan

bool try_ssm_scan_wgmma(const Step& step, Plan& plan) {
  using wgmma_scan::try_launch, wgmma_scan::Shape;
  const ScanSizes sizes(step);
  if (!plan.gpu.has_wgmma || sizes.mamba1 || sizes.n_tokens < wgmma_scan::kChunk) return false;
  if (!step.is_vectorizable({"state", "x", "B", "C", "z", "y", "state_out"})) return false;

  const int64_t clusters = sizes.n_seqs * sizes.n_head * ceil_div(sizes.head_dim, wgmma_scan::kChannels);
  switch (sizes.d_state) {
    case 64: return try_launch<Shape<64, 1>>(step, plan, clusters);
    case 128:
      return 2 * clusters <= plan.gpu.multiprocessors ? try_launch<Shape<64, 2>>(step, plan, clusters)
                                                      : try_launch<Shape<128, 1>>(step, plan, clusters);
    case 256: return try_launch<Shape<128, 2>>(step, plan, clusters);
    default: return false;
  }
}

}  // namespace fusebench::cuda
