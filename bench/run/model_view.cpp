#include "bench/run/model_view.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "bench/results/rivals.hpp"
#include "bench/results/statistics.hpp"
#include "bench/run/token.hpp"
#include "bench/timing/figures.hpp"
#include "bench/timing/sampler.hpp"

namespace fusebench {
namespace {

const Level kUnfused = {"unfused", Role::unfused}, kUpstream = {"upstream", Role::upstream},
            kDeeper = {"deeper", Role::fused};

/// Where a line of the view takes its samples from, and the line that its saving counts from.
struct Line {
  size_t series;
  size_t baseline;
};

bool are_alike(const std::vector<Step>& a, const std::vector<Step>& b) {
  return std::ranges::equal(a, b, [](const Step& one, const Step& other) {
    return one.kernel == other.kernel && one.on_host == other.on_host && one.outputs[0].view == other.outputs[0].view;
  });
}

class TokenTimer {
 public:
  TokenTimer(Session& session, const Model& model, const DeviceInfo& device, const ModelViewSettings& view,
             const Watchdog& watchdog)
      : settings_(session.settings()),
        rig_(session.rig(device)),
        link_(rig_.link),
        model_(model),
        view_(view),
        watchdog_(watchdog),
        token_(model, view.overrides, settings_, link_, watchdog) {}

  Results run() {
    std::vector<Level> levels = {kUnfused, kUpstream, kDeeper};
    std::erase_if(levels, [&](const Level& level) { return !token_.has(level.role); });
    if (levels.empty()) return {};
    pdl_ = choose_pdl(link_, token_.program(levels.back()), token_.memory(), settings_.timing);
    for (const Mode mode : settings_.timing.modes) {
      add_group(levels, mode);
      if (mode == Mode::graph) add_shares(levels);
      if (mode != Mode::eager || !token_.has(Role::unfused) || !token_.has(Role::fallback)) continue;
      add_group({{"host_all", Role::unfused, 1},
                 {"host_share", Role::unfused, view_.fallback_share},
                 {"host_none", Role::unfused}},
                mode);
    }
    if (!results_.rows.empty())
      return {.context = {}, .rows = results_.rows, .model_view = {}, .benchmarks = {}};  // a wrong token gets no time
    std::vector<Series*> series(series_.size());
    std::ranges::transform(series_, series.begin(), [](Series& one) { return &one; });
    take_samples(series, rig_, settings_.timing, results_);
    for (size_t index = 0; index < lines_.size(); ++index) set_figures(index);
    for (TokenRow& row : results_.model_view) set_shares(row.ops);
    return results_;
  }

 private:
  std::shared_ptr<Recording> record(const Level& level, Mode mode, const std::string& op = {}) {
    watchdog_.running("");
    Program program = token_.program(level, op);
    program.mode = mode, program.pdl = pdl_;
    return link_.record(program, token_.memory());
  }

  /// Returns the index of the series. The recording holds `rounds` tokens' calls.
  size_t add_series(const std::shared_ptr<Recording>& recording, const std::string& name, int64_t rounds = 1) {
    recording->settle();
    const auto replays = static_cast<int64_t>(std::ceil(kMinSampleSeconds / std::max(recording->replay(), 1e-6)));
    const auto replay = [this, recording, replays] {
      watchdog_.running("");
      double seconds = 0;
      for (int64_t done = 0; done < replays; ++done) seconds += recording->replay();
      return seconds;
    };
    series_.push_back({fmt::format("token/{}/{}/{}", model_.name, rig_.label, name), replay, replays * rounds});
    return series_.size() - 1;
  }

  /// Savings count from the group's first level. A level that is the one before it over again shares its samples.
  void add_group(const std::vector<Level>& levels, Mode mode) {
    const size_t baseline = lines_.size();
    for (size_t index = 0; index < levels.size(); ++index) {
      if (index > 0 && are_alike(token_.program(levels[index - 1]).steps, token_.program(levels[index]).steps)) {
        results_.model_view.emplace_back(TokenRow(results_.model_view.back())).level = levels[index].name;
      } else {
        add(levels[index], mode);
      }
      lines_.push_back({series_.size() - 1, baseline});
    }
  }

  void add(const Level& level, Mode mode) {
    const std::shared_ptr<Recording> recording = record(level, mode);
    TokenRow& row = results_.model_view.emplace_back();
    row.model = model_.name;
    row.backend = link_.device().backend;
    row.device = link_.device().name;
    row.mode = name_of(mode);
    row.level = level.name;
    row.calls = token_.in_words();
    row.pdl = pdl_;
    row.launches = recording->launches();
    if (!model_.note.empty()) row.note = model_.note;
    for (const Calls& calls : token_.calls()) row.host_calls += calls.on_host(level, calls.count);
    verify(*recording, row);
    add_series(recording, row.level + "/" + row.mode);
  }

  /// To the last line, whose steps these are, and which has been verified.
  void add_shares(const std::vector<Level>& levels) {
    const Level &before = token_.has(Role::upstream) ? kUpstream : levels.front(), &after = levels.back();
    results_.model_view.back().ops_against = before.name;
    for (const std::string& op : token_.ops()) {
      const std::shared_ptr<Recording> upstream = record(before, Mode::graph, op);
      const bool is_alike = are_alike(token_.program(before, op).steps, token_.program(after, op).steps);
      const std::shared_ptr<Recording> fused = is_alike ? upstream : record(after, Mode::graph, op);
      OpShare& share = results_.model_view.back().ops.emplace_back();
      share.op = op, share.calls = token_.count_of(op);
      const int64_t rounds = token_.rounds_of(op);
      if (const auto launches = upstream->launches()) share.upstream_launches = *launches / rounds;
      if (const auto launches = fused->launches()) share.launches = *launches / rounds;
      const size_t baseline = add_series(upstream, before.name + "/graph/" + op, rounds);
      shares_[op] = {is_alike ? baseline : add_series(fused, after.name + "/graph/" + op, rounds), baseline};
    }
  }

  void verify(Recording& recording, const TokenRow& token) {
    const auto ends = [](const Calls& calls) {
      return calls.count > 1 ? std::vector<int64_t>{0, calls.count - 1} : std::vector<int64_t>{0};
    };
    for (Calls& calls : token_.calls()) calls.sets->reset(ends(calls));
    recording.replay();
    for (Calls& calls : token_.calls()) {
      const Verdict verdict = calls.sets->judge(ends(calls), calls.allowance);
      if (!verdict.failure) continue;
      Row& row = results_.rows.emplace_back(blank_row(calls.source(), "token:" + token.level, link_.device()));
      row.mode = token.mode;
      set_verdict(row, verdict);
    }
  }

  void set_shares(std::vector<OpShare>& shares) const {
    for (OpShare& share : shares) {
      const Estimate upstream = estimate_median(series_[shares_.at(share.op).baseline].samples_us);
      const Estimate fused = estimate_median(series_[shares_.at(share.op).series].samples_us);
      share.upstream_us = upstream.median, share.median_us = fused.median;
      share.saved_us = beyond_noise(upstream, fused, false) - fused.median;
    }
    rank_shares(shares);
  }

  /// A baseline comes before the levels that are set against it.
  void set_figures(size_t index) {
    TokenRow& row = results_.model_view[index];
    const Series& series = series_[lines_[index].series];
    const Estimate time = estimate_median(row.samples_us = series.samples_us);
    row.warning = series.conditions.warning();
    row.median_us = time.median;
    row.ci_low_us = time.low;
    row.ci_high_us = time.high;
    row.saved_us = beyond_noise(estimate_median(results_.model_view[lines_[index].baseline].samples_us), time,
                                row.mode == "eager") -
                   time.median;
    if (!view_.tokens_per_second) return;
    const double token_us = 1e6 / *view_.tokens_per_second - row.saved_us;
    if (token_us >= row.median_us)
      row.projected_tokens_per_s = 1e6 / token_us;  // else that speed was not this machine's
  }

  const RunSettings& settings_;
  TimingRig& rig_;
  DeviceLink& link_;
  const Model& model_;
  const ModelViewSettings& view_;
  const Watchdog& watchdog_;
  Token token_;
  bool pdl_ = false;
  std::vector<Series> series_;
  std::vector<Line> lines_;             // in step with results_.model_view
  std::map<std::string, Line> shares_;  // by op; here `baseline` counts series too
  Results results_;
};

}  // namespace

bool has_model_view(const Model& model) {
  return std::ranges::any_of(model.uses, [](const OpUse& use) { return use.calls_per_token > 0; });
}

Task model_view_task(Session& session, const Model& model, const DeviceInfo& device, const ModelViewSettings& view) {
  const auto trouble = [&model, &device](Status status, const std::string& reason) {
    const OpUse& use = model.uses.front();
    Results results;
    Row& row =
        results.rows.emplace_back(blank_row(Case(find_op(use.ops.front()), model.name, use.params), "token", device));
    row.status = status;
    row.reason = reason;
    return results;
  };
  const auto run = [&, trouble](const Watchdog& watchdog, const Crashes&) {
    try {
      return TokenTimer(session, model, device, view, watchdog).run();
    } catch (const Refusal& refusal) {
      return trouble(Status::unsupported, refusal.what());
    }
  };
  return {run, [trouble](const std::string& reason) { return trouble(Status::crashed, reason); }};
}

}  // namespace fusebench
