#include "bench/run/model_view.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <list>

#include "bench/results/statistics.hpp"
#include "bench/timing/buffer_sets.hpp"
#include "bench/timing/figures.hpp"
#include "bench/timing/sampler.hpp"
#include "cases/suites.hpp"

namespace fusebench {
namespace {

const std::string kHostVariant = "host_fallback";

/// All of a token's calls to one op.
struct Layers {
  const DeeperFusion& fusion;
  int64_t calls;
  AnswerKey key;
  std::map<std::string, Chain> chains = {};  // of the variants that this device runs
  Allowance allowance = {};
  int64_t set_bytes = 0;
  std::unique_ptr<BufferSets> sets = {};
};

struct Level {
  std::string name;
  int depth;  // of fusion: 0, 1 or 2
  double host_share = 0;
};

/// Where a line of the view takes its samples from, and the line that its saving counts from.
struct Line {
  size_t series;
  size_t baseline;
};

/// Null where the model or the device has no such chain.
const Chain* chain_at(const Layers& layers, int depth) {
  const std::string variants[] = {layers.fusion.unfused_variant, layers.fusion.upstream_variant, "fused"};
  const auto found = layers.chains.find(variants[depth]);
  return found == layers.chains.end() ? nullptr : &found->second;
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
        watchdog_(watchdog) {
    int64_t bytes = 0;
    for (const OpUse& use : model.uses) {
      if (use.calls_per_token > 0) bytes += BufferSets::bytes_needed(add_layers(use).set_bytes, use.calls_per_token);
    }
    const Step evict = eviction(bytes, settings_.timing.l2_bytes(device));
    if (device.kind == DeviceKind::gpu) prelude_ = {evict};  // as a model's weights do between its layers
    bytes = prelude_.empty() ? bytes : evict["src"].extent().end;
    if (bytes > device.memory_bytes) throw Refusal("too little memory for a token's layers");
    memory_ = link_.backend().allocate(bytes, Place::device);
    int64_t start = 0;
    for (Layers& layers : layers_) {
      layers.sets = std::make_unique<BufferSets>(link_, layers.key, *memory_, start, layers.set_bytes, layers.calls);
      start += BufferSets::bytes_needed(layers.set_bytes, layers.calls);
    }
  }

  Results run() {
    std::vector<Level> levels = {{"unfused", 0}, {"upstream", 1}, {"deeper", 2}};
    std::erase_if(levels, [&](const Level& level) {
      return std::ranges::any_of(layers_, [&](const Layers& layers) { return !chain_at(layers, level.depth); });
    });
    if (levels.empty()) return {};
    pdl_ = choose_pdl(link_, {.steps = token_steps(levels.back()), .prelude = prelude_}, *memory_, settings_.timing);
    for (const Mode mode : settings_.timing.modes) {
      add_group(levels, mode);
      if (mode != Mode::eager || levels[0].depth > 0 || !layers_.front().chains.contains(kHostVariant)) continue;
      add_group({{"host_all", 0, 1}, {"host_share", 0, view_.fallback_share}, {"host_none", 0}}, mode);
    }
    if (!results_.rows.empty())
      return {.context = {}, .rows = results_.rows, .model_view = {}, .benchmarks = {}};  // a wrong token gets no time
    take_samples(series_, rig_, settings_.timing, results_);
    for (size_t index = 0; index < lines_.size(); ++index) set_figures(index);
    return results_;
  }

 private:
  Layers& add_layers(const OpUse& use) {
    watchdog_.resting();
    const DeeperFusion& fusion = deeper_fusion_of(use.op);
    const Op& op = find_op(fusion.deeper_op);
    Params params = use.params.with(decode_size(use));
    for (const Parameter& parameter : op.all_parameters()) {
      const bool keeps_one_token = parameter.name != "n_tokens" && parameter.name != "n_seqs";
      if (keeps_one_token && view_.overrides.has(parameter.name))
        params.set(parameter.name, view_.overrides.at(parameter.name));
    }
    Layers& layers = layers_.emplace_back(
        Layers{fusion, use.calls_per_token, AnswerKey(Problem(Case(op, model_.name, params), settings_.seed))});
    layers.set_bytes = layers.key.problem().layout().arena.size();
    watchdog_.running("");
    for (const Variant& variant : op.variants()) {
      try {
        const Chain chain(layers.key.problem(), variant);
        link_.require_support(chain.steps());
        layers.chains.emplace(variant.name, chain);
        const Allowance own = allowance_for(variant, chain, link_.backend());
        layers.allowance = {layers.allowance.numerics.with(own.numerics), own.any_ties};
        layers.set_bytes = std::max(layers.set_bytes, chain.memory_bytes());
      } catch (const Refusal&) {
        continue;  // the case's own rows give the reason
      }
    }
    return layers;
  }

  static int64_t host_calls(const Level& level, int64_t calls) {
    return std::llround(level.host_share * static_cast<double>(calls));
  }

  /// Each op's calls, and those among them that visit the host, are spread evenly over the token.
  std::vector<Step> token_steps(const Level& level) const {
    std::multimap<double, Step> timeline;
    for (const Layers& layers : layers_) {
      for (int64_t call = 0; call < layers.calls; ++call) {
        const bool on_host = host_calls(level, call + 1) > host_calls(level, call);
        for (const Step& step : (on_host ? layers.chains.at(kHostVariant) : *chain_at(layers, level.depth)).steps()) {
          timeline.emplace(static_cast<double>(call) / static_cast<double>(layers.calls),
                           step.shifted(layers.sets->base(call)));
        }
      }
    }
    std::vector<Step> steps;
    for (auto& [moment, step] : timeline) steps.push_back(std::move(step));
    return steps;
  }

  bool has_same_chains(const Level& a, const Level& b) const {
    return a.host_share == b.host_share && std::ranges::all_of(layers_, [&](const Layers& layers) {
             return chain_at(layers, a.depth) == chain_at(layers, b.depth);
           });
  }

  /// Savings count from the group's first level. A level that is the one before it over again shares its samples.
  void add_group(const std::vector<Level>& levels, Mode mode) {
    const size_t baseline = lines_.size();
    for (size_t index = 0; index < levels.size(); ++index) {
      if (index > 0 && has_same_chains(levels[index - 1], levels[index])) {
        results_.model_view.emplace_back(TokenRow(results_.model_view.back())).level = levels[index].name;
      } else {
        add(levels[index], mode);
      }
      lines_.push_back({series_.size() - 1, baseline});
    }
  }

  void add(const Level& level, Mode mode) {
    watchdog_.running("");
    const std::shared_ptr<Recording> recording =
        link_.record({.steps = token_steps(level), .prelude = prelude_, .mode = mode, .pdl = pdl_}, *memory_);
    TokenRow& row = results_.model_view.emplace_back();
    row.model = model_.name;
    row.backend = link_.device().backend;
    row.device = link_.device().name;
    row.mode = name_of(mode);
    row.level = level.name;
    row.pdl = pdl_;
    row.launches = recording->launches();
    for (const Layers& layers : layers_) {
      const Case& source = layers.key.problem().source();
      const std::string context = source.params().has("n_kv") ? " at n_kv=" + source.params().text("n_kv") : "";
      row.calls += fmt::format("{}{} × {}{}", row.calls.empty() ? "" : ", ", layers.calls, source.op().name(), context);
      row.host_calls += host_calls(level, layers.calls);
    }
    verify(*recording, row);
    const auto tokens = static_cast<int64_t>(std::ceil(kMinSampleSeconds / std::max(recording->replay(), 1e-6)));
    const auto replay = [this, recording, tokens] {
      watchdog_.running("");
      double seconds = 0;
      for (int64_t token = 0; token < tokens; ++token) seconds += recording->replay();
      return seconds;
    };
    series_.push_back({fmt::format("token/{}/{}/{}/{}", row.model, rig_.label, row.level, row.mode), replay, tokens});
  }

  void verify(Recording& recording, const TokenRow& token) {
    const auto ends = [](const Layers& layers) {
      return layers.calls > 1 ? std::vector<int64_t>{0, layers.calls - 1} : std::vector<int64_t>{0};
    };
    for (Layers& layers : layers_) layers.sets->reset(ends(layers));
    recording.replay();
    for (Layers& layers : layers_) {
      const Verdict verdict = layers.sets->judge(ends(layers), layers.allowance);
      if (!verdict.failure) continue;
      Row& row =
          results_.rows.emplace_back(blank_row(layers.key.problem().source(), "token:" + token.level, link_.device()));
      row.mode = token.mode;
      set_verdict(row, verdict);
    }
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
  std::unique_ptr<Memory> memory_;
  std::list<Layers> layers_;
  std::vector<Step> prelude_;
  bool pdl_ = false;
  std::vector<Series> series_;
  std::vector<Line> lines_;  // in step with results_.model_view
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
    Row& row = results.rows.emplace_back(blank_row(Case(find_op(use.op), model.name, use.params), "token", device));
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
