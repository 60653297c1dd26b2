// The floors: kernels that move an op's bytes, or do its multiplications, and nothing else.
//
// No one way to move bytes is the fastest at every size. While the L2 holds part of them, a hint on the loads or on the
// stores is worth up to a quarter; and a small grid ends sooner if its stores need not wait for its loads.
#include "core/errors.hpp"
#include "cuda/kernels/common.cuh"

namespace fusebench::cuda {
namespace {

enum class Hint { none, loads_unused, last_load, streaming_store };

struct MoveArgs {
  Tensor<const uint4, 1> src;
  Tensor<uint4, 1> dst;
  uint32_t reads, writes;  // in 16-byte packs
  uint32_t writes_each;    // for each thread, so that fewer writes than reads are spread over the whole grid
};

template <Hint Kind>
__device__ uint4 load(const uint4* address) {
  if constexpr (Kind == Hint::last_load) return __ldcs(address);
  if constexpr (Kind != Hint::loads_unused) return *address;
  // Volatile, or the assembler would drop it.
  asm volatile("{ .reg .u32 a, b, c, d; ld.volatile.global.v4.u32 {a, b, c, d}, [%0]; }" ::"l"(address));
  return {1, 1, 1, 1};
}

template <int Packs, Hint Kind>
__global__ void floor_move(MoveArgs args) {
  const uint32_t first = blockIdx.x * blockDim.x * Packs + threadIdx.x;
  settle(first);
  release_next_and_wait();
  uint4 values[Packs];
#pragma unroll
  for (int i = 0; i < Packs; ++i) {
    const uint32_t pack = first + i * blockDim.x;
    values[i] = pack < args.reads ? load<Kind>(args.src.data + pack) : uint4{1, 1, 1, 1};
  }
#pragma unroll
  for (int i = 0; i < Packs; ++i) {
    const uint32_t pack = (blockIdx.x * args.writes_each + i) * blockDim.x + threadIdx.x;
    const uint4 value = values[i];
    if (i >= args.writes_each || pack >= args.writes) {
      // All but never true, and keeps the compiler from dropping the load.
      if (value.x == 1 && value.y == 2 && value.z == 3 && value.w == 4) *args.dst.data = value;
    } else if (Kind == Hint::streaming_store) {
      __stcs(args.dst.data + pack, value);
    } else {
      args.dst.data[pack] = value;
    }
  }
}

struct Way {
  void (*kernel)(MoveArgs);
  int packs, threads;
};

template <int Packs, Hint Kind>
constexpr Way way(int threads) {
  return {floor_move<Packs, Kind>, Packs, threads};
}

struct MultiplyArgs {
  Tensor<float, 1> dst;
  uint32_t rounds;
};

constexpr int kChains = 8;
constexpr int kMultiplyThreads = 256;

/// A round is kChains products of 16 × 8 × 16 in each warp.
__global__ void floor_multiply(MultiplyArgs args) {
  release_next_and_wait();
  const uint32_t pair = threadIdx.x;
  float sums[kChains][4] = {};
  for (uint32_t round = 0; round < args.rounds; ++round) {
#pragma unroll
    for (float(&sum)[4] : sums) {
#if __CUDA_ARCH__ >= 800
      asm volatile(
          "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, {%0,%1,%2,%3};"
          : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
          : "r"(pair));
#elif __CUDA_ARCH__ >= 750
      for (int half = 0; half < 2; ++half) {
        asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4}, {%4}, {%0,%1,%2,%3};"
                     : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
                     : "r"(pair));
      }
#else
      sum[0] += static_cast<float>(pair);
#endif
    }
  }
  float total = 0;
#pragma unroll
  for (const float(&sum)[4] : sums) total += sum[0];
  if (total < 0) *args.dst.data = total;  // never
}

void plan_floor_move(const Step& step, Plan& plan) {
  static const Way ways[] = {
      way<1, Hint::none>(256),           way<1, Hint::none>(128),         way<2, Hint::none>(128),
      way<1, Hint::loads_unused>(128),   way<4, Hint::loads_unused>(128), way<2, Hint::loads_unused>(256),
      way<2, Hint::loads_unused>(128),   way<4, Hint::last_load>(256),    way<1, Hint::streaming_store>(512),
      way<4, Hint::streaming_store>(512)};
  if (step.scalars.integer("way") >= std::ssize(ways)) throw Refusal("there is no such way to move bytes");
  const auto [kernel, packs, threads] = ways[step.scalars.integer("way")];
  const auto reads = static_cast<uint32_t>(step["src"].bytes() / sizeof(uint4));
  const auto writes = static_cast<uint32_t>(step["dst"].bytes() / sizeof(uint4));
  const int64_t blocks = ceil_div(std::max(reads, writes), packs * threads);
  const auto writes_each = static_cast<uint32_t>(ceil_div(writes, blocks * threads));
  plan.launch(kernel, {blocks, threads},
              MoveArgs{bound(plan, step, "src"), bound(plan, step, "dst"), reads, writes, writes_each});
}

void plan_floor_multiply(const Step& step, Plan& plan) {
  constexpr int64_t kPerBlockRound = int64_t{16} * 8 * 16 * kChains * (kMultiplyThreads / kWarp);
  const int64_t rounds =
      step.scalars.integer("products") * step.scalars.integer("count") / (kPerBlockRound * plan.gpu.multiprocessors);
  plan.launch(floor_multiply, {plan.gpu.multiprocessors, kMultiplyThreads},
              MultiplyArgs{bound(plan, step, "dst"), static_cast<uint32_t>(rounds)});
}

const Registration<Planner> kKernels = {{"floor_move", plan_floor_move}, {"floor_multiply", plan_floor_multiply}};

}  // namespace
}  // namespace fusebench::cuda
