#include "bench/outside/ggml/backend.hpp"

#include <fmt/format.h>
#include <ggml-cpp.h>
#include <omp.h>

#include <string_view>

#include "bench/outside/ggml/buffer.hpp"
#include "bench/outside/ggml/library.hpp"
#include "bench/outside/ggml/node_chain.hpp"
#include "bench/outside/ggml/recording.hpp"
#include "cases/ops/scan_step.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench::ggml {
namespace {

DeviceKind kind_of(ggml_backend_dev_t device) {
  if (ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_CPU) return DeviceKind::cpu;
  const std::string name = lower_case(ggml_backend_dev_description(device));
  const bool is_software = name.find("llvmpipe") != std::string::npos || name.find("swiftshader") != std::string::npos;
  return is_software ? DeviceKind::software : DeviceKind::gpu;
}

DeviceInfo describe(int index) {
  ggml_backend_dev_t device = loaded_devices().at(index);
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  ggml_backend_dev_memory(device, &free_bytes, &total_bytes);
  return {.backend = "ggml",
          .index = index,
          .name = fmt::format("{}: {}", ggml_backend_dev_name(device), trimmed(ggml_backend_dev_description(device))),
          .driver = describe_build(),
          .kind = kind_of(device),
          .memory_bytes = static_cast<int64_t>(free_bytes)};
}

/// What decides whether a backend takes a node: for a scan, the sizes that its kernels are written for.
std::string describe(const ggml_tensor* node) {
  const ggml_tensor* first = node->src[0];
  if (node->op == GGML_OP_SSM_SCAN) {
    return fmt::format("SSM_SCAN with d_state {}, head_dim {}{}", first->ne[0], first->ne[1],
                       node->src[3]->ne[0] > 1 ? " (Mamba-1)" : "");
  }
  return fmt::format("{} from {} {} to {}", ggml_op_desc(node), ggml_type_name(first->type),
                     format_dims({first->ne[3], first->ne[2], first->ne[1], first->ne[0]}), ggml_type_name(node->type));
}

std::shared_ptr<ggml_backend> start(ggml_backend_dev_t device) {
  ggml_backend_ptr backend(ggml_backend_dev_init(device, nullptr));
  if (!backend) throw Unavailable(fmt::format("ggml could not start {}", ggml_backend_dev_name(device)));
  // ggml's default is four threads, whatever the machine has.
  if (void* set =
          ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device), "ggml_backend_set_n_threads")) {
    reinterpret_cast<ggml_backend_set_n_threads_t>(set)(backend.get(), omp_get_max_threads());
  }
  return backend;
}

class GgmlBackend final : public Backend {
 public:
  GgmlBackend(const DeviceInfo& info, Numerics declared)
      : device_(loaded_devices().at(info.index)), info_(info), declared_(declared), backend_(start(device_)) {}

  const DeviceInfo& device() const override { return info_; }

  void require_support(const std::vector<Step>& steps) override {
    const ggml_context_ptr context = new_context(NodeChain::kTensorsPerStep * steps.size());
    const NodeChain chain(context.get(), steps);
    for (const auto nodes : {chain.nodes(), chain.copies_in(), chain.copies_out()}) {
      for (const ggml_tensor* node : nodes) {
        if (ggml_backend_dev_supports_op(device_, node)) continue;
        throw Refusal(fmt::format("ggml's {} refuses {}; a model would run it on the CPU",
                                  ggml_backend_dev_name(device_), describe(node)));
      }
    }
  }

  /// Upstream's CUDA scan has log1p, and chunks in f16. Its other scans are f32, with log(1 + exp).
  Numerics numerics(const Step& step) const override {
    if (step.kernel != "ssm_scan" || step.on_host) return declared_;
    if (!info_.name.starts_with("CUDA")) return declared_.with({.softplus = SoftplusLoss::total});
    const ScanSizes sizes(step);
    const bool is_chunked = upstream_cuda_is_chunked(sizes.n_tokens, sizes.head_dim, sizes.snapshots, sizes.mamba1);
    return declared_.with(kUndeclared).with({is_chunked ? Precision::reduced : Precision::f32});
  }

  bool has_own_tie_rule() const override { return true; }

  std::string timing_method(Mode mode) const override {
    return mode == Mode::graph ? "host clock, one ggml graph of repeats" : "host clock, one ggml graph a chain";
  }

  std::unique_ptr<Memory> allocate(int64_t bytes, Place place) override {
    ggml_backend_buffer_type_t type =
        place == Place::host ? ggml_backend_dev_host_buffer_type(device_) : ggml_backend_dev_buffer_type(device_);
    return std::make_unique<Buffer>(type != nullptr ? type : ggml_backend_cpu_buffer_type(), bytes, place);
  }

  void copy(Memory& to, Memory& from, std::span<const CopyRange> ranges) override {
    for (const CopyRange& range : ranges) static_cast<Buffer&>(to).copy_from(static_cast<Buffer&>(from), range);
  }

  std::unique_ptr<Recording> record(const Program& program, Memory& memory) override {
    require_support(program.prelude);
    require_support(program.steps);
    // ggml reuses descriptor sets, and Mesa 22's lavapipe follows even their unused bindings, to buffers long freed.
    return record_graphs(info_.kind == DeviceKind::software ? start(device_) : backend_, program,
                         static_cast<Buffer&>(memory));
  }

 private:
  ggml_backend_dev_t device_;
  DeviceInfo info_;
  Numerics declared_;
  std::shared_ptr<ggml_backend> backend_;
};

}  // namespace

std::vector<DeviceInfo> devices() {
  if (loaded_devices().empty()) {
    throw Unavailable(fmt::format("{} loaded no backend; keep its libggml-*.so beside libggml.so", describe_build()));
  }
  std::vector<DeviceInfo> found;
  found.reserve(loaded_devices().size());
  for (size_t index = 0; index < loaded_devices().size(); ++index) found.push_back(describe(static_cast<int>(index)));
  return found;
}

std::unique_ptr<Backend> open(const DeviceInfo& device, Numerics declared) {
  return std::make_unique<GgmlBackend>(device, declared);
}

}  // namespace fusebench::ggml
