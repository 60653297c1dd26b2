#include "core/kernels/scan_step.hpp"
#include "core/parallel.hpp"
#include "reference/cpu/kernels.hpp"
#include "reference/cpu/rows.hpp"

namespace fusebench::cpu {
namespace {

using Eigen::ArrayXf;

float softplus(float v) { return v > 20 ? v : std::log1p(std::exp(v)); }

/// One token for one channel; returns its y. This is what `host_fallback` spends its time in, so it is compiled for
/// each vector width and chosen at start-up, where Eigen would keep to the baseline's 16 bytes.
#if defined(__x86_64__) && !defined(__clang__)
__attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#endif
float advance(float* state, const float* decay, const float* b, const float* c, float entering, int64_t states) {
  float y = 0;
#pragma omp simd reduction(+ : y)
  for (int64_t n = 0; n < states; ++n) {
    state[n] = state[n] * decay[n] + b[n] * entering;
    y += state[n] * c[n];
  }
  return y;
}

void load_row(const Rows<float>::Row& from, float* to) {
  if (from.innerStride() == 1) {
    std::copy_n(from.data(), from.size(), to);
  } else {
    ArrayXf::Map(to, from.size()) = from;
  }
}

void store_row(const float* from, Rows<float>::Row to) {
  if (to.innerStride() == 1) {
    std::copy_n(from, to.size(), to.data());
  } else {
    to = ArrayXf::Map(from, to.size());
  }
}

void ssm_scan(const Step& step, std::byte* base) {
  const ScanSizes size(step);
  const auto rows = [&](const char* name) { return Rows<float>(step, name, base); };
  const auto state = rows("state"), x = rows("x"), dt = rows("dt"), a = rows("A"), b = rows("B"), c = rows("C");
  const auto dt_bias = rows("dt_bias"), d = rows("D"), z = rows("z"), y = rows("y"), state_out = rows("state_out");
  const Rows<int32_t> ids(step, "ids", base);

  parallel_for(size.n_seqs * size.n_head, size.n_tokens * size.head_dim * size.d_state, [&](int64_t task) {
    const int64_t seq = task / size.n_head;
    const int64_t head = task % size.n_head;
    const int64_t start = (ids ? ids[0][seq] : seq) * size.n_head + head;
    Eigen::ArrayXXf held(size.d_state, size.head_dim);
    for (int64_t p = 0; p < size.head_dim; ++p) load_row(state[start * size.head_dim + p], &held(0, p));

    ArrayXf decay(size.d_state), b_row(size.d_state), c_row(size.d_state);
    for (int64_t token = 0; token < size.n_tokens; ++token) {
      const int64_t position = seq * size.n_tokens + token;
      const float delta = softplus(dt[position][head] + (dt_bias ? dt_bias[0][head] : 0));
      if (size.mamba1) {
        decay = a[head].unaryExpr([delta](float rate) { return std::exp(delta * rate); });
      } else {
        decay = std::exp(delta * a[head][0]);
      }
      load_row(b[position * size.n_group + head / size.heads_per_group()], b_row.data());
      load_row(c[position * size.n_group + head / size.heads_per_group()], c_row.data());

      const int64_t row = position * size.n_head + head;
      const auto x_row = x[row];
      auto y_row = y[row];
      for (int64_t p = 0; p < size.head_dim; ++p) {
        y_row[p] = advance(&held(0, p), decay.data(), b_row.data(), c_row.data(), x_row[p] * delta, size.d_state);
      }
      if (z) y_row = z[row].unaryExpr(&silu) * (y_row + d[0][head] * x_row);

      const int64_t age = size.n_tokens - 1 - token;
      for (int64_t p = 0; age < size.snapshots && p < size.head_dim; ++p) {
        store_row(&held(0, p), state_out[(age * size.n_seqs * size.n_head + task) * size.head_dim + p]);
      }
    }
  });
}

const Registration<Kernel> kKernels = {
    {"ssm_scan", ssm_scan}, {"ssm_scan_simple", ssm_scan}, {"ssm_scan_gate", ssm_scan}};

}  // namespace
}  // namespace fusebench::cpu
