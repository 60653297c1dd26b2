#include "bench/check/checker.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/check/memory_image.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

/// Half the gap between f16's subnormals.
constexpr double kHalfUnderflow = 0x1p-25;

std::optional<std::string> first_difference(const Tensors& first, const Tensors& later, int run) {
  for (const auto& [name, tensor] : first) {
    const HostTensor& other = later.at(name);
    const auto differing = std::ranges::mismatch(tensor.bytes, other.bytes).in1;
    if (differing == tensor.bytes.end()) continue;
    const int64_t index = (differing - tensor.bytes.begin()) / size_of(tensor.type);
    return fmt::format("runs differ: {}{} was {:.9g} in run 1 and {:.9g} in run {}", name,
                       format_dims(coordinates_of(index, tensor.shape)), tensor.value(index), other.value(index), run);
  }
  return std::nullopt;
}

}  // namespace

const Expectations& Checker::expectations() {
  if (!expectations_) expectations_ = reference(problem_.source().op().name(), problem_.params(), problem_.inputs());
  return *expectations_;
}

Verdict Checker::judge_given_answers() {
  Verdict verdict;
  if (!problem_.source().given) return verdict;
  for (const auto& [name, answer] : problem_.source().given->expected) {
    const Tolerance tolerance{.storage_roundoff = answer.roundoff,
                              .storage_floor = answer.values.type == DType::f16 ? kHalfUnderflow : 0};
    verdict.merge(judge("expected." + name, answer.values, expectations().at(name), tolerance));
  }
  if (verdict.failure) verdict.failure = "the file disagrees with the reference: " + *verdict.failure;
  return verdict;
}

Verdict Checker::judge_outputs(const Tensors& outputs, Precision precision, bool any_ties) {
  Verdict verdict;
  for (const Operand& output : problem_.layout().outputs) {
    verdict.merge(judge(output.name, outputs.at(output.name), expectations().at(output.name), {precision}));
  }
  if (verdict.failure && any_ties && problem_.source().op().name() == "top_k_select_mask") {
    const HostTensor& out = outputs.at("out");
    return judge("out", out, reference_with_ties_like(out, problem_.params(), problem_.inputs()).at("out"));
  }
  return verdict;
}

Verdict Checker::check(DeviceLink& link, const Chain& chain, Precision precision, int repeats,
                       const std::function<void()>& before_each_run) {
  const std::unique_ptr<Memory> memory = link.backend().allocate(chain.memory_bytes(), Place::device);
  MemoryImage image(problem_, chain.scratch_views(), chain.memory_bytes());
  const auto recording =
      link.record({.steps = chain.steps(), .mode = Mode::eager, .pdl = link.device().has_pdl}, *memory);

  Verdict verdict;
  Tensors first;
  for (int run = 1; run <= repeats && !verdict.failure; ++run) {
    if (before_each_run) before_each_run();
    image.upload(link, *memory);
    recording->replay();
    Tensors outputs = image.read_outputs(link, *memory);
    if (run == 1) {
      verdict = judge_outputs(outputs, precision, link.backend().has_own_tie_rule());
      first = std::move(outputs);
    } else {
      verdict.failure = first_difference(first, outputs, run);
    }
    if (const auto stray = image.find_stray_write(link, *memory))
      verdict.failure = verdict.failure ? *verdict.failure + "; and " + *stray : *stray;
  }
  verdict.launches = recording->launches();
  return verdict;
}

int64_t host_bytes_needed(const Problem& problem, const std::vector<View>& scratch) {
  // Two images, and the device's own copy where the device is the host.
  int64_t bytes = 3 * touched_bytes(problem.layout(), scratch);
  for (const Operand& input : problem.layout().inputs) bytes += input.view.bytes();
  // The reference's double and bound (or its bits), and two runs' results.
  for (const Operand& output : problem.layout().outputs)
    bytes += (output.view.type == DType::f32 ? 5 : 3) * output.view.bytes();
  return bytes;
}

}  // namespace fusebench
