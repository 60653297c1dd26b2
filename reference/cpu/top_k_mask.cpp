#include <algorithm>
#include <bit>
#include <functional>
#include <vector>

#include "core/kernels/mask_step.hpp"
#include "core/parallel.hpp"
#include "reference/cpu/kernels.hpp"
#include "reference/cpu/rows.hpp"

namespace fusebench::cpu {
namespace {

using Indices = Eigen::Array<int32_t, Eigen::Dynamic, 1>;

/// Orders scores as unsigned integers, with NaN lowest and −0 equal to +0.
uint64_t rank_of(float score) {
  if (std::isnan(score)) return 0;
  const auto bits = std::bit_cast<uint32_t>(score + 0.0F);
  return score < 0 ? ~bits : bits | 0x80000000U;
}

Indices largest(const Rows<float>::Row& score, int64_t k) {
  std::vector<uint64_t> keys(score.size());
  for (uint32_t index = 0; index < keys.size(); ++index) keys[index] = rank_of(score[index]) << 32 | ~index;
  std::ranges::nth_element(keys, keys.begin() + k, std::greater());
  return Indices::NullaryExpr(k, [&](Eigen::Index index) { return static_cast<int32_t>(~keys[index]); });
}

template <class Bits>
void mask_rows(const Step& step, std::byte* base, Bits minus_infinity) {
  const MaskSizes size(step);
  const Rows<Bits> mask(step, "mask", base);
  const Rows<Bits> out(step, "out", base);
  const Rows<float> score(step, "score", base);
  const Rows<int32_t> picks(step, "picks", base);
  const Rows<int32_t> blocks(step, "blocks", base);
  const Rows<int32_t> extra(step, "extra", base);
  const Dims& periods = step["mask"].shape;

  parallel_for(size.rows, size.n_kv, [&](int64_t row) {
    const int64_t seq = row / size.n_tokens / size.n_head % periods[0];
    const int64_t head = row / size.n_tokens % size.n_head % periods[1];
    const auto source = mask[(seq * periods[1] + head) * periods[2] + row % size.n_tokens % periods[2]];
    auto target = out[row];
    const auto keep = [&](int32_t cell) {
      if (cell >= 0 && cell < size.n_kv) target[cell] = source[cell];
    };
    target = minus_infinity;
    for (const int32_t pick : picks ? Indices(picks[row]) : largest(score[row], size.k)) {
      if (pick < 0 || pick >= size.choices || (score && !(score[row][pick] > -INFINITY))) continue;
      if (!blocks) keep(pick);
      for (int64_t j = 0; j < size.block; ++j) keep(blocks[pick][j]);
    }
    for (int64_t j = 0; j < size.n_extra; ++j) keep(extra[row][j]);
  });
}

void top_k_mask(const Step& step, std::byte* base) {
  if (step["out"].type == DType::f16) return mask_rows<uint16_t>(step, base, 0xfc00);
  mask_rows<uint32_t>(step, base, 0xff800000);
}

void top_k(const Step& step, std::byte* base) {
  const Rows<float> score(step, "score", base);
  const Rows<int32_t> picks(step, "picks", base);
  parallel_for(picks.count(), score.columns(), [&](int64_t row) { picks[row] = largest(score[row], picks.columns()); });
}

const Registration<Kernel> kKernels = {
    {"top_k_mask", top_k_mask}, {"top_k_mask_simple", top_k_mask}, {"top_k_select_mask", top_k_mask}, {"top_k", top_k}};

}  // namespace
}  // namespace fusebench::cpu
