#include "core/kernels/hc_comb.hpp"

#include "core/parallel.hpp"
#include "reference/cpu/kernels.hpp"
#include "reference/cpu/rows.hpp"

namespace fusebench::cpu {
namespace {

void hc_comb(const Step& step, std::byte* base) {
  const Rows<float> mixes(step, "mixes", base), scale(step, "scale", base), offsets(step, "base", base),
      out(step, "comb", base);
  const float eps = step.scalars.real("eps");
  const int64_t rounds = step.scalars.integer("n_iter");
  parallel_for(mixes.count(), kCombSize * rounds, [&](int64_t token) {
    Eigen::Array44f comb;  // a column for each source
    for (int source = 0; source < kCombStreams; ++source) {
      const int first = kFirstCombMix + source * kCombStreams;
      const Eigen::Array4f logits =
          mixes[token].segment(first, kCombStreams) * scale[0][kCombScale] + offsets[0].segment(first, kCombStreams);
      const Eigen::Array4f terms = (logits - logits.maxCoeff()).unaryExpr(&host_math::fast_exp);
      comb.col(source) = terms / terms.sum() + eps;
    }
    for (int64_t round = 0; round < rounds; ++round) {
      if (round > 0) comb.rowwise() /= (comb.colwise().sum() + eps).eval();
      comb.colwise() /= (comb.rowwise().sum() + eps).eval();
    }
    for (int source = 0; source < kCombStreams; ++source) out[token * kCombStreams + source] = comb.col(source);
  });
}

const Registration<Kernel> kKernels = {{"hc_comb", hc_comb}};

}  // namespace
}  // namespace fusebench::cpu
