// The angles of `rope`, as ggml defines them.
#pragma once

#include <array>

#include "core/step.hpp"

namespace fusebench {

struct RopeAngles {
  int64_t pairs;
  bool pairs_are_adjacent;  // (2j, 2j + 1), or else (j, j + pairs)
  bool has_sections;        // each pair follows one of four position axes
  bool interleaves;         // the sections take pairs in turn, not in runs
  std::array<int64_t, 4> sections;
  double log2_step;                // of the frequency, from one pair to the next
  double freq_scale, ext_factor;   // YaRN's
  double ramp_start, ramp_length;  // in pairs
  double magnitude;

  explicit RopeAngles(const Params& scalars);

  int position_axis(int64_t pair) const;
  /// The angle for each unit of position, before any factor of the pair's own.
  double frequency(int64_t pair) const;
};

}  // namespace fusebench
