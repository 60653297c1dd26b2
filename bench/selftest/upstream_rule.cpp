#include "bench/selftest/upstream_rule.hpp"

#include <algorithm>

#include "bench/check/answer_key.hpp"
#include "bench/check/memory_image.hpp"
#include "twins/twins.hpp"

namespace fusebench {
namespace {

/// Upstream does not poison outputs, so here they start as zeros.
Variant on_zeroed_outputs(const Variant& variant) {
  return {variant.name, [&variant](const Problem& problem, Chain& chain) {
            for (const auto& [name, view] : problem.layout().outputs)
              chain.map_into(view.reshaped({view.elements()}), "fill", {}, {{"value", 0.0}});
            variant.build(problem, chain);
          }};
}

}  // namespace

bool upstream_rule_catches(const Op& op, const Variant& variant, DeviceLink& link) {
  const UpstreamTest& test = registry<UpstreamTest>().at(op.name());
  return std::ranges::any_of(test.sizes, [&](const Params& size) {
    Case source(op, "upstream", size);
    source.tweak = [&test](const Params& params, Random random, Tensors& inputs) {
      for (auto& [name, tensor] : inputs) {
        if (tensor.type != DType::i32) fill_uniform(tensor, random.fork(name), -1, 1);
      }
      if (test.narrow) test.narrow(params, random, inputs);
    };
    AnswerKey key(Problem(source, 0));
    const Chain chain(key.problem(), on_zeroed_outputs(variant));
    const auto memory = link.backend().allocate(chain.memory_bytes(), Place::device);
    MemoryImage image(key.problem().layout(), chain.arena(), chain.scratch_views());
    image.set_inputs(key.problem().inputs());
    const auto recording = link.record({.steps = chain.steps()}, *memory);
    image.upload(link, *memory);
    recording->replay();
    const Verdict verdict = key.judge_outputs(image.read_outputs(link, *memory), {});
    return verdict.nmse > test.nmse_limit;
  });
}

}  // namespace fusebench
