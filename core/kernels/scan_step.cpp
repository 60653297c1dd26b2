#include "core/kernels/scan_step.hpp"

namespace fusebench {

ScanSizes::ScanSizes(const Step& step)
    : n_seqs(step["x"].shape[0]),
      n_tokens(step["x"].shape[1]),
      n_head(step["x"].shape[2]),
      head_dim(step["x"].shape[3]),
      n_group(step["B"].shape[2]),
      d_state(step["B"].shape[3]),
      snapshots(step["state_out"].shape[0]),
      mamba1(step["A"].columns() > 1) {}

}  // namespace fusebench
