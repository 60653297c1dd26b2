#include "bench/timing/case_timer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <list>

#include "bench/results/statistics.hpp"
#include "bench/timing/buffer_sets.hpp"
#include "bench/timing/figures.hpp"
#include "bench/timing/floors.hpp"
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
/// The proof of a warm recording needs a second set.
constexpr int64_t kFewestSets = 2;
/// Of the memory floor: prepared inputs may have half the bytes, and then fit a cache that the floor's do not.
constexpr double kPreparedShare = 0.25;
/// A short trial can rank two ways to move bytes wrongly, so both are sampled.
constexpr std::array kMemoryFloors = {"(memory)", "(memory, second way)"};

double best_seconds(Recording& recording, int attempts) {
  double best = HUGE_VAL;
  for (int attempt = 0; attempt < attempts; ++attempt) best = std::min(best, recording.replay());
  return best;
}

/// One chain in one mode and cache state, with its repeats calibrated.
struct Measurement {
  const Contender* contender;  // null for a floor
  Cache cache;
  Program program;
  std::unique_ptr<Recording> recording = {};
};

class CaseTimer {
 public:
  CaseTimer(TimingRig& rig, AnswerKey& key, const std::vector<Contender>& contenders, const TimingSettings& settings,
            const Announce& announce)
      : rig_(rig),
        link_(rig.link),
        contenders_(contenders),
        settings_(settings),
        announce_(announce),
        source_(key.problem().source()),
        is_repeatable_(key.problem().layout().is_repeatable),
        work_(source_.op().work(source_.params())),
        floors_(key.problem(), work_, link_),
        caches_(caches_for(link_.device(), settings)),
        rotation_(
            std::max(ceil_div(kRotationTimesL2 * settings.l2_bytes(link_.device()), work_.bytes()), kFewestSets)) {
    int64_t set_bytes = floors_.memory_bytes();
    for (const Contender& contender : contenders) set_bytes = std::max(set_bytes, contender.chain.memory_bytes());
    const bool cold = std::ranges::count(caches_, Cache::cold) > 0;
    const int64_t affordable = std::max(link_.device().memory_bytes / 2 / set_bytes - 1, kFewestSets);
    const int64_t count =
        allocate_sets(set_bytes, cold ? std::min({rotation_, kMaxLaunches, affordable}) : kFewestSets, cold);
    sets_.emplace(link_, key, *memory_, 0, set_bytes, count);
  }

  std::vector<Series>& prepare() {
    rig_.warmup.warm_up();
    decide_pdl();
    for (const Cache cache : caches_) {
      const std::vector<Step> ways = fastest_ways_to_move(cache);
      for (const Mode mode : settings_.modes) {
        for (const Contender& contender : contenders_) {
          if (mode == Mode::eager || !contender.graph_obstacle)
            add(&contender, contender.row.variant, contender.chain.steps(), mode, cache);
        }
        add(nullptr, "(launch)", floors_.launch(), mode, cache);
        for (size_t way = 0; way < ways.size(); ++way) add(nullptr, kMemoryFloors[way], {ways[way]}, mode, cache);
        add(nullptr, "(arithmetic)", floors_.arithmetic(), mode, cache);
      }
    }
    return series_;
  }

  void finish(Results& results) {
    // Afterwards, since a kernel may also stop working once it has been called often enough.
    for (const Measurement& measurement : measurements_) prove_work(measurement);
    for (const Mode mode : settings_.modes) {
      for (const Cache cache : caches_) reject_impossible_times(mode, cache);
    }
    for (const Mode mode : settings_.modes) {
      for (const Cache cache : caches_) add_rows(mode, cache, results);
    }
  }

 private:
  /// Returns how many sets fit: other processes may hold some of the device's memory.
  int64_t allocate_sets(int64_t set_bytes, int64_t wanted, bool cold) {
    for (int64_t count = wanted;; count = std::max(count / 2, kFewestSets)) {
      eviction_ = eviction(BufferSets::bytes_needed(set_bytes, count), settings_.l2_bytes(link_.device()));
      const int64_t bytes = cold ? eviction_["src"].extent().end : eviction_["src"].offset;
      try {
        if (bytes > link_.device().memory_bytes)
          throw Refusal("timing needs " + format_bytes(bytes) + " of device memory");
        memory_ = link_.backend().allocate(bytes, Place::device);
        return count;
      } catch (const Refusal&) {
        if (count == kFewestSets) throw;
      }
    }
  }

  /// Enough to choose between two ways of running, in a fraction of a sample's time.
  int64_t trial_repeats() const { return work_.bytes() < 32 * kMiB ? 64 : 8; }

  void decide_pdl() {
    const Contender& first = contenders_.front();
    announce_(first.row.variant);
    if (first.graph_obstacle && !first.chain.visits_host()) return;
    pdl_ = choose_pdl(link_, {.steps = first.chain.steps(), .bases = std::vector<int64_t>(trial_repeats(), 0)},
                      *memory_, settings_);
  }

  std::vector<Step> fastest_ways_to_move(Cache cache) {
    std::vector<Step> ways = floors_.ways_to_move();
    if (ways.size() <= kMemoryFloors.size()) return ways;
    announce_("");
    std::multimap<double, Step> by_time;
    for (const Step& way : ways)
      by_time.emplace(best_seconds(*link_.record(program_of({way}, Mode::graph, cache, trial_repeats()), *memory_), 4),
                      way);
    return {by_time.begin()->second, std::next(by_time.begin())->second};
  }

  /// A cold sample starts from an evicted L2, and comes round to a set again only after a full rotation.
  Program program_of(const std::vector<Step>& steps, Mode mode, Cache cache, int64_t repeats) const {
    const bool cold = cache == Cache::cold;
    Program program{.steps = steps, .bases = {}, .mode = mode, .pdl = pdl_};
    if (cold) program.prelude = {eviction_};
    if (!cold && link_.device().kind == DeviceKind::gpu && std::ranges::none_of(steps, &Step::on_host))
      program.prelude = steps;
    for (int64_t repeat = 0; repeat < repeats; ++repeat)
      program.bases.push_back(sets_->base(cold ? repeat % sets_->count() : 0));
    return program;
  }

  std::string series_name(const std::string& what, Mode mode, Cache cache) const {
    return fmt::format("{}/{}/{}/{}/{}", source_.name(), rig_.label, what, name_of(mode), name_of(cache));
  }

  void add(const Contender* contender, const std::string& what, const std::vector<Step>& steps, Mode mode,
           Cache cache) {
    if (steps.empty()) return;
    const std::string owner = contender ? what : "";
    announce_(owner);
    try {
      const Measurement& measurement = measurements_.emplace_back(calibrated(contender, steps, mode, cache));
      const auto replay = [this, owner, recording = measurement.recording.get()] {
        announce_(owner);
        return recording->replay();
      };
      series_.push_back(
          {series_name(what, mode, cache), replay, std::ssize(measurement.program.bases), contender != nullptr});
    } catch (const Misconduct& misconduct) {
      failures_.emplace(contender, Verdict::rejected(misconduct.what()));
    }
  }

  Measurement calibrated(const Contender* contender, const std::vector<Step>& steps, Mode mode, Cache cache) {
    int64_t most = std::max<int64_t>(kMaxLaunches / std::ssize(steps), 1);
    if (cache == Cache::cold && sets_->count() < rotation_) most = std::min(most, sets_->count());
    for (int64_t repeats = 1;;) {
      Measurement measurement{contender, cache, program_of(steps, mode, cache, repeats)};
      measurement.recording = link_.record(measurement.program, *memory_);
      measurement.recording->settle();
      if (repeats == 1 && link_.device().kind == DeviceKind::gpu) measurement.recording->replay();  // loads the code
      const double seconds = std::max(measurement.recording->replay(), 1e-9);
      if (seconds >= kMinSampleSeconds || repeats == most) return measurement;
      // A lone chain's time is mostly the timer's, so the first guess falls short; a modest one saves building a large
      // graph twice.
      const auto guess =
          static_cast<int64_t>(std::ceil(1.15 * kMinSampleSeconds / seconds * static_cast<double>(repeats)));
      repeats = std::min({guess, most, repeats == 1 ? 48 : most});
    }
  }

  /// Replays the very recording that was timed, over poison. Where all its repeats share one set, the first one's
  /// answer would stand for the rest, so it is also recorded again with its last repeat on a set of its own.
  void prove_work(const Measurement& measurement) {
    const Contender* contender = measurement.contender;
    if (!contender || failures_.contains(contender)) return;
    announce_(contender->row.variant);
    const auto verify = [&](Recording& recording, std::vector<int64_t> sets) {
      sets.erase(std::unique(sets.begin(), sets.end()), sets.end());
      sets_->reset(sets);
      recording.replay();
      if (Verdict verdict = sets_->judge(sets, contender->allowance); verdict.failure)
        failures_.emplace(contender, std::move(verdict));
    };
    Program program = measurement.program;
    const int64_t last = std::ssize(program.bases) - 1;
    // An op that updates a state in place has the known answer only on a set that it visits once.
    const bool is_repeatable = is_repeatable_ && !contender->is_prepared;
    if (is_repeatable && measurement.cache == Cache::cold)
      return verify(*measurement.recording, {0, std::min(last, sets_->count() - 1)});
    if (is_repeatable) verify(*measurement.recording, {0});
    std::ranges::replace(program.bases, sets_->base(1), sets_->base(0));
    program.bases.back() = sets_->base(1);
    verify(*link_.record(program, *memory_), {1});
  }

  const Series* find_series(const std::string& what, Mode mode, Cache cache) const {
    const auto found = std::ranges::find(series_, series_name(what, mode, cache), &Series::name);
    return found == series_.end() ? nullptr : &*found;
  }

  std::optional<Estimate> time_of(const std::string& what, Mode mode, Cache cache) const {
    const Series* series = find_series(what, mode, cache);
    return series ? std::optional(estimate_median(series->samples_us)) : std::nullopt;
  }

  /// A floor is the least that can be had, so its fastest sample counts.
  std::optional<double> fastest_of(std::span<const char* const> floors, Mode mode, Cache cache) const {
    std::optional<double> fastest;
    for (const char* floor : floors) {
      if (const Series* series = find_series(floor, mode, cache))
        fastest = std::min(fastest.value_or(HUGE_VAL), std::ranges::min(series->samples_us));
    }
    return fastest;
  }

  FloorTimes floor_times(Mode mode, Cache cache) const {
    const auto least = [&](const char* floor) { return fastest_of({&floor, 1}, mode, cache); };
    const auto usual = [&](const char* floor) {
      const std::optional<Estimate> time = time_of(floor, mode, cache);
      return time ? std::optional(time->median) : std::nullopt;
    };
    if (!floors_.has_own_kernel()) return {usual("(launch)"), usual("(launch)"), usual(kMemoryFloors[0]), {}, false};
    return {usual("(launch)"), least("(launch)"), fastest_of(kMemoryFloors, mode, cache), least("(arithmetic)"), true};
  }

  void reject_impossible_times(Mode mode, Cache cache) {
    if (link_.device().kind != DeviceKind::gpu) return;
    for (const Contender& contender : contenders_) {
      const std::optional<Estimate> time = time_of(contender.row.variant, mode, cache);
      FloorTimes floors = floor_times(mode, cache);
      if (floors.memory && contender.is_prepared) *floors.memory *= kPreparedShare;
      if (const auto reason = time ? impossible_time(*time, floors) : std::nullopt)
        failures_.emplace(&contender, Verdict::rejected(*reason));
    }
  }

  Row row_for(const Contender& contender, Mode mode, Cache cache, Results& results) const {
    Row row = contender.row;
    row.mode = name_of(mode);
    row.cache = name_of(cache);
    const Series* series = find_series(row.variant, mode, cache);
    if (failures_.contains(&contender)) {
      set_verdict(row, failures_.at(&contender));
      const std::string name = series_name(row.variant, mode, cache) + "/";
      std::erase_if(results.benchmarks,
                    [&](const std::string& entry) { return entry.find(name) != std::string::npos; });
    } else if (!series) {
      set_refusal(row, OutsideDomain(contender.graph_obstacle.value_or("it has no steps") + "; see the eager rows"));
    } else {
      row.pdl = pdl_;
      const Recording& recording = *measurements_[series - series_.data()].recording;
      row.timing_method = recording.timing_method().value_or(mode == Mode::graph ? "device timestamps" : "host clock");
      row.launches = recording.launches();
      set_times(row, series->samples_us, work_.bytes(), source_.tokens());
      set_floors(row, floor_times(mode, cache));
      series->conditions.describe_in(row);
    }
    return row;
  }

  void add_rows(Mode mode, Cache cache, Results& results) const {
    std::vector<Row> rows;
    rows.reserve(contenders_.size());
    for (const Contender& contender : contenders_) rows.push_back(row_for(contender, mode, cache, results));
    set_savings(rows, source_.op().baselines(source_.params(), link_.device()));
    results.rows.insert(results.rows.end(), rows.begin(), rows.end());
  }

  TimingRig& rig_;
  DeviceLink& link_;
  const std::vector<Contender>& contenders_;
  const TimingSettings& settings_;
  const Announce& announce_;
  const Case& source_;
  bool is_repeatable_;
  Work work_;
  Floors floors_;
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
    return best_seconds(*link.record(program, memory), 5);
  };
  return best_time(true) < kPdlMargin * best_time(false);
}

void time_case(const std::vector<Entry>& entries, AnswerKey& key, const TimingSettings& settings, Results& results) {
  std::list<CaseTimer> timers;
  std::vector<Series*> series;
  for (const auto& [rig, contenders, announce] : entries) {
    announce("");
    rig.link.release_memory();
    for (Series& one : timers.emplace_back(rig, key, contenders, settings, announce).prepare()) series.push_back(&one);
  }
  take_samples(series, entries.front().rig, settings, results);
  for (CaseTimer& timer : timers) timer.finish(results);
}

}  // namespace fusebench
