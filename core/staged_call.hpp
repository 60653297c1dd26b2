#pragma once

#include <cstddef>
#include <functional>

#include "core/step.hpp"

namespace fusebench {

/// An outside kernel's call, of which only `run` is timed. Each stage takes the CUDA stream, or null on the CPU.
struct StagedCall {
  using Stage = std::function<void(void* stream)>;

  Stage prepare;  // once a replay, before the clock starts
  Stage run;
  Stage finish;  // once a replay, after it stops
};

/// `base` is the address of offset 0, on the device of that index.
using Binder = std::function<StagedCall(const Step& step, std::byte* base, int device)>;

}  // namespace fusebench
