#pragma once

#include <functional>
#include <optional>
#include <string>

namespace fusebench::cuda {

/// Describes the first kernel, copy or fill that the GPU runs during `work`, which must wait for the device.
/// Also empty where CUPTI is missing, or a profiler already has it.
std::optional<std::string> first_activity_during(const std::function<void()>& work);

}  // namespace fusebench::cuda
