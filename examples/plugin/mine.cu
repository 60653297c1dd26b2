// A plug-in with one variant of hc_post_gate: a thread takes one column of one token, through all streams.
#include <fusebench/plugin.h>

namespace {

/// The element at up to three coordinates.
__device__ float& at(const fusebench_tensor& tensor, int64_t i, int64_t j, int64_t k = 0) {
  return static_cast<float*>(tensor.data)[i * tensor.stride[0] + j * tensor.stride[1] + k * tensor.stride[2]];
}

__global__ void gated_post(fusebench_tensor x, fusebench_tensor residual, fusebench_tensor gate, fusebench_tensor out,
                           float scale_in, float scale_out) {
  const int64_t index = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const int64_t token = index / x.shape[1];
  const int64_t column = index % x.shape[1];
  if (token >= x.shape[0]) return;

  const float value = at(x, token, column);
  for (int64_t stream = 0; stream < gate.shape[1]; ++stream) {
    const float weight = scale_out / (1 + expf(-scale_in * at(gate, token, stream)));
    at(out, token, stream, column) = value * weight + at(residual, token, stream, column);
  }
}

int launch(const fusebench_call* call, void* stream, int /*pdl*/) {
  constexpr int kThreads = 256;
  const auto tensor = [&](const char* name) { return *fusebench_find_tensor(call, name); };
  const fusebench_tensor x = tensor("x");
  const auto blocks = static_cast<unsigned>((x.shape[0] * x.shape[1] + kThreads - 1) / kThreads);
  gated_post<<<blocks, kThreads, 0, static_cast<cudaStream_t>(stream)>>>(
      x, tensor("residual"), tensor("gate"), tensor("out"), fusebench_find_param(call, "scale_in"),
      fusebench_find_param(call, "scale_out"));
  return cudaGetLastError();
}

const char* refuse(const fusebench_call* call) {
  return fusebench_find_tensor(call, "comb") != nullptr ? "this example takes no comb" : nullptr;
}

const fusebench_variant kVariants[] = {{"hc_post_gate", "mine", launch, refuse, nullptr, FUSEBENCH_PRECISION_F32}};
const fusebench_plugin kPlugin = {FUSEBENCH_PLUGIN_VERSION, kVariants, 1};

}  // namespace

const fusebench_plugin* fusebench_get_plugin() { return &kPlugin; }
