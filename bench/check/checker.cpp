#include "bench/check/checker.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/check/memory_image.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

/// Small cases show a missing wait as well as large ones do.
constexpr int64_t kMostLateBytes = 16 * kMiB;

View all_memory(const Chain& chain) { return View::dense(DType::f32, {chain.memory_bytes() / 4}); }

/// Until the second inversion ends, which takes a while, all of the chain's memory holds the wrong bits.
std::vector<Step> behind_slow_kernels(const Chain& chain) {
  const Step invert{"slow_invert", {}, {{"dst", all_memory(chain)}}};
  std::vector<Step> steps = {invert, invert};
  steps.insert(steps.end(), chain.steps().begin(), chain.steps().end());
  return steps;
}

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
    verdict.merge(judge_output(name, "expected." + name, answer.values, {.storage_roundoff = answer.roundoff}, true));
  }
  if (verdict.failure) verdict.failure = "the file disagrees with the reference: " + *verdict.failure;
  return verdict;
}

Verdict Checker::judge_outputs(const Tensors& outputs, Precision precision, bool any_ties) {
  Verdict verdict;
  for (const Operand& output : problem_.layout().outputs) {
    verdict.merge(judge_output(output.name, output.name, outputs.at(output.name), {precision}, any_ties));
  }
  return verdict;
}

Verdict Checker::judge_output(const std::string& output, const std::string& label, const HostTensor& got,
                              Tolerance tolerance, bool any_ties) {
  Verdict verdict = judge(label, got, expectations().at(output), tolerance);
  if (!verdict.failure || !any_ties || problem_.source().op().name() != "top_k_select_mask") return verdict;
  return judge(label, got, reference_with_ties_like(got, problem_.params(), problem_.inputs()).at(output), tolerance);
}

Verdict Checker::check(DeviceLink& link, const Chain& chain, const CheckOptions& options) {
  const std::unique_ptr<Memory> memory = link.backend().allocate(chain.memory_bytes(), Place::device);
  MemoryImage image(problem_, chain.scratch_views(), chain.memory_bytes());
  const bool pdl = options.pdl && link.device().has_pdl;
  const auto recording = link.record({.steps = chain.steps(), .mode = Mode::eager, .pdl = pdl}, *memory);
  const auto outputs_of = [&](Recording& work) {
    if (options.before_each_run) options.before_each_run();
    image.upload(link, *memory);
    work.replay();
    return image.read_outputs(link, *memory);
  };
  const auto verdict_on = [&](const Tensors& outputs) {
    return judge_outputs(outputs, options.precision, link.backend().has_own_tie_rule());
  };

  Verdict verdict;
  Tensors first;
  for (int run = 1; run <= options.repeats && !verdict.failure; ++run) {
    Tensors outputs = outputs_of(*recording);
    if (run == 1) {
      verdict = verdict_on(outputs);
      first = std::move(outputs);
    } else {
      verdict.failure = first_difference(first, outputs, run);
    }
    if (const auto stray = image.find_stray_write(link, *memory))
      verdict.failure = verdict.failure ? *verdict.failure + "; and " + *stray : *stray;
  }
  if (!verdict.failure && pdl && !chain.visits_host() && chain.memory_bytes() <= kMostLateBytes) {
    // The inversions read the padding too, which compute-sanitizer wants written first.
    link.record({.steps = {{"fill", {}, {{"dst", all_memory(chain)}}, {{"value", 0.0}}}}}, *memory)->replay();
    verdict.merge(verdict_on(outputs_of(*link.record({.steps = behind_slow_kernels(chain), .pdl = true}, *memory))));
    if (verdict.failure) verdict.failure = "under PDL it does not wait for the kernel before it: " + *verdict.failure;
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
