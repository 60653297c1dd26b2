// A function that a Python file marks with @fusebench.kernel.
#pragma once

#include <string>
#include <vector>

#include "adapters/backend_options.hpp"
#include "cases/op.hpp"

namespace fusebench::python {

struct Kernel {
  const Op* op;
  Variant variant;
  Binder bind;

  /// Makes it known to its backend.
  void add_to(BackendOptions& backends) const;
};

/// Imports the files in a process of their own. Throws UsageError, with the file and the cause.
std::vector<Kernel> load_kernels(const std::vector<std::string>& paths, double timeout_seconds);

}  // namespace fusebench::python
