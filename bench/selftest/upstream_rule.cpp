#include "bench/selftest/upstream_rule.hpp"

#include <algorithm>

#include "bench/check/answer_key.hpp"
#include "bench/check/memory_image.hpp"

namespace fusebench {
namespace {

constexpr double kNmseLimit = 1e-7;
constexpr double kScanNmseLimit = 2e-7;

void upstream_ranges(const Params& params, Random random, Tensors& inputs) {
  for (auto& [name, tensor] : inputs) {
    if (tensor.type != DType::i32) fill_uniform(tensor, random.fork(name), -1, 1);
  }
  if (inputs.contains("A")) fill_uniform(inputs["A"], random, -1, -0.5);
  if (inputs.contains("comb")) fill_uniform(inputs["comb"], random, 0, 1);
  if (inputs.contains("gate")) fill_uniform(inputs["gate"], random, 0, 0.5 / params.real("scale_in"));
}

/// The gate's and the scan's are upstream's own, with fewer heads. The masks' are like its other tests'.
std::vector<Params> upstream_sizes(const Op& op) {
  if (op.name().starts_with("hc_post_gate")) {
    return {{{"n_embd", 31}, {"n_tokens", 17}, {"comb", 1}},
            {{"n_embd", 128}, {"n_tokens", 257}},
            {{"n_embd", 4096}, {"n_tokens", 21}}};
  }
  if (op.name().starts_with("ssm_scan")) {
    return {{{"d_state", 128}, {"n_group", 2}, {"n_tokens", 32}, {"n_seqs", 4}},
            {{"d_state", 128}, {"n_head", 1}, {"n_tokens", 512}},
            {{"d_state", 128}, {"n_group", 2}, {"n_tokens", 8}, {"n_seqs", 2}, {"snapshots", 3}}};
  }
  return {{{"n_kv", 1024}, {"n_tokens", 7}, {"k", 64}},
          {{"n_kv", 1024}, {"n_tokens", 7}, {"n_head", 2}, {"k", 16}, {"block", 4}, {"n_extra", 3}, {"score", 1}}};
}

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
  return std::ranges::any_of(upstream_sizes(op), [&](const Params& size) {
    Case source(op, "upstream", size);
    source.tweak = upstream_ranges;
    AnswerKey key(Problem(source, 0));
    const Chain chain(key.problem(), on_zeroed_outputs(variant));
    const auto memory = link.backend().allocate(chain.memory_bytes(), Place::device);
    MemoryImage image(key.problem().layout(), chain.arena(), chain.scratch_views());
    image.set_inputs(key.problem().inputs());
    const auto recording = link.record({.steps = chain.steps()}, *memory);
    image.upload(link, *memory);
    recording->replay();
    const Verdict verdict = key.judge_outputs(image.read_outputs(link, *memory), {});
    return verdict.nmse > (op.name().starts_with("ssm_scan") ? kScanNmseLimit : kNmseLimit);
  });
}

}  // namespace fusebench
