#include "core/kernels/delta_net.hpp"
#include "core/parallel.hpp"
#include "reference/cpu/kernels.hpp"
#include "reference/cpu/rows.hpp"

namespace fusebench::cpu {
namespace {

using Eigen::ArrayXf;

void delta_net(const Step& given, std::byte* base) {
  const Step step = with_gate_names(given);
  const DeltaNetSizes size(step);
  const auto rows = [&](const char* name) { return Rows<float>(step, name, base); };
  const auto q = rows("q"), k = rows("k"), v = rows("v"), g = rows("g"), beta = rows("beta"), state = rows("state");
  const auto dt_bias = rows("dt_bias"), a = rows("A"), out = rows("out"), state_out = rows("state_out");
  const Rows<int32_t> ids(step, "ids", base);
  const float eps = step.scalars.real("eps", 0), scale = 1 / std::sqrt(static_cast<float>(size.head_dim));

  parallel_for(size.n_seqs * size.n_head, size.n_tokens * size.head_dim * size.head_dim, [&](int64_t task) {
    const int64_t seq = task / size.n_head, head = task % size.n_head;
    const int64_t start = (ids ? ids[0][seq] : seq) * size.n_head + head;
    Eigen::ArrayXXf held(size.head_dim, size.head_dim);
    for (int64_t j = 0; j < size.head_dim; ++j) held.col(j) = state[start * size.head_dim + j];

    for (int64_t token = 0; token < size.n_tokens; ++token) {
      const int64_t position = seq * size.n_tokens + token, row = position * size.n_head + head;
      const int64_t key_row = position * size.n_key_head + head / size.head_run % size.n_key_head;
      ArrayXf query = q[key_row], key = k[key_row], exponent = g[row];
      float strength = beta[position][head];
      if (size.is_block) {
        query /= std::sqrt(query.square().sum() + eps), key /= std::sqrt(key.square().sum() + eps);
        exponent[0] = a[0][head] * host_math::soft_plus(exponent[0] + dt_bias[0][head]);
        strength = sigmoid(strength);
      }
      const ArrayXf decay =
          ArrayXf(exponent.unaryExpr(&host_math::fast_exp)).replicate(size.head_dim / exponent.size(), 1);
      const auto value = v[row];
      auto result = out[row];
      const int64_t age = size.n_tokens - 1 - token;
      for (int64_t j = 0; j < size.head_dim; ++j) {
        held.col(j) *= decay;
        held.col(j) += strength * (value[j] - (held.col(j) * key).sum()) * key;
        result[j] = (held.col(j) * query).sum() * scale;
        if (age < size.snapshots) state_out[(age * size.n_seqs * size.n_head + task) * size.head_dim + j] = held.col(j);
      }
    }
  });
}

const Registration<Kernel> kKernels = {
    {"gated_delta_net", delta_net}, {"gated_delta_net_simple", delta_net}, {"delta_net_block", delta_net}};

}  // namespace
}  // namespace fusebench::cpu
