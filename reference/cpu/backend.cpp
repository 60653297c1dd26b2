#include "reference/cpu/backend.hpp"

#include <omp.h>

#include <fstream>

#include "cases/ops/map_step.hpp"
#include "core/errors.hpp"
#include "core/host_memory.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "reference/cpu/kernels.hpp"

namespace fusebench::cpu {
namespace {

void nothing(const Step& /*step*/, std::byte* /*base*/) {}

Kernels bundled_kernels() {
  // On a CPU there is one sensible way to organise each op, so `simple` and `fused` share it.
  Kernels kernels = {{"hc_post", hc_post},
                     {"hc_post_gate", hc_post},
                     {"hc_post_gate_simple", hc_post},
                     {"hc_post_gate_norm", hc_post},
                     {"ssm_scan", ssm_scan},
                     {"ssm_scan_simple", ssm_scan},
                     {"ssm_scan_gate", ssm_scan},
                     {"top_k_mask", top_k_mask},
                     {"top_k_mask_simple", top_k_mask},
                     {"top_k_select_mask", top_k_mask},
                     {"top_k", top_k},
                     {"get_rows", get_rows},
                     {"set_rows", set_rows},
                     {"cumsum", cumsum},
                     {"rms_norm", rms_norm},
                     {"empty", nothing}};
  for (const auto& [name, op] : map_kernels()) kernels[name] = map;
  return kernels;
}

std::string processor_name() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    if (line.starts_with("model name")) return std::string(trimmed(line.substr(line.find(':') + 1)));
  }
  return "CPU";
}

struct Call {
  Kernel kernel;
  Step step;
};

class CpuRecording final : public Recording {
 public:
  CpuRecording(std::vector<Call> prelude, std::vector<Call> calls, std::vector<int64_t> bases, std::byte* memory)
      : prelude_(std::move(prelude)), calls_(std::move(calls)), bases_(std::move(bases)), memory_(memory) {}

  std::optional<int64_t> launches() const override { return std::ssize(calls_); }

  double replay() override {
    for (const Call& call : prelude_) call.kernel(call.step, memory_);
    const Stopwatch stopwatch;
    for (const int64_t base : bases_) {
      for (const Call& call : calls_) call.kernel(call.step, memory_ + base);
    }
    return stopwatch.seconds();
  }

 private:
  std::vector<Call> prelude_;
  std::vector<Call> calls_;
  std::vector<int64_t> bases_;
  std::byte* memory_;
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(Kernels extra) : extra_(std::move(extra)) {}

  const DeviceInfo& device() const override { return device_; }
  void require_support(const std::vector<Step>& steps) override { calls_for(steps); }
  std::string timing_method(Mode /*mode*/) const override { return "host clock"; }

  std::unique_ptr<Memory> allocate(int64_t bytes, Place /*place*/) override {
    return std::make_unique<HostMemory>(bytes);
  }

  int64_t page_bytes() const override { return host_page_bytes(); }

  std::unique_ptr<Memory> allocate_fenced(int64_t bytes, std::span<const ByteRange> mapped) override {
    auto memory = std::make_unique<HostMemory>(bytes);
    memory->fence(mapped);
    return memory;
  }

  void copy(Memory& to, Memory& from, std::span<const CopyRange> ranges) override {
    for (const CopyRange& range : ranges)
      parallel_copy(to.mapped() + range.to, from.mapped() + range.from, range.bytes);
  }

  std::unique_ptr<Recording> record(const Program& program, Memory& memory) override {
    return std::make_unique<CpuRecording>(calls_for(program.prelude), calls_for(program.steps), program.bases,
                                          memory.mapped());
  }

 private:
  std::vector<Call> calls_for(const std::vector<Step>& steps) const {
    std::vector<Call> calls;
    calls.reserve(steps.size());
    for (const Step& step : steps) {
      calls.push_back({extra_.contains(step.kernel) ? extra_.at(step.kernel) : bundled_kernel(step.kernel), step});
    }
    return calls;
  }

  Kernels extra_;
  DeviceInfo device_ = cpu::device();
};

}  // namespace

const Kernel& bundled_kernel(std::string_view name) {
  static const Kernels kernels = bundled_kernels();
  const auto found = kernels.find(name);
  if (found == kernels.end()) throw Refusal("the cpu backend has no kernel " + std::string(name));
  return found->second;
}

DeviceInfo device() {
  return {.backend = "cpu",
          .name = processor_name(),
          .driver = "OpenMP, " + std::to_string(omp_get_max_threads()) + " threads",
          .kind = DeviceKind::cpu,
          .memory_bytes = available_host_bytes()};
}

std::unique_ptr<Backend> open(Kernels extra) { return std::make_unique<CpuBackend>(std::move(extra)); }

}  // namespace fusebench::cpu
