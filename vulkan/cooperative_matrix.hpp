// What the shaders need of VK_KHR_cooperative_matrix, which headers before 1.3.255 do not declare.
#pragma once

#include "vulkan/device.hpp"

namespace fusebench::vulkan {

constexpr const char* kCooperativeMatrixExtension = "VK_KHR_cooperative_matrix";
constexpr uint32_t kCooperativeMatrixRelease = VK_MAKE_API_VERSION(0, 1, 3, 255);

/// VkPhysicalDeviceCooperativeMatrixFeaturesKHR, with the one feature on.
struct CooperativeMatrixFeatures {
  uint32_t type = 1000506000;
  void* next = nullptr;
  vk::Bool32 cooperative_matrix = VK_TRUE;
  vk::Bool32 robust_buffer_access = VK_FALSE;
};

/// The side of the largest square matrices that a subgroup multiplies in f16 and sums in f32, or 0. The device must
/// have the extension.
int64_t largest_matrix_side(const vk::raii::Instance& instance, const vk::raii::PhysicalDevice& physical);

}  // namespace fusebench::vulkan
