#include "core/parallel.hpp"
#include "reference/cpu/kernels.hpp"
#include "reference/cpu/rows.hpp"

namespace fusebench::cpu {
namespace {

/// One place in the last axis, for every channel.
Rows<float>::Row tap_of(const View& view, int64_t tap, std::byte* base) {
  return {reinterpret_cast<float*>(base + view.select(1, tap).offset), view.shape[0],
          Eigen::InnerStride<>(view.stride[0])};
}

void ssm_conv_silu(const Step& step, std::byte* base) {
  const Rows<float> x(step, "x", base), bias(step, "bias", base), y(step, "y", base);
  const Rows<int32_t> ids(step, "ids", base);
  const int64_t tokens = step["x"].shape[1], taps = step["weight"].columns();
  parallel_for(x.count(), x.columns() * taps, [&](int64_t row) {
    const int64_t seq = row / tokens, token = row % tokens, age = tokens - 1 - token;
    Eigen::ArrayXf sum = Eigen::ArrayXf::Zero(x.columns());
    if (bias) sum = bias[0];
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t back = taps - 1 - tap;
      const auto values =
          back <= token ? x[row - back] : tap_of(step["state"].select(0, ids[0][seq]), token + tap, base);
      sum += values * tap_of(step["weight"], tap, base);
      if (tap > 0 && age < step["state_out"].shape[0])
        tap_of(step["state_out"].select(0, age).select(0, seq), tap - 1, base) = values;
    }
    y[row] = sum.unaryExpr(&silu);
  });
}

const Registration<Kernel> kKernels = {{"ssm_conv_silu", ssm_conv_silu}};

}  // namespace
}  // namespace fusebench::cpu
