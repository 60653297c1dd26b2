#pragma once

#include <functional>

#include "cases/case.hpp"

namespace fusebench {

/// Makes each of a failing case's sizes in turn as small as it can while `fails` holds, within a few seconds.
/// Returns the sizes that it changed.
Params shrink(const Case& failing, const std::function<bool(const Case&)>& fails);

}  // namespace fusebench
