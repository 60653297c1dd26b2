#include "vulkan/device.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "core/arithmetic.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "vulkan/cooperative_matrix.hpp"

namespace fusebench::vulkan {
namespace {

using Physical = vk::raii::PhysicalDevice;

constexpr const char* kValidationLayer = "VK_LAYER_KHRONOS_validation";
constexpr int64_t kLavapipeLoopBudget = 65535;
/// Shaders are written for this size where a device lets them choose.
constexpr uint32_t kPreferredSubgroupSize = 32;

VKAPI_ATTR VkBool32 VKAPI_CALL note_complaint(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                                              VkDebugUtilsMessageTypeFlagsEXT /*type*/,
                                              const VkDebugUtilsMessengerCallbackDataEXT* data, void* complaints) {
  if (auto* first = static_cast<std::string*>(complaints); first->empty()) *first = data->pMessage;
  return VK_FALSE;
}

template <class Wanted>
Wanted properties_of(const Physical& physical) {
  return physical.getProperties2<vk::PhysicalDeviceProperties2, Wanted>().template get<Wanted>();
}

template <class Wanted>
Wanted features_of(const Physical& physical) {
  return physical.getFeatures2<vk::PhysicalDeviceFeatures2, Wanted>().template get<Wanted>();
}

bool has_extension(const Physical& physical, std::string_view name) {
  return std::ranges::any_of(physical.enumerateDeviceExtensionProperties(),
                             [&](const auto& extension) { return name == extension.extensionName.data(); });
}

std::optional<uint32_t> compute_family(const Physical& physical) {
  const auto families = physical.getQueueFamilyProperties();
  for (uint32_t index = 0; index < families.size(); ++index) {
    if ((families[index].queueFlags & vk::QueueFlagBits::eCompute) && families[index].timestampValidBits > 0)
      return index;
  }
  return std::nullopt;
}

/// What the shaders need and this device lacks; empty if nothing.
std::string shortfall(const Physical& physical) {
  using Subgroup = vk::SubgroupFeatureFlagBits;
  if (physical.getProperties().apiVersion < VK_API_VERSION_1_2) return "Vulkan 1.2";
  if (!physical.getFeatures().shaderInt64) return "64-bit integers";
  if (!features_of<vk::PhysicalDeviceVulkan11Features>(physical).storageBuffer16BitAccess) return "16-bit storage";
  if (!features_of<vk::PhysicalDeviceVulkan12Features>(physical).bufferDeviceAddress) return "buffer device addresses";
  const auto needed = Subgroup::eArithmetic | Subgroup::eShuffle;
  if ((properties_of<vk::PhysicalDeviceSubgroupProperties>(physical).supportedOperations & needed) != needed)
    return "subgroup arithmetic and shuffles";
  return compute_family(physical) ? "" : "a compute queue with timestamps";
}

DeviceInfo describe(const Physical& physical, int index) {
  const auto properties = physical.getProperties();
  const auto driver = properties_of<vk::PhysicalDeviceDriverProperties>(physical);
  const bool software = properties.deviceType == vk::PhysicalDeviceType::eCpu;
  vk::DeviceSize bytes = 0;
  for (const auto memory = physical.getMemoryProperties();
       const vk::MemoryHeap& heap : std::span(memory.memoryHeaps.data(), memory.memoryHeapCount)) {
    if (heap.flags & vk::MemoryHeapFlagBits::eDeviceLocal) bytes = std::max(bytes, heap.size);
  }
  // An allocation past this limit may fail, which is then a refusal. GPUs often grant it; lavapipe does not.
  if (software)
    bytes = std::min(bytes, properties_of<vk::PhysicalDeviceMaintenance3Properties>(physical).maxMemoryAllocationSize);
  return {
      .backend = "vulkan",
      .index = index,
      .name = properties.deviceName.data(),
      .driver = fmt::format("{} {}, Vulkan {}.{}", driver.driverName.data(), driver.driverInfo.data(),
                            VK_API_VERSION_MAJOR(properties.apiVersion), VK_API_VERSION_MINOR(properties.apiVersion)),
      .kind = software ? DeviceKind::software : DeviceKind::gpu,
      .memory_bytes = static_cast<int64_t>(bytes)};
}

int64_t count_multiprocessors(const Physical& physical) {
  if (has_extension(physical, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) {
    return properties_of<vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV>(physical).shaderSMCount;
  }
  if (has_extension(physical, VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) {
    return properties_of<vk::PhysicalDeviceShaderCoreProperties2AMD>(physical).activeComputeUnitCount;
  }
  return physical.getProperties().deviceType == vk::PhysicalDeviceType::eCpu ? 4 : 32;
}

/// Of the cooperative matrices that the bundled shaders can use here, or 0.
int64_t matrix_side(const Instance& instance, const Physical& physical) {
  // Elsewhere they have been neither checked nor timed against the portable ones.
  const vk::DriverId driver = properties_of<vk::PhysicalDeviceDriverProperties>(physical).driverID;
  if (driver != vk::DriverId::eNvidiaProprietary && driver != vk::DriverId::eMesaLlvmpipe) return 0;
  const auto features = features_of<vk::PhysicalDeviceVulkan12Features>(physical);
  const bool is_usable = FUSEBENCH_MATRIX_SHADERS && instance.allows(kCooperativeMatrixRelease) &&
                         has_extension(physical, kCooperativeMatrixExtension) && features.shaderFloat16 &&
                         features.vulkanMemoryModel;
  return is_usable ? largest_matrix_side(instance.handle(), physical) : 0;
}

}  // namespace

Instance::Instance(bool validate) {
  if (validate) {
    const auto layers = context_.enumerateInstanceLayerProperties();
    const auto layer = std::ranges::find_if(
        layers, [](const auto& one) { return std::string_view(one.layerName.data()) == kValidationLayer; });
    if (layer == layers.end())
      throw Unavailable("Vulkan's validation layer is missing; install vulkan-validationlayers");
    layer_release_ = layer->specVersion;
  }
  const vk::ApplicationInfo application{.pApplicationName = "fusebench", .apiVersion = VK_API_VERSION_1_2};
  const char* debug_utils = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
  instance_ = context_.createInstance({.pApplicationInfo = &application,
                                       .enabledLayerCount = validate ? 1U : 0U,
                                       .ppEnabledLayerNames = &kValidationLayer,
                                       .enabledExtensionCount = validate ? 1U : 0U,
                                       .ppEnabledExtensionNames = &debug_utils});
  if (!validate) return;
  using Severity = vk::DebugUtilsMessageSeverityFlagBitsEXT;
  vk::DebugUtilsMessengerCreateInfoEXT listener{.messageSeverity = Severity::eWarning | Severity::eError,
                                                .messageType = vk::DebugUtilsMessageTypeFlagBitsEXT::eValidation,
                                                .pUserData = &complaints_};
  // Newer headers give the callback C++ types of the same layout.
  listener.pfnUserCallback =
      reinterpret_cast<decltype(listener.pfnUserCallback)>(reinterpret_cast<void*>(note_complaint));
  messenger_ = instance_.createDebugUtilsMessengerEXT(listener);
}

void Instance::require_silence() {
  if (!complaints_.empty()) throw DeviceError("Vulkan validation: " + complaints_);
}

std::vector<DeviceInfo> devices() {
  std::string why = "no driver offers a device";
  try {
    const Instance instance(false);
    std::vector<DeviceInfo> found;
    const auto physicals = instance.handle().enumeratePhysicalDevices();
    for (int index = 0; index < std::ssize(physicals); ++index) {
      const std::string lacking = shortfall(physicals[index]);
      if (lacking.empty()) found.push_back(describe(physicals[index], index));
      why = fmt::format("{} lacks {}", physicals[index].getProperties().deviceName.data(), lacking);
    }
    // The first GPU is the default, and a laptop often lists its integrated one first.
    std::stable_partition(found.begin(), found.end(), [&](const DeviceInfo& device) {
      return physicals[device.index].getProperties().deviceType == vk::PhysicalDeviceType::eDiscreteGpu;
    });
    if (!found.empty()) return found;
  } catch (const vk::SystemError& error) {
    why = fmt::format("no working driver ({})", error.what());
  } catch (const std::runtime_error&) {
    why = "no Vulkan loader";
  }
  throw Unavailable(why +
                    "; install libvulkan1 and your GPU's Vulkan driver, or mesa-vulkan-drivers for a software one");
}

Device::Device(int index, bool validate)
    : instance_(validate),
      physical_(std::move(instance_.handle().enumeratePhysicalDevices().at(index))),
      limits_(physical_.getProperties().limits) {
  const bool is_lavapipe =
      properties_of<vk::PhysicalDeviceDriverProperties>(physical_).driverID == vk::DriverId::eMesaLlvmpipe;
  gpu_ = {.subgroup_size = properties_of<vk::PhysicalDeviceSubgroupProperties>(physical_).subgroupSize,
          .max_threads = std::min(limits_.maxComputeWorkGroupInvocations, limits_.maxComputeWorkGroupSize[0]),
          .max_shared_bytes = limits_.maxComputeSharedMemorySize,
          .multiprocessors = count_multiprocessors(physical_),
          .loop_budget = is_lavapipe ? kLavapipeLoopBudget : 0,
          .matrix_side = matrix_side(instance_, physical_)};

  const char* size_control = VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME;
  vk::PhysicalDeviceSubgroupSizeControlFeatures control{};
  if (has_extension(physical_, size_control)) {
    control = features_of<vk::PhysicalDeviceSubgroupSizeControlFeatures>(physical_);
    const auto sizes = properties_of<vk::PhysicalDeviceSubgroupSizeControlProperties>(physical_);
    fills_subgroups_ = control.computeFullSubgroups;
    pins_subgroup_size_ = control.subgroupSizeControl && sizes.minSubgroupSize < sizes.maxSubgroupSize &&
                          (sizes.requiredSubgroupSizeStages & vk::ShaderStageFlagBits::eCompute);
    if (pins_subgroup_size_) {
      gpu_.subgroup_size = std::clamp(kPreferredSubgroupSize, sizes.minSubgroupSize, sizes.maxSubgroupSize);
      gpu_.max_threads = std::min(gpu_.max_threads, gpu_.subgroup_size * sizes.maxComputeWorkgroupSubgroups);
    }
  }

  const auto floats = properties_of<vk::PhysicalDeviceFloatControlsProperties>(physical_);
  if (floats.shaderSignedZeroInfNanPreserveFloat16) strict_float_widths_.push_back(16);
  if (floats.shaderSignedZeroInfNanPreserveFloat32) strict_float_widths_.push_back(32);

  std::vector<const char*> extensions;
  void* optional_features = nullptr;
  if (pins_subgroup_size_ || fills_subgroups_) {
    extensions.push_back(size_control);
    control.pNext = std::exchange(optional_features, &control);
  }
  const bool has_matrices = gpu_.matrix_side > 0;
  CooperativeMatrixFeatures matrices;
  if (has_matrices) {
    extensions.push_back(kCooperativeMatrixExtension);
    matrices.next = std::exchange(optional_features, &matrices);
  }
  vk::PhysicalDeviceVulkan12Features features12{.pNext = optional_features,
                                                .shaderFloat16 = has_matrices,
                                                .bufferDeviceAddress = VK_TRUE,
                                                .vulkanMemoryModel = has_matrices};
  vk::PhysicalDeviceVulkan11Features features11{.pNext = &features12, .storageBuffer16BitAccess = VK_TRUE};
  const vk::PhysicalDeviceFeatures2 features{.pNext = &features11, .features = {.shaderInt64 = VK_TRUE}};
  const uint32_t family = compute_family(physical_).value();
  const float priority = 1;
  const vk::DeviceQueueCreateInfo queue{.queueFamilyIndex = family, .queueCount = 1, .pQueuePriorities = &priority};
  device_ = physical_.createDevice({.pNext = &features,
                                    .queueCreateInfoCount = 1,
                                    .pQueueCreateInfos = &queue,
                                    .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                    .ppEnabledExtensionNames = extensions.data()});
  queue_ = device_.getQueue(family, 0);
  pool_ = device_.createCommandPool(
      {.flags = vk::CommandPoolCreateFlagBits::eResetCommandBuffer, .queueFamilyIndex = family});
  fence_ = device_.createFence({});
  timestamp_bits_ = physical_.getQueueFamilyProperties()[family].timestampValidBits;
}

std::string Device::uuid() const {
  const auto bytes = properties_of<vk::PhysicalDeviceIDProperties>(physical_).deviceUUID;
  return fmt::format("{:02x}", fmt::join(bytes.begin(), bytes.end(), ""));
}

uint32_t Device::memory_type(uint32_t allowed, Place place) const {
  using Flag = vk::MemoryPropertyFlagBits;
  const auto memory = physical_.getMemoryProperties();
  const vk::MemoryPropertyFlags needed =
      place == Place::host ? Flag::eHostVisible | Flag::eHostCoherent : Flag::eDeviceLocal;
  // Reading uncached host memory is many times slower.
  for (const auto wanted : {place == Place::host ? needed | Flag::eHostCached : needed, needed}) {
    for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      if ((allowed >> type & 1) && (memory.memoryTypes[type].propertyFlags & wanted) == wanted) return type;
    }
  }
  throw DeviceError("the Vulkan device has no suitable type of memory");
}

double Device::seconds_between(uint64_t start, uint64_t stop) const {
  const uint64_t ticks = (stop - start) & (~uint64_t{0} >> (64 - timestamp_bits_));
  return static_cast<double>(ticks) * limits_.timestampPeriod * 1e-9;
}

vk::raii::CommandBuffer Device::make_commands() const {
  return std::move(device_.allocateCommandBuffers({.commandPool = *pool_, .commandBufferCount = 1})[0]);
}

void Device::run(const vk::raii::CommandBuffer& commands) {
  instance_.require_silence();
  queue_.submit(vk::SubmitInfo{.commandBufferCount = 1, .pCommandBuffers = &*commands}, *fence_);
  // Polling, as CUDA does by default: a sleeping wait would add the scheduler's latency to every eager time.
  const uint64_t patience = gpu_.loop_budget ? std::numeric_limits<uint64_t>::max() : 0;
  while (device_.waitForFences(*fence_, VK_TRUE, patience) == vk::Result::eTimeout) continue;
  device_.resetFences(*fence_);
  instance_.require_silence();
}

Buffer::Buffer(const Device& device, int64_t bytes, Place place) {
  using Usage = vk::BufferUsageFlagBits;
  const auto refuse = [&] {
    return Refusal(
        fmt::format("needs {} of {} memory", format_bytes(bytes), place == Place::host ? "mapped" : "device"));
  };
  try {
    buffer_ = device.handle().createBuffer(
        {.size = static_cast<vk::DeviceSize>(bytes),
         .usage = Usage::eStorageBuffer | Usage::eShaderDeviceAddress | Usage::eTransferSrc | Usage::eTransferDst});
    const vk::MemoryRequirements needs = buffer_.getMemoryRequirements();
    const vk::MemoryAllocateFlagsInfo addressable{.flags = vk::MemoryAllocateFlagBits::eDeviceAddress};
    memory_ = device.handle().allocateMemory({.pNext = &addressable,
                                              .allocationSize = needs.size,
                                              .memoryTypeIndex = device.memory_type(needs.memoryTypeBits, place)});
  } catch (const vk::OutOfDeviceMemoryError&) {
    throw refuse();
  } catch (const vk::OutOfHostMemoryError&) {
    throw refuse();
  }
  buffer_.bindMemory(*memory_, 0);
  address_ = device.handle().getBufferAddress({.buffer = *buffer_});
  if (place == Place::host) mapped_ = static_cast<std::byte*>(memory_.mapMemory(0, VK_WHOLE_SIZE));
}

void Buffer::fence(int64_t bytes, std::span<const ByteRange> mapped) {
  const auto address = reinterpret_cast<intptr_t>(mapped_);
  if (address_ != static_cast<vk::DeviceAddress>(address)) return;
  start_ = round_up(address, host_page_bytes()) - address;
  fence_.emplace(mapped_ + start_, bytes, mapped);
}

}  // namespace fusebench::vulkan
