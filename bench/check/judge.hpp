#pragma once

#include <optional>
#include <string>

#include "core/backend.hpp"
#include "reference/reference.hpp"

namespace fusebench {

struct Verdict {
  std::optional<std::string> failure;    // the first that was found
  double max_error_ratio = 0;            // 1 is the bound; infinite for a stray NaN or a wrong bit of an exact output
  double nmse = 0;                       // of the worst output
  std::optional<int64_t> launches = {};  // of the run that was judged

  void merge(const Verdict& other);
};

struct Tolerance {
  Precision precision = Precision::f32;
  double storage_roundoff = 0;  // allowed on top, for values that were rounded to be stored
};

/// Holds every element of an output to its own bound. `got` may have more leading rows than are expected.
Verdict judge(const std::string& name, const HostTensor& got, const Expected& expected, Tolerance tolerance = {});

}  // namespace fusebench
