// Every element-wise step of the unfused chains.
//
// A thread owns 16 bytes of dst, counted as if dst were flat, and moves each operand's part in one access wherever its
// address allows. So the baselines run at memory speed too, and what a fusion saves is not a slow kernel's fault.
#include <cuda_fp16.h>

#include <algorithm>
#include <array>

#include "core/kernels/map_step.hpp"
#include "cuda/kernels/common.cuh"

namespace fusebench::cuda {
namespace {

constexpr int kThreads = 256;

__device__ float fast_exp(float v) { return __expf(v); }
__device__ float divide(float a, float b) { return __fdividef(a, b); }
__device__ float roundEven(float v) { return rintf(v); }
#define FUNCTION __device__ inline
#include "core/kernels/map_ops.inc"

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

template <int Op, class Dst, class Src>
__device__ Dst apply(Src a, Src b, float first, float second) {
  if constexpr (Op == op_copy || Op == op_cast) {
    return static_cast<Dst>(a);
  } else {
    return map_value(Op, a, b, first, second);
  }
}

/// `Width` elements of one row.
template <int Op, int Width, class Dst, class Src>
__device__ void map_run(const Args<Dst, Src>& args, Position at) {
  Dst* target = args.dst.at(at.outer[0], at.outer[1], at.outer[2], at.column);
  Pack<Dst, Width> result;
  if constexpr (Op == op_concat) {
#pragma unroll
    for (int i = 0; i < Width; ++i, ++at.column) {
      const uint32_t split = args.a.size[3];
      result[i] =
          at.column < split ? *args.a.at(at) : *args.b.at({{at.outer[0], at.outer[1], at.outer[2]}, at.column - split});
    }
  } else {
    Pack<Src, Width> a{}, b{};
    if (Op != op_fill) a = args.a.template load<Width>(at);
    if (has_two_inputs(Op)) b = args.b.template load<Width>(at);
#pragma unroll
    for (int i = 0; i < Width; ++i) result[i] = apply<Op, Dst>(a[i], b[i], args.first, args.second);
  }
  if (args.dst.stride[3] == 1 && reinterpret_cast<uintptr_t>(target) % sizeof result == 0)
    return store_pack(target, result);
#pragma unroll
  for (int i = 0; i < Width; ++i) target[uint64_t{args.dst.stride[3]} * i] = result[i];
}

template <int Op, class Dst, class Src>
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

template <int Op, class Dst, class Src = Dst>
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

/// What a step of f32 operands takes, by its op.
template <int... Op>
constexpr auto f32_launchers(std::integer_sequence<int, Op...> /*ops*/) {
  return std::array{launch<Op, float>...};
}

void plan_map(const Step& step, Plan& plan) {
  const MapStep map(step);
  if (map.dst.type == DType::f16) {
    if (map.op == op_copy) return launch<op_copy, uint16_t>(map, plan);
    return (map.op == op_fill ? launch<op_fill, __half> : launch<op_add, __half>)(map, plan);
  }
  if (map.op == op_cast)
    return (map.dst.type == DType::i32 ? launch<op_cast, int32_t, float> : launch<op_cast, float, int32_t>)(map, plan);
  f32_launchers(std::make_integer_sequence<int, n_map_ops>())[map.op](map, plan);
}

const bool kIsRegistered = register_map_kernels<Planner>(plan_map);

}  // namespace
}  // namespace fusebench::cuda
