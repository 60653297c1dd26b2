#include "bench/timing/case_timer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "bench/results/statistics.hpp"
#include "bench/timing/buffer_sets.hpp"
#include "bench/timing/figures.hpp"
#include "bench/timing/sampler.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

/// Past this, a graph takes longer to build than to time.
constexpr int64_t kMaxLaunches = 2000;
/// A rotation must cover the L2 this many times before it may come round again.
constexpr int64_t kRotationTimesL2 = 4;
/// PDL is upstream's default, so it stays on unless it clearly hurts. The margin also keeps the choice steady.
constexpr double kPdlMargin = 1.04;

/// A copy that moves as many bytes as the op must; a fill, if the op mostly writes.
Chain traffic_floor(const Problem& problem, Traffic traffic) {
  const auto build = [&](const Problem&, Chain& chain) {
    const bool fills = 2 * traffic.read < traffic.written;
    const Dims shape = {std::min(round_up(ceil_div(traffic.total(), fills ? 4 : 8), 4), kMaxElements)};
    const View dst = chain.scratch(shape);
    fills ? chain.map_into(dst, "fill", {}, {{"value", 1.0}}) : chain.map_into(dst, "copy", {chain.scratch(shape)});
  };
  return {problem, {"floor", build}};
}

/// One chain in one mode and cache state, with its repeats calibrated.
struct Measurement {
  const Contender* contender;  // null for a floor
  Mode mode;
  Cache cache;
  std::unique_ptr<Recording> recording = {};
  int64_t repeats = 1;
};

class CaseTimer {
 public:
  CaseTimer(DeviceLink& link, Checker& checker, const std::vector<Contender>& contenders,
            const TimingSettings& settings, const Announce& announce)
      : link_(link),
        contenders_(contenders),
        settings_(settings),
        announce_(announce),
        source_(checker.problem().source()),
        traffic_(source_.op().traffic(source_.params())),
        floor_(traffic_floor(checker.problem(), traffic_)),
        caches_(caches_for(link.device(), settings)),
        rotation_(
            std::max<int64_t>(ceil_div(kRotationTimesL2 * settings.l2_bytes(link.device()), traffic_.total()), 2)) {
    int64_t set_bytes = floor_.memory_bytes();
    for (const Contender& contender : contenders) set_bytes = std::max(set_bytes, contender.chain.memory_bytes());
    const bool cold = std::ranges::count(caches_, Cache::cold) > 0;
    const int64_t affordable = std::max<int64_t>(link.device().memory_bytes / 2 / set_bytes - 1, 1);
    const int64_t count = allocate_sets(set_bytes, cold ? std::min({rotation_, kMaxLaunches, affordable}) : 1, cold);
    sets_.emplace(link, checker, *memory_, 0, set_bytes, count);
  }

  void run(Waker& waker, Results& results) {
    waker.wake();
    decide_pdl();
    for (const Mode mode : settings_.modes) {
      for (const Cache cache : caches_) {
        for (const Contender& contender : contenders_) {
          if (mode == Mode::eager || !contender.chain.visits_host())
            add({&contender, mode, cache}, contender.row.variant, contender.chain.steps());
        }
        add_floor(mode, cache, "empty", {{"empty", {}, {}}});
        add_floor(mode, cache, "floor", floor_.steps());
      }
    }
    waker.wake();
    take_samples(series_, settings_, results);
    for (const Mode mode : settings_.modes) {
      for (const Cache cache : caches_) add_rows(mode, cache, results);
    }
  }

 private:
  /// Returns how many sets fit: other processes may hold some of the device's memory.
  int64_t allocate_sets(int64_t set_bytes, int64_t wanted, bool cold) {
    for (int64_t count = wanted;; count /= 2) {
      eviction_ = eviction(BufferSets::bytes_needed(set_bytes, count), settings_.l2_bytes(link_.device()));
      const int64_t bytes = cold ? eviction_["src"].extent().end : eviction_["src"].offset;
      try {
        if (bytes > link_.device().memory_bytes)
          throw Refusal("timing needs " + format_bytes(bytes) + " of device memory");
        memory_ = link_.backend().allocate(bytes, Place::device);
        return count;
      } catch (const Refusal&) {
        if (count == 1) throw;
      }
    }
  }

  void decide_pdl() {
    const Contender& first = contenders_.front();
    announce_(first.row.variant);
    const int64_t repeats = traffic_.total() < 32 * kMiB ? 64 : 8;
    pdl_ = choose_pdl(link_, {.steps = first.chain.steps(), .bases = std::vector<int64_t>(repeats, 0)}, *memory_,
                      settings_);
  }

  std::string series_name(const std::string& what, Mode mode, Cache cache) const {
    return fmt::format("{}/{}/{}/{}/{}", source_.name(), link_.device().backend, what, name_of(mode), name_of(cache));
  }

  /// An outside backend may have no such kernel; its rows then have no floor.
  void add_floor(Mode mode, Cache cache, const std::string& what, const std::vector<Step>& steps) {
    try {
      link_.require_support(steps);
    } catch (const Refusal&) {
      return;
    }
    add({nullptr, mode, cache}, "(" + what + ")", steps);
  }

  void add(Measurement measurement, const std::string& what, const std::vector<Step>& steps) {
    const std::string owner = measurement.contender ? what : "";
    announce_(owner);
    calibrate(measurement, steps);
    if (measurement.contender && !verify(measurement)) return;
    const auto sample = [this, owner, recording = measurement.recording.get(), repeats = measurement.repeats] {
      announce_(owner);
      return recording->replay() / static_cast<double>(repeats);
    };
    series_.push_back(
        {series_name(what, measurement.mode, measurement.cache), sample, measurement.contender != nullptr});
    measurements_.push_back(std::move(measurement));
  }

  /// A cold sample starts from an evicted L2, and comes round to a set again only after a full rotation.
  void calibrate(Measurement& measurement, const std::vector<Step>& steps) {
    const bool cold = measurement.cache == Cache::cold;
    const bool is_gpu = link_.device().kind == DeviceKind::gpu;
    int64_t most = std::max<int64_t>(kMaxLaunches / std::ssize(steps), 1);
    if (cold && sets_->count() < rotation_) most = std::min(most, sets_->count());

    Program program{.steps = steps, .mode = measurement.mode, .pdl = pdl_};
    if (cold) program.prelude = {eviction_};
    if (!cold && is_gpu && std::ranges::none_of(steps, &Step::on_host)) program.prelude = steps;
    for (int64_t repeats = 1;;) {
      program.bases.clear();
      for (int64_t repeat = 0; repeat < repeats; ++repeat)
        program.bases.push_back(sets_->base(cold ? repeat % sets_->count() : 0));
      measurement.recording = link_.record(program, *memory_);
      measurement.repeats = repeats;
      if (repeats == 1 && is_gpu) measurement.recording->replay();  // loads the code
      const double seconds = std::max(measurement.recording->replay(), 1e-9);
      if (seconds >= kMinSampleSeconds || repeats == most) return;
      // A lone chain's time is mostly the timer's, so the first guess falls short; a modest one saves building a large
      // graph twice.
      const auto guess =
          static_cast<int64_t>(std::ceil(1.15 * kMinSampleSeconds / seconds * static_cast<double>(repeats)));
      repeats = std::min({guess, most, repeats == 1 ? 48 : most});
    }
  }

  /// Checks the very recording that is timed, in its first and last set.
  bool verify(const Measurement& measurement) {
    std::vector<int64_t> sets = {0};
    const int64_t last = std::min(measurement.repeats, sets_->count()) - 1;
    if (measurement.cache == Cache::cold && last > 0) sets.push_back(last);
    sets_->reset(sets);
    measurement.recording->replay();
    const Verdict verdict = sets_->judge(sets, measurement.contender->precision);
    if (verdict.failure) failures_.emplace(measurement.contender, verdict);
    return !verdict.failure;
  }

  std::optional<double> floor_time(const std::string& what, Mode mode, Cache cache) const {
    const auto found = std::ranges::find(series_, series_name("(" + what + ")", mode, cache), &Series::name);
    return found == series_.end() ? std::nullopt : std::optional(estimate_median(found->samples_us).median);
  }

  Row row_for(const Contender& contender, Mode mode, Cache cache, Results& results) const {
    Row row = contender.row;
    row.mode = name_of(mode);
    row.cache = name_of(cache);
    const std::string name = series_name(row.variant, mode, cache);
    const auto series = std::ranges::find(series_, name, &Series::name);
    if (failures_.contains(&contender)) {
      set_verdict(row, failures_.at(&contender));
      std::erase_if(results.benchmarks,
                    [&](const std::string& entry) { return entry.find(name + "/") != std::string::npos; });
    } else if (series == series_.end()) {
      set_refusal(row, OutsideDomain("a trip to the host cannot be replayed from a graph; see the eager rows"));
    } else {
      row.pdl = pdl_;
      row.timing_method = link_.backend().timing_method(mode);
      row.launches = measurements_[series - series_.begin()].recording->launches();
      set_times(row, series->samples_us, traffic_.total(), source_.tokens());
      set_floors(row, floor_time("empty", mode, cache), floor_time("floor", mode, cache));
    }
    return row;
  }

  void add_rows(Mode mode, Cache cache, Results& results) const {
    std::vector<Row> rows;
    rows.reserve(contenders_.size());
    for (const Contender& contender : contenders_) rows.push_back(row_for(contender, mode, cache, results));
    set_savings(rows);
    results.rows.insert(results.rows.end(), rows.begin(), rows.end());
  }

  DeviceLink& link_;
  const std::vector<Contender>& contenders_;
  const TimingSettings& settings_;
  const Announce& announce_;
  const Case& source_;
  Traffic traffic_;
  Chain floor_;
  std::vector<Cache> caches_;
  int64_t rotation_;
  Step eviction_;
  std::unique_ptr<Memory> memory_;
  std::optional<BufferSets> sets_;
  bool pdl_ = false;
  std::vector<Measurement> measurements_;  // in step with series_
  std::vector<Series> series_;
  std::map<const Contender*, Verdict> failures_;
};

}  // namespace

std::vector<Cache> caches_for(const DeviceInfo& device, const TimingSettings& settings) {
  std::vector<Cache> caches = settings.caches;
  if (device.kind != DeviceKind::gpu) std::erase(caches, Cache::cold);
  return caches;
}

bool choose_pdl(DeviceLink& link, Program program, Memory& memory, const TimingSettings& settings) {
  if (!link.device().has_pdl) return false;
  if (settings.pdl || std::ranges::any_of(program.steps, &Step::on_host)) return settings.pdl.value_or(true);
  const auto best_time = [&](bool pdl) {
    program.pdl = pdl;
    const auto recording = link.record(program, memory);
    double best = HUGE_VAL;
    for (int attempt = 0; attempt < 5; ++attempt) best = std::min(best, recording->replay());
    return best;
  };
  return best_time(true) < kPdlMargin * best_time(false);
}

void time_case(DeviceLink& link, Waker& waker, Checker& checker, const std::vector<Contender>& contenders,
               const TimingSettings& settings, const Announce& announce, Results& results) {
  announce("");
  CaseTimer(link, checker, contenders, settings, announce).run(waker, results);
}

}  // namespace fusebench
