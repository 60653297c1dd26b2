#include "reference/cpu/backend.hpp"

#include <omp.h>

#include <fstream>

#include "core/errors.hpp"
#include "core/host_memory.hpp"
#include "core/registry.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "reference/cpu/interpreter.hpp"

namespace fusebench::cpu {
namespace {

std::string processor_name() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    if (line.starts_with("model name")) return std::string(trimmed(line.substr(line.find(':') + 1)));
  }
  return "CPU";
}

using Stages = std::vector<StagedCall::Stage>;

void run_all(const Stages& stages) {
  for (const StagedCall::Stage& stage : stages) stage(nullptr);
}

struct CpuRecording final : Recording {
  std::optional<int64_t> launches() const override { return std::ssize(passes.at(bases.front())); }
  std::optional<std::string> timing_method() const override { return "host clock"; }

  double replay() override {
    run_all(before), run_all(prelude);
    const Stopwatch stopwatch;
    for (const int64_t base : bases) run_all(passes.at(base));
    const double seconds = stopwatch.seconds();
    run_all(after);
    return seconds;
  }

  Stages before, prelude, after;
  std::map<int64_t, Stages> passes;
  std::vector<int64_t> bases;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(Kernels extra, Binders binders) : extra_(std::move(extra)), binders_(std::move(binders)) {}

  const DeviceInfo& device() const override { return device_; }
  void require_support(const std::vector<Step>& steps) override {
    for (const Step& step : steps) {
      if (!binders_.contains(step.kernel)) kernel_for(step);
    }
  }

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
    auto recording = std::make_unique<CpuRecording>();
    recording->prelude = bind(program.prelude, memory.mapped(), *recording);
    recording->bases = program.bases;
    for (const int64_t base : program.bases) {
      if (!recording->passes.contains(base))
        recording->passes[base] = bind(program.steps, memory.mapped() + base, *recording);
    }
    return recording;
  }

 private:
  Kernel kernel_for(const Step& step) const {
    if (step.generated) return interpret;
    return extra_.contains(step.kernel) ? extra_.at(step.kernel) : bundled_kernel(step.kernel);
  }

  /// Returns the timed stages, and adds the others to the recording.
  Stages bind(const std::vector<Step>& steps, std::byte* base, CpuRecording& recording) const {
    Stages timed;
    for (const Step& step : steps) {
      if (!binders_.contains(step.kernel)) {
        timed.emplace_back([kernel = kernel_for(step), step, base](void* /*stream*/) { kernel(step, base); });
        continue;
      }
      const StagedCall call = binders_.at(step.kernel)(step, base, 0);
      recording.before.push_back(call.prepare), timed.push_back(call.run), recording.after.push_back(call.finish);
    }
    return timed;
  }

  Kernels extra_;
  Binders binders_;
  DeviceInfo device_ = cpu::device();
};

}  // namespace

const Kernel& bundled_kernel(std::string_view name) {
  const Kernels& kernels = registry<Kernel>();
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

std::unique_ptr<Backend> open(Kernels extra, Binders binders) {
  return std::make_unique<CpuBackend>(std::move(extra), std::move(binders));
}

}  // namespace fusebench::cpu
