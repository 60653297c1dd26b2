#include "cases/problem.hpp"

namespace fusebench {

Problem::Problem(Case source, uint64_t seed)
    : source_(std::move(source)), seed_(seed), layout_(lay_out(source_.op().signature(params()), params())) {}

const Tensors& Problem::inputs() const {
  if (source_.given) return source_.given->inputs;
  Tensors& inputs = *generated_;
  if (!inputs.empty()) return inputs;
  for (const auto& [name, view] : layout_.inputs) inputs[name] = HostTensor(view.type, view.shape);
  const Random random = Random(seed_).fork(source_.name());
  source_.op().generate(params(), random, inputs);
  if (source_.tweak) source_.tweak(params(), random.fork("tweak"), inputs);
  return inputs;
}

Problem Problem::with_other_values() const {
  Case generated = source_;
  generated.given = nullptr;
  return {std::move(generated), ~seed_};
}

Problem Problem::fenced(int64_t page_bytes) const {
  Problem result = *this;
  result.layout_ = lay_out(source_.op().signature(params()), params(), page_bytes);
  return result;
}

Step Problem::call(std::string kernel, const std::vector<std::string>& scalars) const {
  Step step{std::move(kernel), layout_.inputs, layout_.outputs};
  for (const std::string& name : scalars) step.scalars.set(name, params().at(name));
  return step;
}

}  // namespace fusebench
