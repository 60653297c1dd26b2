// Every element-wise step of the unfused chains.
//
// A thread owns 16 bytes of dst, counted as if dst were flat, and moves each operand's part in one access wherever its
// address allows. So the baselines run at memory speed too, and what a fusion saves is not a slow kernel's fault.
#include <cuda_fp16.h>

#include <algorithm>

#include "cases/ops/map_step.hpp"
#include "core/errors.hpp"
#include "cuda/kernels/common.cuh"
#include "cuda/kernels/kernels.hpp"

namespace fusebench::cuda {
namespace {

constexpr int kThreads = 256;

struct Position {
  uint32_t outer[3];
  uint32_t column;
};

template <class T>
struct Source {
  Tensor<const T, 4> tensor;
  uint32_t size[4];

  __device__ const T* at(const Position& at) const {
    const auto wrapped = [&](int axis) {
      return at.outer[axis] < size[axis] ? at.outer[axis] : at.outer[axis] % size[axis];
    };
    return tensor.at(wrapped(0), wrapped(1), wrapped(2), at.column);
  }

  template <int Width>
  __device__ Pack<T, Width> load(const Position& position) const {
    const T* first = at(position);
    if (tensor.stride[3] == 1 && reinterpret_cast<uintptr_t>(first) % sizeof(Pack<T, Width>) == 0)
      return load_pack<Width>(first);
    Pack<T, Width> pack;
#pragma unroll
    for (int i = 0; i < Width; ++i) pack[i] = first[uint64_t{tensor.stride[3]} * i];
    return pack;
  }
};

template <class Dst, class Src>
struct Args {
  Tensor<Dst, 4> dst;
  Source<Src> a, b;
  uint32_t size[4];
  uint32_t elements;
  float first, second;

  __device__ Position position(uint32_t element) const {
    if (size[3] == elements) return {{0, 0, 0}, element};
    const uint32_t row = element / size[3];
    return {{row / size[2] / size[1], row / size[2] % size[1], row % size[2]}, element % size[3]};
  }
};

template <MapOp Op, class Dst, class Src>
__device__ Dst apply(Src a_bits, Src b_bits, float first, float second) {
  const auto a = static_cast<float>(a_bits);
  const auto b = static_cast<float>(b_bits);
  switch (Op) {
    case MapOp::copy:
    case MapOp::cast: return static_cast<Dst>(a_bits);
    case MapOp::scale: return fmaf(a, first, second);
    case MapOp::clamp: return fminf(fmaxf(a, first), second);
    case MapOp::sigmoid: return sigmoid(a);
    case MapOp::add: return a + b;
    case MapOp::sub: return a - b;
    case MapOp::mul: return a * b;
    case MapOp::silu_gate: return silu(a) * b;
    default: return first;
  }
}

/// `Width` elements of one row.
template <MapOp Op, int Width, class Dst, class Src>
__device__ void map_run(const Args<Dst, Src>& args, Position at) {
  Dst* target = args.dst.at(at.outer[0], at.outer[1], at.outer[2], at.column);
  Pack<Dst, Width> result;
  if constexpr (Op == MapOp::concat) {
#pragma unroll
    for (int i = 0; i < Width; ++i, ++at.column) {
      const uint32_t split = args.a.size[3];
      result[i] =
          at.column < split ? *args.a.at(at) : *args.b.at({{at.outer[0], at.outer[1], at.outer[2]}, at.column - split});
    }
  } else {
    Pack<Src, Width> a{}, b{};
    if (Op != MapOp::fill) a = args.a.template load<Width>(at);
    if (Op >= MapOp::add) b = args.b.template load<Width>(at);
#pragma unroll
    for (int i = 0; i < Width; ++i) result[i] = apply<Op, Dst>(a[i], b[i], args.first, args.second);
  }
  if (args.dst.stride[3] == 1 && reinterpret_cast<uintptr_t>(target) % sizeof result == 0)
    return store_pack(target, result);
#pragma unroll
  for (int i = 0; i < Width; ++i) target[uint64_t{args.dst.stride[3]} * i] = result[i];
}

template <MapOp Op, class Dst, class Src>
__global__ void map(Args<Dst, Src> args) {
  constexpr int kWidth = 16 / sizeof(Dst);
  const uint32_t first = (blockIdx.x * blockDim.x + threadIdx.x) * kWidth;
  const Position at = args.position(first);
  settle(first, at.outer[0], at.outer[1], at.outer[2], at.column);
  release_next_and_wait();
  if (first >= args.elements) return;
  if (at.column + kWidth <= args.size[3]) return map_run<Op, kWidth>(args, at);
#pragma unroll 1
  for (uint32_t element = first; element < min(first + kWidth, args.elements); ++element)
    map_run<Op, 1>(args, args.position(element));
}

template <class T>
Source<T> source(const std::optional<View>& view, const Plan& plan) {
  Source<T> result{BoundView{view ? &*view : nullptr, plan.base}, {}};
  if (view) std::copy(view->shape.begin(), view->shape.end(), result.size);
  return result;
}

template <MapOp Op, class Dst, class Src = Dst>
void launch(const MapStep& step, Plan& plan) {
  Args<Dst, Src> args{BoundView{&step.dst, plan.base},
                      source<Src>(step.a, plan),
                      source<Src>(step.b, plan),
                      {},
                      static_cast<uint32_t>(step.dst.elements()),
                      step.first,
                      step.second};
  std::copy(step.dst.shape.begin(), step.dst.shape.end(), args.size);
  plan.launch(map<Op, Dst, Src>, {ceil_div(step.dst.bytes(), 16 * kThreads), kThreads}, args);
}

}  // namespace

void plan_map(const Step& step, Plan& plan) {
  const MapStep map(step);
  const bool half = map.dst.type == DType::f16;
  switch (map.op) {
    case MapOp::fill: return (half ? launch<MapOp::fill, __half> : launch<MapOp::fill, float>)(map, plan);
    case MapOp::copy: return (half ? launch<MapOp::copy, uint16_t> : launch<MapOp::copy, uint32_t>)(map, plan);
    case MapOp::add: return (half ? launch<MapOp::add, __half> : launch<MapOp::add, float>)(map, plan);
    default: break;
  }
  if (half) throw Refusal(step.kernel + " has no f16 form");
  switch (map.op) {
    case MapOp::cast:
      return (map.dst.type == DType::i32 ? launch<MapOp::cast, int32_t, float>
                                         : launch<MapOp::cast, float, int32_t>)(map, plan);
    case MapOp::scale: return launch<MapOp::scale, float>(map, plan);
    case MapOp::clamp: return launch<MapOp::clamp, float>(map, plan);
    case MapOp::sigmoid: return launch<MapOp::sigmoid, float>(map, plan);
    case MapOp::sub: return launch<MapOp::sub, float>(map, plan);
    case MapOp::mul: return launch<MapOp::mul, float>(map, plan);
    case MapOp::silu_gate: return launch<MapOp::silu_gate, float>(map, plan);
    default: return launch<MapOp::concat, uint32_t>(map, plan);
  }
}

}  // namespace fusebench::cuda
