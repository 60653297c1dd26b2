#include "bench/check/trial.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/check/memory_image.hpp"
#include "core/errors.hpp"
#include "core/host_memory.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

/// Up to here, further references and runs cost next to nothing.
constexpr int64_t kSmallBytes = kMiB;
constexpr int64_t kSmallMultiplyAdds = 1'500'000;
/// A CPU or a software driver takes seconds for more, so it runs such a case once.
constexpr int64_t kMostEmulatedBytes = 16 * kMiB;
/// Inputs come first in memory, so delaying this much of it delays them.
constexpr int64_t kMostLateBytes = 2 * kGiB;
constexpr std::string_view kOnlySometimes = "in one run but not in the next like it, so it may have a race: ";

std::optional<std::string> first_difference(const Tensors& first, const Tensors& later, int run) {
  for (const auto& [name, tensor] : first) {
    const HostTensor& other = later.at(name);
    if (parallel_equal(tensor.bytes.data(), other.bytes.data(), std::ssize(tensor.bytes))) continue;
    const auto differing = std::ranges::mismatch(tensor.bytes, other.bytes).in1;
    const int64_t index = (differing - tensor.bytes.begin()) / size_of(tensor.type);
    return fmt::format("runs differ: {}{} was {:.9g} in run 1 and {:.9g} in run {}", name,
                       format_dims(coordinates_of(index, tensor.shape)), tensor.value(index), other.value(index), run);
  }
  return std::nullopt;
}

/// One variant's runs on one device, all at the same addresses.
class Trial {
 public:
  Trial(Checker& checker, DeviceLink& link, const Variant& variant, const Chain& chain, const CheckOptions& options)
      : checker_(checker),
        link_(link),
        variant_(variant),
        chain_(chain),
        options_(options),
        allowance_(allowance_for(variant, chain, link.backend())),
        work_(checker.problem().source().op().work(checker.problem().params())),
        pdl_(options.pdl && link.device().has_pdl),
        memory_(link.borrow_memory(chain.memory_bytes())),
        image_(checker.problem().layout(), chain.arena(), chain.scratch_views()) {}

  Verdict run() {
    const bool is_thorough =
        link_.device().kind == DeviceKind::gpu || work_.bytes() <= (is_users() ? kMostEmulatedBytes : kSmallBytes);
    // The slow kernels read the padding too, which compute-sanitizer wants written first.
    if (delays())
      link_.record({.steps = {{"fill", {}, {{"dst", late_memory()}}, {{"value", 0.0}}}}, .mode = Mode::eager}, memory_)
          ->replay();
    image_.set_inputs((is_thorough ? checker_.decoy().problem() : checker_.problem()).inputs());
    image_.upload(link_, memory_);
    // Only now, since recording already runs whatever a plug-in puts on another stream.
    eager_ = link_.record({.steps = chain_.steps(), .mode = Mode::eager, .pdl = pdl_}, memory_);
    if (variant_.backend == "cuda") image_.upload(link_, memory_);  // recording may have warmed it up
    Verdict verdict = is_thorough ? run_in_every_way() : judged(outputs_of(*eager_));
    if (const auto stray = image_.find_stray_write(link_, memory_)) {
      // That spoils the runs that follow, so only a fresh one says whether the outputs are wrong too.
      verdict = run_plainly();
      verdict.failure = verdict.failure ? *verdict.failure + "; and " + *stray : *stray;
    }
    if (!verdict.failure && options_.repeats > 1) verdict.merge(run_repeatedly());
    if (!verdict.failure && is_thorough) run_fenced();
    verdict.launches = eager_->launches();
    verdict.graph_obstacle = eager_->graph_obstacle();
    return verdict;
  }

 private:
  void announce(const std::string& circumstance = {}) const {
    if (options_.before_each_run) options_.before_each_run(circumstance);
  }

  void replay(Recording& recording) const {
    announce();
    recording.replay();
  }

  Tensors outputs_of(Recording& recording) {
    replay(recording);
    return image_.read_outputs(link_, memory_);
  }

  Verdict judged(const Tensors& outputs) {
    if (options_.before_judging) options_.before_judging();
    Verdict verdict = checker_.key().judge_outputs(outputs, allowance_);
    announce();
    return verdict;
  }

  Tensors outputs_from_poison(Recording& recording) {
    image_.upload(link_, memory_);
    return outputs_of(recording);
  }

  /// After a run on the decoy.
  Tensors outputs_over_answers() {
    image_.set_inputs(checker_.problem().inputs());
    image_.upload_inputs(link_, memory_);
    return outputs_of(*eager_);
  }

  Verdict run_plainly() {
    image_.set_inputs(checker_.problem().inputs());
    return judged(outputs_from_poison(*eager_));
  }

  bool delays() const { return pdl_ && !chain_.visits_host(); }
  /// Where rows lie far apart, the first ones do.
  View late_memory() const {
    const int64_t touched = touched_bytes(checker_.problem().layout(), chain_.arena(), chain_.scratch_views());
    return View::dense(DType::f32, {std::min({chain_.memory_bytes(), 2 * touched, kMostLateBytes}) / 4});
  }

  /// Until the second inversion ends, which takes a while, the chain's memory holds the wrong bits.
  std::unique_ptr<Recording> record_graph(bool behind_slow_kernels) {
    if (eager_->graph_obstacle()) return link_.record({.steps = chain_.steps(), .mode = Mode::eager}, memory_);
    if (!behind_slow_kernels) return link_.record({.steps = chain_.steps()}, memory_);
    std::vector<Step> steps(2, {"slow_invert", {}, {{"dst", late_memory()}}});
    steps.insert(steps.end(), chain_.steps().begin(), chain_.steps().end());
    return link_.record({.steps = steps, .pdl = true}, memory_);
  }

  bool is_users() const { return !variant_.backend.empty(); }
  bool is_small() const { return work_.bytes() <= kSmallBytes && work_.multiply_adds <= kSmallMultiplyAdds; }

  /// Other values may lie outside a chain's domain; they then still serve to leave something behind.
  bool can_judge_decoy() {
    try {
      return is_small() && !Chain(checker_.decoy().problem(), variant_).steps().empty();
    } catch (const Refusal&) {
      return false;
    }
  }

  /// The first run is on other values, so that whatever a kernel keeps from it is wrong in the later ones.
  Verdict run_in_every_way() {
    const std::unique_ptr<Recording> graph = record_graph(delays());
    replay(*eager_);
    std::optional<Verdict> on_decoy;
    if (can_judge_decoy()) on_decoy = checker_.decoy().judge_outputs(image_.read_outputs(link_, memory_), allowance_);

    const Tensors over_answers = outputs_over_answers();
    Verdict verdict = judged(over_answers);
    if (verdict.failure) return plainest_failure(blame_answers(verdict), on_decoy);

    image_.upload_poison(link_, memory_);
    if (const Tensors replayed = outputs_of(*graph); first_difference(over_answers, replayed, 2))
      verdict.merge(judged(replayed));
    if (verdict.failure) return plainest_failure(blame_graph(verdict, *graph), std::nullopt);
    return on_decoy && on_decoy->failure ? on_decoy->prefix("in its first run, on other values: ") : verdict;
  }

  /// A race can strike in any run, so the circumstances are blamed only if they bring the failure about again.
  Verdict blame_answers(Verdict verdict) {
    image_.set_inputs(checker_.decoy().problem().inputs());
    outputs_from_poison(*eager_);
    if (!judged(outputs_over_answers()).failure) return verdict.prefix(kOnlySometimes);
    return verdict.prefix("when its outputs hold an earlier answer, not poison: ");
  }

  Verdict blame_graph(Verdict verdict, Recording& graph) {
    if (!judged(outputs_from_poison(graph)).failure) return verdict.prefix(kOnlySometimes);
    if (eager_->graph_obstacle()) return verdict;
    if (delays() && !judged(outputs_from_poison(*record_graph(false))).failure)
      return verdict.prefix("under PDL it does not wait for the kernel before it, or skips its work: ");
    return verdict.prefix("when replayed from a graph, which holds only the work on the given stream: ");
  }

  /// A kernel that is simply wrong should not be told of the circumstances in which that first showed.
  Verdict plainest_failure(const Verdict& found, const std::optional<Verdict>& on_decoy) {
    Verdict plain = run_plainly();
    if (!plain.failure) return found;
    if (on_decoy && !on_decoy->failure)
      *plain.failure +=
          "; a first run on other values was right, so either these values matter or it keeps something between calls";
    return plain;
  }

  Verdict run_repeatedly() {
    const Tensors first = outputs_from_poison(*eager_);
    Verdict verdict = judged(first);
    for (int run = 2; run <= options_.repeats && !verdict.failure; ++run) {
      const Tensors later = outputs_from_poison(*eager_);
      const std::optional<std::string> difference = first_difference(first, later, run);
      if (difference) verdict.merge(judged(later));
      if (difference && !verdict.failure && !allowance_.numerics.atomics)
        verdict.failure = *difference + "; if it sums with atomics, declare `atomics`";
      verdict.merge({image_.find_stray_write(link_, memory_)});
    }
    return verdict;
  }

  /// Poison shows a stray read only if its value is used. A missing page shows any, by a crash.
  void run_fenced() {
    const int64_t page_bytes = link_.backend().page_bytes();
    if (page_bytes == 0 || chain_.visits_host() || checker_.problem().params().text("layout") == "far") return;
    // Our own kernels show that on small cases.
    if (!is_users() && !is_small()) return;
    const Problem problem = checker_.problem().fenced(page_bytes);
    const Chain chain(problem, variant_, link_.device().backend);
    Memory& memory = link_.borrow_fenced_memory(chain.memory_bytes(), chain.arena().mapped_pages());
    MemoryImage image(problem.layout(), chain.arena(), chain.scratch_views());
    image.set_inputs(problem.inputs());
    image.upload(link_, memory);
    announce("it reads or writes outside a tensor, which showed once each ended at an unmapped page");
    link_.record({.steps = chain.steps(), .mode = Mode::eager, .pdl = pdl_}, memory)->replay();
    announce();
  }

  Checker& checker_;
  DeviceLink& link_;
  const Variant& variant_;
  const Chain& chain_;
  const CheckOptions& options_;
  Allowance allowance_;
  Work work_;
  bool pdl_;
  Memory& memory_;
  MemoryImage image_;
  std::unique_ptr<Recording> eager_;
};

}  // namespace

Verdict run_trial(Checker& checker, DeviceLink& link, const Variant& variant, const Chain& chain,
                  const CheckOptions& options) {
  return Trial(checker, link, variant, chain, options).run();
}

}  // namespace fusebench
