#include "core/parallel.hpp"
#include "reference/cpu/kernels.hpp"
#include "reference/cpu/rows.hpp"

namespace fusebench::cpu {
namespace {

void lightning_indexer(const Step& step, std::byte* base) {
  const Rows<float> q(step, "q", base), weights(step, "weights", base), score(step, "score", base);
  const Rows<Eigen::half> mask(step, "mask", base);
  const Rows<int32_t> cells(step, "cells", base);
  const int64_t tokens = step["q"].shape[1], heads = step["q"].shape[2];
  Eigen::MatrixXf queries(q.columns(), q.count());
  for (int64_t row = 0; row < q.count(); ++row) queries.col(row) = q[row];

  parallel_for(step["q"].shape[0] * score.columns(), tokens * heads * q.columns(), [&](int64_t task) {
    const int64_t seq = task / score.columns(), place = task % score.columns();
    const int64_t row = seq * step["keys"].shape[1] + (cells ? cells[0][place] : place);
    const Eigen::VectorXf key = step["keys"].type == DType::f16
                                    ? Eigen::VectorXf(Rows<Eigen::half>(step, "keys", base)[row].cast<float>())
                                    : Eigen::VectorXf(Rows<float>(step, "keys", base)[row]);
    for (int64_t token = seq * tokens; token < (seq + 1) * tokens; ++token) {
      const auto own_weights = weights[token];
      float sum = 0;
      for (int64_t head = 0; head < heads; ++head)
        sum += own_weights[head] * host_math::relu(queries.col(token * heads + head).dot(key));
      score[token][place] = sum + static_cast<float>(mask[token][place]);
    }
  });
}

const Registration<Kernel> kKernels = {{"lightning_indexer", lightning_indexer}};

}  // namespace
}  // namespace fusebench::cpu
