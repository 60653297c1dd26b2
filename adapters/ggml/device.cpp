#include "adapters/ggml/device.hpp"

#include <fmt/format.h>

#include "adapters/ggml/recording.hpp"
#include "adapters/ggml/tracer.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench::ggml {
namespace {

DeviceKind kind_of(ggml_backend_device* device) {
  if (api().is_cpu(device)) return DeviceKind::cpu;
  const std::string name = lower_case(api().device_description(device));
  const bool is_software = name.find("llvmpipe") != std::string::npos || name.find("swiftshader") != std::string::npos;
  return is_software ? DeviceKind::software : DeviceKind::gpu;
}

DeviceInfo describe(int index) {
  ggml_backend_device* device = loaded_devices().at(index);
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  api().device_memory(device, &free_bytes, &total_bytes);
  return {.backend = "ggml",
          .index = index,
          .name = fmt::format("{}: {}", api().device_name(device), trimmed(api().device_description(device))),
          .driver = describe_build(),
          .kind = kind_of(device),
          .memory_bytes = static_cast<int64_t>(free_bytes)};
}

/// What decides whether a backend takes a node: for a scan, the sizes that its kernels are written for.
std::string describe(const Fields& node) {
  const Fields first = fields(node.src[0]);
  if (node.op == std::string_view("SSM_SCAN")) {
    return fmt::format("SSM_SCAN with d_state {}, head_dim {}{}", first.ne[0], first.ne[1],
                       fields(node.src[3]).ne[0] > 1 ? " (Mamba-1)" : "");
  }
  return fmt::format("{} from {} {} to {}", node.op, first.type,
                     format_dims({first.ne[3], first.ne[2], first.ne[1], first.ne[0]}), node.type);
}

/// ggml's CPU and CUDA backends claim these nodes, but have no kernel for them: they abort, or read f16 as f32.
bool is_claimed_in_vain(const Fields& node, std::string_view device) {
  const auto is_f16 = [&](int source) { return fields(node.src[source]).type == std::string_view("f16"); };
  const std::string_view op = node.op;
  if (device != "CPU" && !device.starts_with("CUDA")) return false;
  if (op == "SCALE") return is_f16(0);
  return (op == "ADD" || op == "SUB" || op == "MUL" || op == "DIV") && !is_f16(0) && is_f16(1);
}

class LocalBackend final : public Backend {
 public:
  LocalBackend(int index, int threads, bool traces)
      : device_(loaded_devices().at(index)), info_(describe(index)), threads_(threads), backends_(device_, threads) {
    if (traces) tracer_.emplace(device_);
    if (!traces && info_.name.starts_with("CUDA"))
      graph_times_ = cuda::ActivityTrace::start(cuda::ActivityTrace::Of::graphs);
  }

  const DeviceInfo& device() const override { return info_; }

  void require_support(const std::vector<Step>& steps) override {
    for (const std::span<const Step> call : calls_in(steps)) {
      const Context context(NodeChain::kTensorsPerStep * call.size());
      const NodeChain chain(context, call);
      for (const auto nodes : {chain.nodes(), chain.copies_in(), chain.copies_out()}) {
        for (const ggml_tensor* node : nodes) {
          if (is_claimed_in_vain(fields(node), api().device_name(device_)))
            throw OutsideDomain(
                fmt::format("ggml's {} has no {} for this f16 operand", api().device_name(device_), fields(node).op));
          if (api().supports(device_, node)) continue;
          throw Refusal(fmt::format("ggml's {} refuses {}; a model would run it on the CPU", api().device_name(device_),
                                    describe(fields(node))));
        }
      }
    }
  }

  std::optional<KernelTrace> trace(const std::vector<Step>& steps) override {
    return tracer_ ? std::optional(tracer_->trace(backends(), steps)) : std::nullopt;
  }

  std::unique_ptr<Memory> allocate(int64_t bytes, Place place) override {
    return std::make_unique<Buffer>(device_, bytes, place);
  }

  void copy(Memory& to, Memory& from, std::span<const CopyRange> ranges) override {
    for (const CopyRange& range : ranges) copy_bytes(to, from, range);
  }

  std::unique_ptr<Recording> record(const Program& program, Memory& memory) override {
    require_support(program.prelude);
    require_support(program.steps);
    return record_graphs(backends(), program, static_cast<Buffer&>(memory), graph_times_.get());
  }

 private:
  /// ggml reuses descriptor sets, and Mesa 22's lavapipe follows even their unused bindings, to buffers long freed.
  Backends backends() const { return info_.kind == DeviceKind::software ? Backends(device_, threads_) : backends_; }

  ggml_backend_device* device_;
  DeviceInfo info_;
  int threads_;
  Backends backends_;
  std::optional<Tracer> tracer_;
  std::unique_ptr<cuda::ActivityTrace> graph_times_;
};

}  // namespace

std::vector<DeviceInfo> local_devices() {
  std::vector<DeviceInfo> found;
  found.reserve(loaded_devices().size());
  for (size_t index = 0; index < loaded_devices().size(); ++index) found.push_back(describe(static_cast<int>(index)));
  return found;
}

std::unique_ptr<Backend> open_local(int index, int threads, bool traces) {
  return std::make_unique<LocalBackend>(index, threads, traces);
}

}  // namespace fusebench::ggml
