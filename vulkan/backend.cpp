#include <fmt/format.h>

#include <array>
#include <cstring>
#include <utility>

#include "core/arithmetic.hpp"
#include "core/errors.hpp"
#include "core/kernel_spec.hpp"
#include "core/stopwatch.hpp"
#include "vulkan/device.hpp"
#include "vulkan/generated.hpp"
#include "vulkan/interface.hpp"
#include "vulkan/strict_floats.hpp"

namespace fusebench::vulkan {
namespace {

using Access = vk::AccessFlagBits;
using Commands = vk::raii::CommandBuffer;
using Stage = vk::PipelineStageFlagBits;

/// A dispatch with every decision made, so that eager timing pays for recording it and nothing else.
struct Launch {
  std::string shader;
  int64_t groups;
  Arguments arguments;
  vk::Pipeline pipeline = nullptr;
};

void compute_barrier(const Commands& commands) {
  const vk::MemoryBarrier barrier{.srcAccessMask = Access::eShaderWrite,
                                  .dstAccessMask = Access::eShaderRead | Access::eShaderWrite};
  commands.pipelineBarrier(Stage::eComputeShader, Stage::eComputeShader, {}, barrier, {}, {});
}

/// Ends a command buffer, with its writes visible to whatever follows, the host included.
void finish(const Commands& commands) {
  const vk::MemoryBarrier barrier{.srcAccessMask = Access::eMemoryWrite,
                                  .dstAccessMask = Access::eMemoryRead | Access::eMemoryWrite};
  commands.pipelineBarrier(Stage::eAllCommands, Stage::eAllCommands | Stage::eHost, {}, barrier, {}, {});
  commands.end();
}

class VulkanRecording final : public Recording {
 public:
  VulkanRecording(Device& device, vk::PipelineLayout layout, const Program& program, vk::DeviceAddress memory,
                  const std::vector<Launch>& prelude, std::vector<Launch> launches)
      : device_(device),
        layout_(layout),
        memory_(memory),
        mode_(program.mode),
        bases_(program.bases),
        launches_(std::move(launches)),
        has_prelude_(!prelude.empty()),
        recorded_(device.make_commands()),
        eager_(device.make_commands()),
        timestamps_(device.handle().createQueryPool({.queryType = vk::QueryType::eTimestamp, .queryCount = 2})) {
    recorded_.begin({});
    record(recorded_, prelude, {0});
    if (mode_ == Mode::graph) {
      recorded_.resetQueryPool(*timestamps_, 0, 2);
      recorded_.writeTimestamp(Stage::eBottomOfPipe, *timestamps_, 0);
      record(recorded_, launches_, bases_);
      recorded_.writeTimestamp(Stage::eBottomOfPipe, *timestamps_, 1);
    }
    finish(recorded_);
  }

  std::optional<int64_t> launches() const override { return std::ssize(launches_); }

  double replay() override {
    if (mode_ == Mode::graph || has_prelude_) device_.run(recorded_);
    if (mode_ == Mode::graph) {
      const auto flags = vk::QueryResultFlagBits::e64 | vk::QueryResultFlagBits::eWait;
      const auto ticks = timestamps_.getResults<uint64_t>(0, 2, 2 * sizeof(uint64_t), sizeof(uint64_t), flags).second;
      return device_.seconds_between(ticks[0], ticks[1]);
    }
    const Stopwatch stopwatch;
    eager_.begin({.flags = vk::CommandBufferUsageFlagBits::eOneTimeSubmit});
    record(eager_, launches_, bases_);
    finish(eager_);
    device_.run(eager_);
    return stopwatch.seconds();
  }

 private:
  /// A barrier comes before every dispatch, the first too: without it they overlap each other and the timestamp.
  void record(const Commands& commands, const std::vector<Launch>& launches, const std::vector<int64_t>& bases) const {
    vk::Pipeline bound = nullptr;
    for (const int64_t base : bases) {
      for (const Launch& launch : launches) {
        compute_barrier(commands);
        if (std::exchange(bound, launch.pipeline) != launch.pipeline)
          commands.bindPipeline(vk::PipelineBindPoint::eCompute, bound);
        push(commands, launch.arguments, memory_ + base);
        const int64_t lines = ceil_div(launch.groups, device_.max_groups());
        commands.dispatch(ceil_div(launch.groups, lines), lines, 1);
      }
    }
  }

  void push(const Commands& commands, const Arguments& arguments, vk::DeviceAddress base) const {
    if (arguments.pushed.empty()) return;
    std::array<std::byte, kPushConstantBytes> bytes{};
    std::ranges::copy(arguments.pushed, bytes.begin());
    for (const auto& [place, offset] : arguments.addresses) {
      const vk::DeviceAddress address = base + offset;
      std::memcpy(&bytes[place], &address, sizeof address);
    }
    commands.pushConstants<std::byte>(layout_, vk::ShaderStageFlagBits::eCompute, 0,
                                      {static_cast<uint32_t>(arguments.pushed.size()), bytes.data()});
  }

  Device& device_;
  vk::PipelineLayout layout_;
  vk::DeviceAddress memory_;
  Mode mode_;
  std::vector<int64_t> bases_;
  std::vector<Launch> launches_;
  bool has_prelude_;
  Commands recorded_;
  Commands eager_;
  vk::raii::QueryPool timestamps_;
};

class VulkanBackend final : public Backend {
 public:
  VulkanBackend(DeviceInfo info, Options options)
      : info_(std::move(info)),
        options_(std::move(options)),
        device_(info_.index, options_.validate),
        copies_(device_.make_commands()) {
    info_.uuid = device_.uuid();
    for (const auto& [name, spirv] : bundled_shaders()) add_own_shader(name, spirv);
    options_.planners.insert(bundled_planners().begin(), bundled_planners().end());
    const vk::PushConstantRange range{.stageFlags = vk::ShaderStageFlagBits::eCompute, .size = kPushConstantBytes};
    layout_ = device_.handle().createPipelineLayout({.pushConstantRangeCount = 1, .pPushConstantRanges = &range});
  }

  const DeviceInfo& device() const override { return info_; }
  void require_support(const std::vector<Step>& steps) override {
    // Planning a generated step in full would compile it.
    for (const Step& step : steps) step.generated ? void(dispatches_of(step)) : void(plan({step}));
  }

  std::optional<KernelTrace> trace(const std::vector<Step>& steps) override {
    KernelTrace trace;
    for (const Step& step : steps) {
      if (step.on_host) continue;
      for (const Dispatch& dispatch : dispatches_of(step))
        trace.kernels.push_back(name_with_path(step.generated ? step.kernel : dispatch.shader, dispatch.path));
    }
    return trace;
  }

  std::unique_ptr<Memory> allocate(int64_t bytes, Place place) override {
    return std::make_unique<Buffer>(device_, bytes, place);
  }

  /// Vulkan has no way to make a stray read fault.
  int64_t page_bytes() const override { return info_.kind == DeviceKind::software ? host_page_bytes() : 0; }

  std::unique_ptr<Memory> allocate_fenced(int64_t bytes, std::span<const ByteRange> mapped) override {
    auto buffer = std::make_unique<Buffer>(device_, bytes + page_bytes(), Place::host);
    buffer->fence(bytes, mapped);
    return buffer;
  }

  void copy(Memory& to, Memory& from, std::span<const CopyRange> ranges) override {
    std::vector<vk::BufferCopy> regions;
    regions.reserve(ranges.size());
    const auto size = [](int64_t bytes) { return static_cast<vk::DeviceSize>(bytes); };
    const Buffer& source = static_cast<Buffer&>(from);
    const Buffer& target = static_cast<Buffer&>(to);
    for (const CopyRange& range : ranges)
      regions.push_back({size(source.start() + range.from), size(target.start() + range.to), size(range.bytes)});
    copies_.begin({.flags = vk::CommandBufferUsageFlagBits::eOneTimeSubmit});
    if (!regions.empty()) copies_.copyBuffer(source.handle(), target.handle(), regions);
    finish(copies_);
    device_.run(copies_);
  }

  std::unique_ptr<Recording> record(const Program& program, Memory& memory) override {
    return std::make_unique<VulkanRecording>(device_, *layout_, program, static_cast<Buffer&>(memory).address(),
                                             compiled(plan(program.prelude)), compiled(plan(program.steps)));
  }

 private:
  /// A user's shader runs just as it was compiled.
  void add_own_shader(const std::string& name, Spirv spirv) {
    options_.shaders.emplace(name, with_strict_floats(std::move(spirv), device_.strict_float_widths()));
  }

  Dispatches dispatches_of(const Step& step) {
    const Gpu gpu = is_harness_kernel(step.kernel) ? device_.gpu() : device_.gpu().capped(info_.caps);
    const auto planner = options_.planners.find(step.kernel);
    if (!step.generated && planner == options_.planners.end())
      throw Refusal("the vulkan backend has no kernel " + step.kernel);
    Dispatches dispatches = step.generated ? Dispatches{generated_.plan(step, gpu)} : planner->second(step, gpu);
    for (const Dispatch& dispatch : dispatches) {
      if (gpu.loop_budget == 0 || dispatch.loop_iterations <= gpu.loop_budget) continue;
      throw Refusal(fmt::format("{} would loop {} times over one row, and this driver stops at {}", dispatch.shader,
                                dispatch.loop_iterations, gpu.loop_budget));
    }
    return dispatches;
  }

  std::vector<Launch> plan(const std::vector<Step>& steps) {
    std::vector<Launch> launches;
    for (const Step& step : steps) {
      for (const Dispatch& dispatch : dispatches_of(step)) {
        if (!options_.shaders.contains(dispatch.shader))
          add_own_shader(dispatch.shader, generated_.compile(dispatch.shader));
        const ShaderInterface& interface =
            interfaces_.try_emplace(dispatch.shader, options_.shaders.at(dispatch.shader)).first->second;
        launches.push_back({dispatch.shader, dispatch.groups, Arguments(interface, dispatch, device_.gpu())});
      }
    }
    return launches;
  }

  std::vector<Launch> compiled(std::vector<Launch> launches) {
    for (Launch& launch : launches) {
      const PipelineKey key(launch.shader, launch.arguments.specialized);
      if (!pipelines_.contains(key)) pipelines_.emplace(key, compile(options_.shaders.at(launch.shader), key.second));
      launch.pipeline = *pipelines_.at(key);
    }
    return launches;
  }

  vk::raii::Pipeline compile(const Spirv& spirv, const std::map<uint32_t, uint32_t>& constants) const {
    std::vector<vk::SpecializationMapEntry> entries;
    std::vector<uint32_t> words;
    for (const auto& [id, word] : constants) {
      entries.push_back({id, static_cast<uint32_t>(words.size() * sizeof word), sizeof word});
      words.push_back(word);
    }
    const vk::SpecializationInfo specialization{static_cast<uint32_t>(entries.size()), entries.data(),
                                                words.size() * sizeof(uint32_t), words.data()};
    const vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo size{
        .requiredSubgroupSize = static_cast<uint32_t>(device_.gpu().subgroup_size)};
    const auto shader =
        device_.handle().createShaderModule({.codeSize = spirv.size() * sizeof(uint32_t), .pCode = spirv.data()});
    vk::PipelineShaderStageCreateFlags flags;
    if (device_.fills_subgroups() && constants.at(0) % size.requiredSubgroupSize == 0)
      flags = vk::PipelineShaderStageCreateFlagBits::eRequireFullSubgroups;
    const vk::PipelineShaderStageCreateInfo stage{.pNext = device_.pins_subgroup_size() ? &size : nullptr,
                                                  .flags = flags,
                                                  .stage = vk::ShaderStageFlagBits::eCompute,
                                                  .module = *shader,
                                                  .pName = "main",
                                                  .pSpecializationInfo = &specialization};
    return device_.handle().createComputePipeline(nullptr, {.stage = stage, .layout = *layout_});
  }

  using PipelineKey = std::pair<std::string, std::map<uint32_t, uint32_t>>;

  DeviceInfo info_;
  Options options_;
  Device device_;
  Commands copies_;
  vk::raii::PipelineLayout layout_ = nullptr;
  GeneratedShaders generated_;
  std::map<std::string, ShaderInterface> interfaces_;
  std::map<PipelineKey, vk::raii::Pipeline> pipelines_;
};

}  // namespace

std::unique_ptr<Backend> open(const DeviceInfo& device, const Options& options) {
  return std::make_unique<VulkanBackend>(device, options);
}

}  // namespace fusebench::vulkan
