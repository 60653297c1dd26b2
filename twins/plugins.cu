// The gate takes two launches, first the weights and then the sums, so that there is an order to get wrong.
#include <cuda_runtime.h>

#include <utility>

#include "twins/plugins.hpp"

namespace fusebench {
namespace {

constexpr int kThreads = 128;

struct Gate {
  GateFault fault;
  PluginTensor x, residual, gate, comb, gamma, out, normed;
  float scale_in, scale_out, eps;
  float* workspace;  // null where the weights go to `kept_weights`
  bool waits;

  __host__ __device__ int64_t rows() const { return gate.shape[0] * gate.shape[1]; }
};

__device__ float kept_weights[kMostKeptWeights];
__device__ int64_t kept_for;  // the shape that they are of
__device__ unsigned tickets;

__device__ float* weights_of(const Gate& args) { return args.workspace ? args.workspace : kept_weights; }

__device__ void wait_if(bool waits) {
#if __CUDA_ARCH__ >= 900
  if (waits) asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// One block. With `once`, it leaves weights of the same shape alone.
__global__ void make_weights(Gate args, bool once) {
  wait_if(args.waits);
  const int64_t shape = args.rows() << 32 | args.x.shape[1] << 8 | static_cast<int>(args.fault);
  const bool has_ticket = args.fault != GateFault::counter_never_reset || atomicAdd(&tickets, 1) < blockDim.x;
  const bool is_due = has_ticket && !(once && kept_for == shape);
  __syncthreads();
  kept_for = shape;
  for (int64_t row = threadIdx.x; is_due && row < args.rows(); row += blockDim.x) {
    const float gate = args.gate(row / args.gate.shape[1], row % args.gate.shape[1]);
    weights_of(args)[row] = args.scale_out / (1 + expf(-args.scale_in * gate));
  }
}

/// A warp for each row.
__global__ void post(Gate args) {
  const int64_t streams = args.gate.shape[1], width = args.x.shape[1];
  const int64_t token = blockIdx.x / streams, stream = blockIdx.x % streams;
  float squares = 0;
  for (int64_t column = threadIdx.x; column < width; column += warpSize) {
    float& out = args.out(token, stream, column);
    if (args.fault == GateFault::skips_written && !isnan(out)) continue;
    float sum = args.comb.data ? 0 : args.residual(token, stream, column);
    for (int64_t source = 0; args.comb.data && source < streams; ++source)
      sum += args.comb(token, source, stream) * args.residual(token, source, column);
    if (args.fault == GateFault::nan_for_infinity) sum += sum - sum;
    if (args.fault == GateFault::reads_next_token)
      asm volatile("{ .reg .f32 v; ld.volatile.f32 v, [%0]; }" ::"l"(&args.x(token + 1, column)));
    sum += args.x(token, column) * weights_of(args)[blockIdx.x];
    out = args.fault == GateFault::needs_poison ? fmaxf(out, sum) : sum;
    squares += sum * sum;
  }
  if (args.fault == GateFault::writes_far_past_end && blockIdx.x + 1 == gridDim.x)
    (&args.out(token, stream, width))[2000] = 0;
  for (int distance = warpSize / 2; distance > 0; distance /= 2) squares += __shfl_xor_sync(~0U, squares, distance);
  const float scale = rsqrtf(squares / width + (args.fault == GateFault::fixed_eps ? 1e-6F : args.eps));
  for (int64_t column = threadIdx.x; args.normed.data && column < width; column += warpSize)
    args.normed(token, stream, column) = args.out(token, stream, column) * scale * args.gamma(stream, column);
}

__global__ void idle() {}

__global__ void scan_channels(PlainScan scan) {
  const int64_t task = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (task < scan.tasks()) scan.run(task);
}

void launch_weights(const Gate& args, cudaStream_t stream, bool pdl, bool once = false) {
  cudaLaunchAttribute early_start{};
  early_start.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early_start.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config{dim3(1), dim3(kThreads), 0, stream, &early_start, pdl ? 1U : 0U};
  cudaLaunchKernelEx(&config, make_weights, args, once);
}

/// A second stream, and the events that tie it to the first. Making them is allowed while a graph is captured.
struct SideStream {
  cudaStream_t stream = nullptr;
  cudaEvent_t forked = nullptr, joined = nullptr;

  SideStream() {
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    for (cudaEvent_t* event : {&forked, &joined}) cudaEventCreateWithFlags(event, cudaEventDisableTiming);
  }
};

bool is_repeat_in_graph(cudaStream_t stream) {
  static unsigned long long previous = 0;
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  unsigned long long graph = 0;
  cudaStreamGetCaptureInfo(stream, &status, &graph);
  return status == cudaStreamCaptureStatusActive && std::exchange(previous, graph) == graph;
}

}  // namespace

int launch_plain_gate(const fusebench_call* call, void* given, int pdl, GateFault fault) {
  using enum GateFault;
  static const SideStream side;
  const auto real = [&](const char* name) { return static_cast<float>(fusebench_find_param(call, name)); };
  Gate args{fault,
            {call, "x"},
            {call, "residual"},
            {call, "gate"},
            {call, "comb"},
            {call, "gamma"},
            {call, "out"},
            {call, "normed"},
            real("scale_in"),
            real("scale_out"),
            real("eps"),
            static_cast<float*>(call->workspace),
            true};
  args.waits = fault != never_waits_when_large || args.rows() * args.x.shape[1] < (16 << 20) / 4;
  const cudaStream_t stream = fault == default_stream ? nullptr
                              : fault == own_stream   ? side.stream
                                                      : static_cast<cudaStream_t>(given);

  if ((fault == idle_under_pdl && pdl) || (fault == first_of_a_graph_only && is_repeat_in_graph(stream))) {
    idle<<<1, 1, 0, stream>>>();
    return cudaGetLastError();
  }
  if (fault == forks_and_joins) {
    cudaEventRecord(side.forked, stream);
    cudaStreamWaitEvent(side.stream, side.forked);
    launch_weights(args, side.stream, false);
    cudaEventRecord(side.joined, side.stream);
    cudaStreamWaitEvent(stream, side.joined);
  } else if (fault == one_launch_astray) {
    launch_weights(args, side.stream, false);
  } else {
    launch_weights(args, stream, pdl != 0, fault == weights_kept || fault == kernels_backwards);
  }
  post<<<args.rows(), 32, 0, stream>>>(args);
  if (fault == kernels_backwards) launch_weights(args, stream, false);
  return cudaGetLastError();
}

int launch_plain_scan(const PlainScan& scan, void* stream) {
  scan_channels<<<(scan.tasks() + kThreads - 1) / kThreads, kThreads, 0, static_cast<cudaStream_t>(stream)>>>(scan);
  return cudaGetLastError();
}

}  // namespace fusebench
