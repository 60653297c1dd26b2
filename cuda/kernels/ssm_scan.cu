// Chooses the kernel for a scan.
#include "cuda/kernels/kernels.hpp"

namespace fusebench::cuda {

void plan_ssm_scan(const Step& step, Plan& plan) { plan_ssm_scan_simple(step, plan); }

}  // namespace fusebench::cuda
