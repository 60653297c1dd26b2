#include "adapters/ggml/tracer.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "adapters/ggml/program_graphs.hpp"
#include "core/arithmetic.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench::ggml {
namespace {

constexpr int64_t kMostBytes = 4 * kGiB;

std::string standard_error_during(const std::function<void()>& work) {
  const int original = dup(STDERR_FILENO), captured = memfd_create("stderr", 0);
  dup2(captured, STDERR_FILENO);
  work();
  dup2(original, STDERR_FILENO);
  std::string text(std::max<off_t>(lseek(captured, 0, SEEK_END), 0), '\0');
  text.resize(std::max<ssize_t>(pread(captured, text.data(), text.size(), 0), 0));
  close(original), close(captured);
  return text;
}

/// Its lines read "RMS_NORM_MUL RMS_NORM(64,1,1,1): 2 x 3.1 us", where the first word is the fusion, or else the op.
std::vector<std::string> kernels_in_vulkan_log(const std::string& log) {
  std::vector<std::string> kernels;
  for (const std::string& line : split(log, '\n')) {
    const size_t colon = line.rfind(": ");
    if (colon == std::string::npos || line.find(" x ", colon) == std::string::npos) continue;
    kernels.insert(kernels.end(), std::strtoul(&line[colon + 1], nullptr, 10),
                   line.substr(0, line.find_first_of(" (:")));
  }
  return kernels;
}

/// "void rms_norm_f32<1024, true>(float const*, ...)" without its type and its parameters.
std::string short_name(std::string name) {
  int depth = 0;
  for (size_t at = name.ends_with(')') ? name.size() : 0; at-- > 0;) {
    depth += (name[at] == ')') - (name[at] == '(');
    if (depth > 0) continue;
    name.erase(at);
    break;
  }
  // nvcc gives each file's static functions a namespace of their own.
  for (size_t at = 0; (at = name.find("&_INTERNAL_")) != std::string::npos;)
    name.erase(at, name.find("::", at) + 2 - at);
  return name.starts_with("void ") ? name.substr(5) : name;
}

/// No arithmetic on zeros gives these bytes, so a result that still has them was fused away.
constexpr uint32_t kUnwritten = 0xffffffff;
size_t marked_bytes(const ggml_tensor* node) {
  return fields(node).view_src != nullptr ? 0 : std::min(sizeof kUnwritten, api().bytes(node));
}

bool was_written(const ggml_tensor* node) {
  uint32_t found = kUnwritten;
  api().read(node, &found, 0, marked_bytes(node));
  return marked_bytes(node) == 0 || found != kUnwritten;
}

int64_t extent_of(const std::vector<Step>& steps) {
  int64_t bytes = 0;
  for (const Step& step : steps) {
    for (const auto* operands : {&step.inputs, &step.outputs}) {
      for (const Operand& operand : *operands) bytes = std::max(bytes, operand.view.extent().end);
    }
  }
  return bytes;
}

}  // namespace

Tracer::Tracer(ggml_backend_device* device)
    : is_vulkan_(std::string_view(api().device_name(device)).starts_with("Vulkan")) {
  if (std::string_view(api().device_name(device)).starts_with("CUDA"))
    activity_ = cuda::ActivityTrace::start(cuda::ActivityTrace::Of::launches);
}

std::vector<std::string> Tracer::kernels_during(const std::function<void()>& work) {
  if (is_vulkan_) return kernels_in_vulkan_log(standard_error_during(work));
  std::vector<std::string> kernels;
  if (activity_) activity_->take();
  work();
  if (!activity_) return kernels;
  for (const cuda::Activity& launch : activity_->take()) kernels.push_back(short_name(launch.name));
  return kernels;
}

KernelTrace Tracer::trace(const Backends& backends, std::vector<Step> steps) {
  // The CPU launches nothing, so there each result needs a place of its own, to show whether it was computed.
  const bool is_cpu = api().is_cpu(backends.device());
  for (Step& step : steps) step.uses_allocator &= !is_cpu;
  if (extent_of(steps) > kMostBytes) throw Refusal("too large to run twice");
  Buffer memory(backends.device(), extent_of(steps), Place::device);
  memory.fill(0);
  const auto graphs = ProgramGraphs::make(backends, {.steps = steps, .mode = Mode::eager}, memory, !is_cpu);
  const Nodes nodes = graphs->timed_nodes();
  // The allocator puts results over inputs, which a mark would spoil.
  const Nodes marked = std::ranges::any_of(steps, &Step::uses_allocator) ? Nodes() : nodes;
  standard_error_during([&] { graphs->prepare(); });
  for (ggml_tensor* node : marked) api().write(node, &kUnwritten, 0, marked_bytes(node));

  KernelTrace trace{std::ssize(nodes), kernels_during([&] { graphs->run(); })};
  std::string fused;
  for (const ggml_tensor* node : marked) {
    const bool is_computed = was_written(node);
    fused += (fused.empty() ? "" : "_") + std::string(fields(node).op);
    if (is_computed && is_cpu) trace.kernels.push_back(std::exchange(fused, ""));
    trace.has_fused |= !is_computed;
  }
  trace.has_fused |= !trace.kernels.empty() && std::ssize(trace.kernels) < trace.nodes;
  return trace;
}

}  // namespace fusebench::ggml
