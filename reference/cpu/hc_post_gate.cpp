#include "core/parallel.hpp"
#include "reference/cpu/kernels.hpp"
#include "reference/cpu/rows.hpp"

namespace fusebench::cpu {
namespace {

/// The squares are summed in double: a CPU has too few lanes to keep an f32 sum short.
float inverse_rms(const Rows<float>::Row& row, float eps) {
  return 1 / std::sqrt(static_cast<float>(row.cast<double>().square().mean()) + eps);
}

void hc_post(const Step& step, std::byte* base) {
  const Rows<float> x(step, "x", base);
  const Rows<float> residual(step, "residual", base);
  const Rows<float> gate(step, "gate", base);
  const Rows<float> comb(step, "comb", base);
  const Rows<float> gamma(step, "gamma", base);
  const Rows<float> out(step, "out", base);
  const Rows<float> normed(step, "normed", base);
  const int64_t streams = gate.columns();
  const bool gated = step.scalars.has("scale_in");
  const float scale_in = step.scalars.real("scale_in", 1);
  const float scale_out = step.scalars.real("scale_out", 1);
  const float eps = step.scalars.real("eps", 0);

  parallel_for(out.count(), out.columns(), [&](int64_t row) {
    const int64_t token = row / streams;
    const int64_t stream = row % streams;
    const float weight = gated ? scale_out * sigmoid(scale_in * gate[token][stream]) : gate[token][stream];
    out[row] = x[token] * weight;
    if (!comb) out[row] += residual[row];
    for (int64_t source = token * streams; comb && source < (token + 1) * streams; ++source) {
      out[row] += comb[source][stream] * residual[source];
    }
    if (normed) normed[row] = out[row] * inverse_rms(out[row], eps) * gamma[stream];
  });
}

void rms_norm(const Step& step, std::byte* base) {
  const Rows<float> src(step, "src", base);
  const Rows<float> weight(step, "weight", base);
  const Rows<float> dst(step, "dst", base);
  const float eps = step.scalars.real("eps");
  parallel_for(dst.count(), dst.columns(), [&](int64_t row) {
    dst[row] = src[row] * inverse_rms(src[row], eps);
    if (weight) dst[row] *= weight[row % weight.count()];
  });
}

const Registration<Kernel> kKernels = {{"hc_post", hc_post},
                                       {"hc_post_gate", hc_post},
                                       {"hc_post_gate_simple", hc_post},
                                       {"hc_post_gate_norm", hc_post},
                                       {"rms_norm", rms_norm}};

}  // namespace
}  // namespace fusebench::cpu
