#pragma once

#include <functional>
#include <map>

#include "core/backend.hpp"
#include "core/staged_call.hpp"

namespace fusebench::cpu {

/// Runs a step, in f32, on the memory at `base`.
using Kernel = std::function<void(const Step& step, std::byte* base)>;
using Kernels = std::map<std::string, Kernel, std::less<>>;
using Binders = std::map<std::string, Binder, std::less<>>;

/// Throws Refusal if there is none of that name.
const Kernel& bundled_kernel(std::string_view name);

DeviceInfo device();
std::unique_ptr<Backend> open(Kernels extra = {}, Binders binders = {});

}  // namespace fusebench::cpu
