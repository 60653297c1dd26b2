#include "adapters/ggml/backend.hpp"

#include <omp.h>

#include <algorithm>

#include "adapters/ggml/process.hpp"
#include "adapters/ggml/program_graphs.hpp"
#include "core/errors.hpp"
#include "core/kernels/scan_step.hpp"
#include "core/text.hpp"

namespace fusebench::ggml {
namespace {

Build build_of(const Options& options, const std::string& side) {
  const std::optional<Build>& named = side == kBase ? options.base : options.build;
  return named ? *named : Build::by_default();
}

Environment environment_of(const std::string& side) {
  if (side != kFusionOff) return {};
  return {{"GGML_CPU_DISABLE_FUSION", "1"}, {"GGML_CUDA_DISABLE_FUSION", "1"}, {"GGML_VK_DISABLE_FUSION", "1"}};
}

/// Vulkan's logger must print every graph, with each node or fusion on its own.
const Environment kForTracing = {{"GGML_VK_PERF_LOGGER", "1"},
                                 {"GGML_VK_PERF_LOGGER_CONCURRENT", ""},
                                 {"GGML_VK_PERF_LOGGER_FREQUENCY", ""},
                                 {"GGML_CUDA_DISABLE_GRAPHS", "1"}};

/// Something that the process holds for us.
class Handle {
 public:
  Handle(Process& process, int64_t number) : process_(process), number_(number) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { process_.release(number_); }

  int64_t number() const { return number_; }
  Process& process() const { return process_; }

 private:
  Process& process_;
  int64_t number_;
};

struct RemoteMemory final : Memory {
  RemoteMemory(Process& process, int64_t number, std::unique_ptr<Memory> shared = {})
      : handle(process, number), shared(std::move(shared)) {}
  std::byte* mapped() override { return shared ? shared->mapped() : nullptr; }

  Handle handle;
  std::unique_ptr<Memory> shared;
};

int64_t handle_of(Memory& memory) { return static_cast<RemoteMemory&>(memory).handle.number(); }

class RemoteRecording final : public Recording {
 public:
  RemoteRecording(Backend& backend, Process& process, const Program& program, Memory& memory)
      : backend_(backend),
        steps_(program.steps),
        handle_(process, process.ask("record", {{"program", program}, {"memory", handle_of(memory)}}).get<int64_t>()) {}

  std::optional<int64_t> launches() const override {
    int64_t launches = 0;
    for (const std::span<const Step> call : calls_in(steps_)) {
      const std::optional<KernelTrace> trace = backend_.trace({call.begin(), call.end()});
      if (!trace || trace->kernels.empty()) return std::nullopt;
      launches += std::ssize(trace->kernels);
    }
    return launches;
  }

  /// ggml's CUDA backend runs a graph directly once, captures it the second time, and replays it from then on.
  void settle() override {
    if (backend_.device().kind == DeviceKind::gpu) replay(), replay();
  }

  double replay() override {
    const Json reply = handle_.process().ask("replay", {{"recording", handle_.number()}});
    timing_method_ = reply["timing_method"];
    return reply["seconds"];
  }

  std::optional<std::string> timing_method() const override { return timing_method_; }

 private:
  Backend& backend_;
  std::vector<Step> steps_;
  Handle handle_;
  std::string timing_method_;
};

/// A token makes each call many times, at other addresses.
std::vector<Step> moved_to_start(std::vector<Step> steps) {
  int64_t first = INT64_MAX;
  for (const Step& step : steps) {
    for (const auto* operands : {&step.inputs, &step.outputs}) {
      for (const Operand& operand : *operands) first = std::min(first, operand.view.offset);
    }
  }
  for (Step& step : steps) step = step.shifted(-first / 256 * 256);
  return steps;
}

class RemoteBackend final : public Backend {
 public:
  RemoteBackend(const DeviceInfo& info, const Options& options)
      : info_(info), build_(build_of(options, info.side)), declared_(options.declared), process_(start(false)) {}

  const DeviceInfo& device() const override { return info_; }

  void require_support(const std::vector<Step>& steps) override {
    process_->ask("require_support", {{"program", Program{steps}}});
  }

  /// Upstream's CUDA scan has log1p, and chunks in f16. Its other scans are f32, with log(1 + exp), as its softplus is.
  /// Its CPU looks GELU up in a table of f16. Its CUDA has the hardware's approximate tanh, and its indexer rounds q.
  Numerics numerics(const Step& step) const override {
    if (step.kernel == "lightning_indexer" && step["keys"].type == DType::f16 && info_.name.starts_with("CUDA"))
      return declared_.with({Precision::reduced});
    if (step.kernel == "softplus" || step.scalars.text("gating") == "sqrt_softplus")
      return declared_.with({.softplus = SoftplusLoss::total});
    const bool is_gelu = step.kernel == "gelu" || step.kernel == "geglu";
    if (info_.name.starts_with("CUDA") ? is_gelu || step.kernel == "tanh" : is_gelu && info_.kind == DeviceKind::cpu)
      return declared_.with({Precision::reduced});
    if (step.kernel != "ssm_scan" || step.on_host) return declared_;
    if (!info_.name.starts_with("CUDA")) return declared_.with({.softplus = SoftplusLoss::total});
    const ScanSizes sizes(step);
    const bool is_chunked = upstream_cuda_is_chunked(sizes.n_tokens, sizes.head_dim, sizes.snapshots, sizes.mamba1);
    return declared_.with(kUndeclared).with({is_chunked ? Precision::reduced : Precision::f32});
  }

  bool has_own_tie_rule() const override { return true; }
  bool runs_host_steps() const override { return true; }
  std::vector<int> processes() const override {
    return tracer_ ? std::vector{process_->id(), tracer_->id()} : std::vector{process_->id()};
  }

  std::optional<KernelTrace> trace(const std::vector<Step>& steps) override {
    if (std::ranges::any_of(steps, &Step::on_host)) return std::nullopt;
    const Json program = Program{moved_to_start(steps)};
    const auto [known, is_new] = traces_.try_emplace(compact(program));
    // A row's verdict does not depend on this, so whatever goes wrong only leaves its launches unknown.
    try {
      if (is_new && !tracer_) tracer_ = start(true);
      if (is_new) known->second = tracer_->ask("trace", {{"program", program}}).get<KernelTrace>();
    } catch (const Refusal&) {
      return std::nullopt;
    } catch (const std::runtime_error&) {
      tracer_.reset();
    }
    return known->second;
  }

  std::unique_ptr<Memory> allocate(int64_t bytes, Place place) override {
    if (place == Place::device)
      return std::make_unique<RemoteMemory>(*process_, process_->ask("allocate", {{"bytes", bytes}}).get<int64_t>());
    auto [shared, handle] = process_->share(bytes);
    return std::make_unique<RemoteMemory>(*process_, handle, std::move(shared));
  }

  void copy(Memory& to, Memory& from, std::span<const CopyRange> ranges) override {
    Json list = Json::array();
    for (const CopyRange& range : ranges) list.push_back({range.to, range.from, range.bytes});
    process_->ask("copy", {{"to", handle_of(to)}, {"from", handle_of(from)}, {"ranges", list}});
  }

  std::unique_ptr<Recording> record(const Program& program, Memory& memory) override {
    return std::make_unique<RemoteRecording>(*this, *process_, program, memory);
  }

 private:
  std::unique_ptr<Process> start(bool traces) const {
    Environment environment = environment_of(info_.side);
    if (traces) environment.insert(kForTracing.begin(), kForTracing.end());
    auto process = std::make_unique<Process>(build_, environment);
    // ggml's default is four threads, whatever the machine has.
    process->ask("open", {{"index", info_.index}, {"threads", omp_get_max_threads()}, {"traces", traces}});
    return process;
  }

  DeviceInfo info_;
  Build build_;
  Numerics declared_;
  std::unique_ptr<Process> process_, tracer_;
  std::map<std::string, std::optional<KernelTrace>> traces_;
};

}  // namespace

std::vector<std::string> Options::sides() const {
  std::vector<std::string> names;
  if (base) names.push_back(kBase);
  if (with_fusion_off) names.push_back(kFusionOff);
  return names;
}

std::string Options::flags(const std::string& side) const {
  const std::optional<Build>& named = side == kBase ? base : build;
  return (named ? " --ggml " + shell_quoted(named->folder().string()) : "") +
         (side == kFusionOff ? " --compare-fusion" : "");
}

std::vector<DeviceInfo> devices(const Options& options, const std::string& side) {
  return Process(build_of(options, side), environment_of(side)).ask("devices");
}

std::unique_ptr<Backend> open(const DeviceInfo& device, const Options& options) {
  return std::make_unique<RemoteBackend>(device, options);
}

}  // namespace fusebench::ggml
