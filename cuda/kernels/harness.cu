// The harness's own kernels: the empty launch that is the floor of any kernel, the read that clears the L2, and the
// slow kernel that exposes a missing wait under dependent launch.
#include "cuda/kernels/common.cuh"

namespace fusebench::cuda {
namespace {

constexpr int kThreads = 256;

struct Args {
  Tensor<const uint4, 1> src;
  uint32_t count;
};

__global__ void empty(Args /*args*/) {
  release_next_kernel();
  wait_for_previous_kernel();
}

__global__ void evict(Args args) {
  const uint32_t index = blockIdx.x * blockDim.x + threadIdx.x;
  wait_for_previous_kernel();
  if (index >= args.count) return;
  // Volatile, or the assembler would drop a load whose value nothing uses.
  asm volatile("{ .reg .u32 a, b, c, d; ld.volatile.global.v4.u32 {a, b, c, d}, [%0]; }" ::"l"(args.src.at(index)));
}

struct InvertArgs {
  Tensor<uint32_t, 1> dst;
  uint32_t count;
};

/// Invites the next kernel in, gives it time to run, and only then writes.
__global__ void slow_invert(InvertArgs args) {
  constexpr int64_t kClocks = 200'000;
  wait_for_previous_kernel();
  release_next_kernel();
  for (const int64_t start = clock64(); clock64() - start < kClocks;) continue;
  for (uint32_t index = blockIdx.x * blockDim.x + threadIdx.x; index < args.count; index += gridDim.x * blockDim.x)
    args.dst(index) = ~args.dst(index);
}

void plan_slow_invert(const Step& step, Plan& plan) {
  // Half the SMs stay free for the next kernel.
  plan.launch(slow_invert, {ceil_div(plan.gpu.multiprocessors, 2), kThreads},
              InvertArgs{bound(plan, step, "dst"), static_cast<uint32_t>(step["dst"].elements())});
}

void plan_empty(const Step& /*step*/, Plan& plan) { plan.launch(empty, {1, kWarp}, Args{}); }

void plan_evict(const Step& step, Plan& plan) {
  const auto count = static_cast<uint32_t>(step["src"].bytes() / sizeof(uint4));
  plan.launch(evict, {ceil_div(count, kThreads), kThreads}, Args{bound(plan, step, "src"), count});
}

const Registration<Planner> kKernels = {
    {"empty", plan_empty}, {"evict", plan_evict}, {"slow_invert", plan_slow_invert}};

}  // namespace

int compiled_architecture() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, empty),
        "load kernels for this GPU (build again with -DCMAKE_CUDA_ARCHITECTURES=native)");
  return attributes.ptxVersion;
}

}  // namespace fusebench::cuda
