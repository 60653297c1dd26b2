#pragma once

#include "bench/check/checker.hpp"

namespace fusebench {

/// One variant's runs on one device, as docs/checking.md lists them. Throws Misconduct.
Verdict run_trial(Checker& checker, DeviceLink& link, const Variant& variant, const Chain& chain,
                  const CheckOptions& options);

}  // namespace fusebench
