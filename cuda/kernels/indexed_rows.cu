// get_rows, set_rows and cumsum: the steps of the unfused mask chains that are not element-wise.
// The first two take a thread for each element moved, and are bound by their scattered accesses.
#include <cub/block/block_scan.cuh>

#include "cuda/kernels/common.cuh"

namespace fusebench::cuda {
namespace {

constexpr int kThreads = 256;
/// One block covers a model's 2051 slots in one round.
constexpr int kSumThreads = 1024;
constexpr int kSumItems = 3;

template <class Bits>
struct Args {
  Tensor<const Bits, 4> src;
  Tensor<const int32_t, 4> index;
  Tensor<Bits, 4> dst;
  uint32_t n_head, n_tokens, columns, elements, width;
};

struct SumArgs {
  Tensor<const float, 1> src;
  Tensor<float, 1> dst;
  uint32_t count;
};

template <class Bits, bool Gather>
__global__ void move_rows(Args<Bits> args) {
  const uint32_t element = blockIdx.x * blockDim.x + threadIdx.x;
  const uint32_t column = element % args.columns;
  const uint32_t row = element / args.columns;
  const uint32_t seq = row / args.n_tokens / args.n_head;
  const uint32_t head = row / args.n_tokens % args.n_head;
  const uint32_t token = row % args.n_tokens;
  settle(seq, head, token, column);
  release_next_and_wait();
  if (element >= args.elements) return;
  const uint32_t indexed = args.index(seq, head, token, column / args.width) * args.width + column % args.width;
  args.dst(seq, head, token, Gather ? column : indexed) = args.src(seq, head, token, Gather ? indexed : column);
}

__global__ void __launch_bounds__(kSumThreads) cumsum(SumArgs args) {
  using Scan = cub::BlockScan<float, kSumThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage shared;
  release_next_and_wait();
  float carried = 0;
  for (uint32_t round = 0; round < args.count; round += kSumThreads * kSumItems) {
    const uint32_t first = round + threadIdx.x * kSumItems;
    float items[kSumItems];
    float total = 0;
    for (int i = 0; i < kSumItems; ++i) items[i] = first + i < args.count ? args.src(first + i) : 0;
    Scan(shared).InclusiveSum(items, items, total);
    for (int i = 0; i < kSumItems; ++i) {
      if (first + i < args.count) args.dst(first + i) = carried + items[i];
    }
    carried += total;
    __syncthreads();
  }
}

template <class Bits, bool Gather>
void plan_move(const Step& step, Plan& plan) {
  const View& moved = step[Gather ? "dst" : "src"];
  const auto u32 = [](int64_t value) { return static_cast<uint32_t>(value); };
  const Args<Bits> args{bound(plan, step, "src"), bound(plan, step, "index"),
                        bound(plan, step, "dst"), u32(moved.shape[1]),
                        u32(moved.shape[2]),      u32(moved.columns()),
                        u32(moved.elements()),    u32(step.scalars.integer("width", 1))};
  plan.launch(move_rows<Bits, Gather>, {ceil_div(moved.elements(), kThreads), kThreads}, args);
}

void plan_get_rows(const Step& step, Plan& plan) { plan_move<uint32_t, true>(step, plan); }

void plan_set_rows(const Step& step, Plan& plan) {
  (step["dst"].type == DType::f16 ? plan_move<uint16_t, false> : plan_move<uint32_t, false>)(step, plan);
}

void plan_cumsum(const Step& step, Plan& plan) {
  plan.launch(
      cumsum, {1, kSumThreads},
      SumArgs{bound(plan, step, "src"), bound(plan, step, "dst"), static_cast<uint32_t>(step["dst"].columns())});
}

const Registration<Planner> kKernels = {
    {"get_rows", plan_get_rows}, {"set_rows", plan_set_rows}, {"cumsum", plan_cumsum}};

}  // namespace
}  // namespace fusebench::cuda
