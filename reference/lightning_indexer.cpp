// A dot product's bound is in the 2-norms of its factors, so that a kernel may give a whole row one scale.
#include "core/parallel.hpp"
#include "reference/primitive.hpp"
#include "reference/whole_op.hpp"

namespace fusebench {
namespace {

using Eigen::ArrayXd;
using Eigen::MatrixXd;
using namespace rounding;

constexpr int64_t kKeysAtOnce = 64;

/// Rows of q or of keys, each as a column.
struct Vectors {
  MatrixXd values;
  ArrayXd norms, errors;

  template <class RowAt>
  Vectors(const WholeOpCall& call, const char* name, int64_t count, const RowAt& row_at)
      : values(call.inputs.at(name).shape.back(), count), norms(count), errors(count) {
    const HostTensor& tensor = call.inputs.at(name);
    const ShortType type(call.numerics.precision);
    const auto size = static_cast<double>(values.rows());
    for (int64_t index = 0; index < count; ++index) {
      const int64_t row = row_at(index);
      for (int64_t i = 0; i < values.rows(); ++i) values(i, index) = tensor.value(row * values.rows() + i);
      norms[index] = values.col(index).cwiseAbs().maxCoeff() > type.largest ? HUGE_VAL : values.col(index).norm();
      errors[index] = call.error_row(name, row).matrix().norm() + size * (kFlush + type.underflow);
    }
  }
};

/// One token's scores for some keys, before the mask.
void sum_heads(const WholeOpCall& call, int64_t token, const Vectors& queries, const Vectors& keys, ArrayXd& sum,
               ArrayXd& error) {
  const ShortType type(call.numerics.precision);
  const auto size = static_cast<double>(keys.values.rows());
  const int64_t heads = queries.values.cols();
  const MatrixXd dots = keys.values.transpose() * queries.values;
  const MatrixXd squares =
      type ? MatrixXd(keys.values.cwiseAbs2().transpose() * queries.values.cwiseAbs2()) : MatrixXd();
  sum = error = ArrayXd::Zero(dots.rows());
  for (int64_t head = 0; head < heads; ++head) {
    const auto dot = dots.col(head).array();
    const ArrayXd reach = keys.norms * queries.norms[head];
    ArrayXd dot_bound = dot_error(size) * reach + keys.errors * queries.norms[head] +
                        (keys.norms + keys.errors) * queries.errors[head] + size * kFlush;
    // Both factors' conversions mostly cancel, but for truncation's bias; and the dot may be converted too.
    if (type)
      dot_bound += kDeviations * type.unit * (squares.col(head).array() * 2 / 3).sqrt() + 3 * type.ulp() * dot.abs();
    const double weight = call.inputs.at("weights").value(token * heads + head);
    const double weight_error = call.error("weights", token * heads + head) + (type ? type.error(weight) : 0) +
                                static_cast<double>(heads + 2) * kU * std::abs(weight) + kFlush;
    const ArrayXd most = (dot + dot_bound).max(0);
    sum += weight * dot.max(0);
    error += (reach < std::numeric_limits<float>::max() / (1 + std::abs(weight)))
                 .select(std::abs(weight) * dot_bound.min(most) + weight_error * most + 2 * kFlush, HUGE_VAL);
  }
}

Expectations reference_lightning_indexer(const WholeOpCall& call) {
  const HostTensor& mask = call.inputs.at("mask");
  const HostTensor* cells = call.inputs.contains("cells") ? &call.inputs.at("cells") : nullptr;
  const int64_t seqs = mask.shape[0], tokens = mask.shape[1], scores = mask.shape[2];
  const int64_t heads = call.inputs.at("q").shape[2], rows = call.inputs.at("keys").shape[1];
  const ShortType type(call.numerics.precision);
  std::vector<Vectors> queries;
  queries.reserve(seqs * tokens);
  for (int64_t token = 0; token < seqs * tokens; ++token)
    queries.emplace_back(call, "q", heads, [&](int64_t head) { return token * heads + head; });

  Expected score(mask.shape, {"sequence", "token", "key"});
  const int64_t stretches = ceil_div(scores, kKeysAtOnce);
  parallel_for(seqs * stretches, kKeysAtOnce * tokens * heads * 16, [&](int64_t task) {
    const int64_t seq = task / stretches, first = task % stretches * kKeysAtOnce;
    const Vectors keys(call, "keys", std::min(kKeysAtOnce, scores - first), [&](int64_t key) {
      return seq * rows + (cells ? cells->as<int32_t>()[first + key] : first + key);
    });
    ArrayXd sum, error;
    for (int64_t token = seq * tokens; token < (seq + 1) * tokens; ++token) {
      sum_heads(call, token, queries[token], keys, sum, error);
      for (int64_t key = 0, index = token * scores + first; key < sum.size(); ++key, ++index) {
        const double level = mask.value(index), value = sum[key] + level;
        const double last = static_cast<double>(heads + 1) * kU * std::abs(level) +
                            (type ? type.error(sum[key]) + type.error(value) : 0);
        set_element(score, index,
                    std::isinf(level) && std::isfinite(error[key])
                        ? Bounded{level, 0}
                        : settled({value, error[key] + call.error("mask", index) + last}));
      }
    }
  });
  return {{"score", std::move(score)}};
}

const Registration<WholeOpRule> kRules = {{"lightning_indexer", reference_lightning_indexer}};

}  // namespace
}  // namespace fusebench
