#pragma once

// Leaves out the parts of Vulkan-Hpp that only lengthen the build, and allows designated initialisers.
#define VULKAN_HPP_NO_CONSTRUCTORS
#define VULKAN_HPP_NO_SETTERS
#define VULKAN_HPP_NO_SMART_HANDLE
#define VULKAN_HPP_NO_SPACESHIP_OPERATOR
#include <vulkan/vulkan_raii.hpp>

#include "core/host_memory.hpp"
#include "vulkan/backend.hpp"

namespace fusebench::vulkan {

/// The loader, opened at run time so that the binary starts without one.
class Instance {
 public:
  explicit Instance(bool validate);
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;

  const vk::raii::Instance& handle() const { return instance_; }
  /// Throws DeviceError if the validation layer has said anything.
  void require_silence();
  /// Whether an extension of this Vulkan release may be used. An older validation layer would call it an error.
  bool allows(uint32_t release) const { return layer_release_.value_or(release) >= release; }

 private:
  std::string complaints_;
  std::optional<uint32_t> layer_release_;
  vk::raii::Context context_;
  vk::raii::Instance instance_ = nullptr;
  vk::raii::DebugUtilsMessengerEXT messenger_ = nullptr;
};

/// A logical device with one compute queue.
class Device {
 public:
  Device(int index, bool validate);

  const vk::raii::Device& handle() const { return device_; }
  const Gpu& gpu() const { return gpu_; }
  uint32_t max_groups() const { return limits_.maxComputeWorkGroupCount[0]; }
  /// Whether a pipeline can, and so must, demand gpu().subgroup_size.
  bool pins_subgroup_size() const { return pins_subgroup_size_; }
  /// Whether a pipeline can demand that no subgroup has idle lanes.
  bool fills_subgroups() const { return fills_subgroups_; }
  /// Of floats, in bits, for which a shader can ask that infinities, NaN and −0 be honoured.
  const std::vector<uint32_t>& strict_float_widths() const { return strict_float_widths_; }

  std::string uuid() const;
  uint32_t memory_type(uint32_t allowed, Place place) const;
  double seconds_between(uint64_t start, uint64_t stop) const;

  vk::raii::CommandBuffer make_commands() const;
  /// Submits, and waits.
  void run(const vk::raii::CommandBuffer& commands);

 private:
  Instance instance_;
  vk::raii::PhysicalDevice physical_;
  vk::PhysicalDeviceLimits limits_;
  Gpu gpu_;
  bool pins_subgroup_size_ = false;
  bool fills_subgroups_ = false;
  std::vector<uint32_t> strict_float_widths_;
  uint32_t timestamp_bits_ = 0;
  vk::raii::Device device_ = nullptr;
  vk::raii::Queue queue_ = nullptr;
  vk::raii::CommandPool pool_ = nullptr;
  vk::raii::Fence fence_ = nullptr;
};

class Buffer final : public Memory {
 public:
  Buffer(const Device& device, int64_t bytes, Place place);

  std::byte* mapped() override { return mapped_; }
  vk::Buffer handle() const { return *buffer_; }
  /// Where offset 0 lies in the handle's buffer, and its address.
  int64_t start() const { return start_; }
  vk::DeviceAddress address() const { return address_ + start_; }

  /// A software driver's addresses are this process's own, so its pages can be protected. It needs a page to spare.
  void fence(int64_t bytes, std::span<const ByteRange> mapped);

 private:
  vk::raii::DeviceMemory memory_ = nullptr;
  vk::raii::Buffer buffer_ = nullptr;
  vk::DeviceAddress address_ = 0;
  std::byte* mapped_ = nullptr;
  int64_t start_ = 0;
  std::optional<PageFence> fence_;
};

}  // namespace fusebench::vulkan
