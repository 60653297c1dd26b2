#include "vulkan/cooperative_matrix.hpp"

#include <algorithm>
#include <vector>

namespace fusebench::vulkan {
namespace {

constexpr uint32_t kFloat16 = 0, kFloat32 = 1;
constexpr uint32_t kSubgroupScope = 3;

/// VkCooperativeMatrixPropertiesKHR.
struct MatrixShape {
  uint32_t type = 1000506001;
  void* next = nullptr;
  uint32_t m = 0, n = 0, k = 0;
  uint32_t a_type = 0, b_type = 0, c_type = 0, result_type = 0;
  vk::Bool32 saturates = VK_FALSE;
  uint32_t scope = 0;
};

}  // namespace

int64_t largest_matrix_side(const vk::raii::Instance& instance, const vk::raii::PhysicalDevice& physical) {
  using ListShapes = VkResult(VKAPI_PTR*)(VkPhysicalDevice, uint32_t*, MatrixShape*);
  const auto list =
      reinterpret_cast<ListShapes>(instance.getProcAddr("vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  uint32_t count = 0;
  if (list == nullptr || list(*physical, &count, nullptr) != VK_SUCCESS) return 0;
  std::vector<MatrixShape> shapes(count);
  if (list(*physical, &count, shapes.data()) != VK_SUCCESS) return 0;

  uint32_t side = 0;
  for (const MatrixShape& shape : shapes) {
    const bool has_types = shape.a_type == kFloat16 && shape.b_type == kFloat16 && shape.c_type == kFloat32 &&
                           shape.result_type == kFloat32;
    if (has_types && shape.scope == kSubgroupScope && shape.m == shape.n && shape.m == shape.k)
      side = std::max(side, shape.m);
  }
  return side;
}

}  // namespace fusebench::vulkan
