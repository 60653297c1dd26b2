#include "reference/reference.hpp"

#include "cases/op.hpp"
#include "reference/evaluator.hpp"
#include "reference/whole_op.hpp"

namespace fusebench {

Expectations reference(const Op& op, const Params& params, const Tensors& inputs, Numerics numerics,
                       const Tensors* seen) {
  if (const std::shared_ptr<const Graph> graph = op.graph(params)) return evaluate(*graph, inputs, numerics, seen);
  return registry<WholeOpRule>().at(op.name())(
      {.scalars = params, .inputs = inputs, .numerics = numerics, .seen = seen});
}

}  // namespace fusebench
