#pragma once

#include <stdexcept>

namespace fusebench {

/// Bad usage or a bad input file. The message names the cause and the fix.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A backend or device that this build or this machine lacks. The message says how to get it.
struct Unavailable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Work that a backend declines before running anything: an `unsupported` row.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A refusal that is no backend's fault: on these inputs the chain does not equal the op.
struct OutsideDomain : Refusal {
  using Refusal::Refusal;
};

/// A refusal that installing a compiler would lift.
struct MissingCompiler : Refusal {
  using Refusal::Refusal;
};

/// A kernel broke a rule of its interface, and the device is none the worse: a `fail` row.
struct Misconduct : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The device failed while running. The process cannot trust it again.
struct DeviceError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Ctrl-C, before there was anything to keep.
struct Interrupted : std::exception {};

/// Whatever was reading standard output has stopped, as `head` does.
struct ClosedPipe : std::exception {};

}  // namespace fusebench
