#pragma once

#include "core/step.hpp"

namespace fusebench::cpu {

/// Runs a step's generated kernel term by term. That shows what the lowering computes, not how fast a CPU could be.
void interpret(const Step& step, std::byte* base);

}  // namespace fusebench::cpu
