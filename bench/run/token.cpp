#include "bench/run/token.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cases/suites.hpp"
#include "core/errors.hpp"

namespace fusebench {
namespace {

/// A replay's timer costs as much as two or three small kernels, which would swamp the time of an op with few calls.
constexpr int64_t kFewestTimedCalls = 12;

/// Many ops have a `k` or an `n_head`, and each means its own. Only the context and the layout are the whole model's.
Case case_of(const Model& model, const OpUse& use, const Params& overrides) {
  const Op& op = find_op(use.ops.back());
  Params params = use.params.with(decode_size(use));
  for (const Parameter& parameter : op.all_parameters()) {
    const std::string& name = parameter.name;
    const bool is_meant = is_user_op(op) || !op.may_sit_out() || name == "n_kv" || name == "layout";
    if (is_meant && name != "n_tokens" && name != "n_seqs" && overrides.has(name)) params.set(name, overrides.at(name));
  }
  return {op, model.name, params};
}

/// `variant`, after whatever else upstream launches for this use.
Variant in_model(const OpUse& use, const Variant& variant, Role level) {
  if (level == Role::fused || use.upstream_fill_bytes == 0) return variant;
  Variant longer = variant;
  longer.build = [&use, &variant](const Problem& problem, Chain& chain) {
    chain.map_into(chain.scratch({ceil_div(use.upstream_fill_bytes, 4)}), "fill", {}, {{"value", 0.0}});
    variant.build(problem, chain);
  };
  return longer;
}

void add_chains(Calls& calls, const OpUse& use, DeviceLink& link) {
  const Case& source = calls.source();
  const std::vector<Variant> variants = source.op().variants();
  const Role upstream =
      use.upstream.value_or(source.op().baselines(source.params(), link.device()).upstream.value_or(Role::upstream));
  // Returns false where there is no such chain, which is not the same as a device's refusal of it.
  const auto add = [&](Role level, Role role) {
    const auto variant = std::ranges::find(variants, role, &Variant::role);
    if (variant == variants.end()) return false;
    try {
      const Chain chain(calls.key.problem(), in_model(use, *variant, level), link.device().backend);
      link.require_support(chain.steps());
      calls.chains.emplace(level, chain);
      const Allowance own = allowance_for(*variant, chain, link.backend());
      calls.allowance = {calls.allowance.numerics.with(own.numerics), own.any_ties};
      calls.set_bytes = std::max(calls.set_bytes, chain.memory_bytes());
    } catch (const OutsideDomain&) {
      return false;
    } catch (const Refusal&) {
      return true;  // the case's own rows give the reason
    }
    return true;
  };
  add(Role::fused, Role::fused), add(Role::upstream, upstream), add(Role::fallback, Role::fallback);
  if (!add(Role::unfused, Role::unfused)) add(Role::unfused, upstream);
}

/// ggml cannot run a chain that stands in for its own fusions. It makes those of the unfused nodes.
void complete_upstream(std::list<Calls>& token) {
  if (std::ranges::none_of(token, [](const Calls& calls) { return calls.chains.contains(Role::upstream); })) return;
  for (Calls& calls : token) {
    if (calls.chains.contains(Role::unfused)) calls.chains.emplace(Role::upstream, calls.chains.at(Role::unfused));
  }
}

}  // namespace

int64_t Calls::on_host(const Level& level, int64_t among_first) const {
  return chains.contains(Role::fallback) ? std::llround(level.host_share * static_cast<double>(among_first)) : 0;
}

Token::Token(const Model& model, const Params& overrides, const RunSettings& settings, DeviceLink& link,
             const Watchdog& watchdog)
    : model_(model) {
  const DeviceInfo& device = link.device();
  for (size_t index = 0; index < model.uses.size(); ++index) {
    const OpUse& use = model.uses[index];
    if (use.calls_per_token == 0 || std::ranges::count(use.folded_on, device.backend) > 0) continue;
    watchdog.resting();
    Calls& calls = calls_.emplace_back(
        Calls{index, use.calls_per_token, AnswerKey(Problem(case_of(model, use, overrides), settings.seed))});
    calls.set_bytes = calls.key.problem().layout().arena.size();
    watchdog.running("");
    add_chains(calls, use, link);
  }
  if (calls_.empty()) throw Refusal("this backend's matrix products take in all of the token's calls");
  if (device.backend == "ggml") complete_upstream(calls_);
  const auto sets_of = [this](const Calls& calls) { return calls.count * rounds_of(calls.source().op().name()); };
  int64_t bytes = 0;
  for (const Calls& calls : calls_) bytes += BufferSets::bytes_needed(calls.set_bytes, sets_of(calls));
  const Step evict = eviction(bytes, settings.timing.l2_bytes(device));
  if (device.kind == DeviceKind::gpu) prelude_ = {evict};  // as a model's weights do between its layers
  bytes = prelude_.empty() ? bytes : evict["src"].extent().end;
  if (bytes > device.memory_bytes) throw Refusal("too little memory for a token's layers");
  memory_ = link.backend().allocate(bytes, Place::device);
  int64_t start = 0;
  for (Calls& calls : calls_) {
    calls.sets = std::make_unique<BufferSets>(link, calls.key, *memory_, start, calls.set_bytes, sets_of(calls));
    start += BufferSets::bytes_needed(calls.set_bytes, sets_of(calls));
  }
}

std::vector<std::string> Token::ops() const {
  std::vector<std::string> names;
  for (const Calls& calls : calls_) {
    if (std::ranges::count(names, calls.source().op().name()) == 0) names.push_back(calls.source().op().name());
  }
  return names;
}

int64_t Token::count_of(const std::string& op) const {
  int64_t count = 0;
  for (const Calls& calls : calls_) count += calls.source().op().name() == op ? calls.count : 0;
  return count;
}

int64_t Token::rounds_of(const std::string& op) const { return ceil_div(kFewestTimedCalls, count_of(op)); }

std::string Token::in_words() const {
  std::vector<std::string> parts;
  for (const std::string& op : ops()) {
    const Params& params =
        std::ranges::find(calls_, op, [](const Calls& calls) { return calls.source().op().name(); })->source().params();
    parts.push_back(
        fmt::format("{} × {}{}", count_of(op), op, params.has("n_kv") ? " at n_kv=" + params.text("n_kv") : ""));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

bool Token::has(Role role) const {
  const auto has_it = [&](const Calls& calls) { return calls.chains.contains(role); };
  return role == Role::fallback ? std::ranges::any_of(calls_, has_it) : std::ranges::all_of(calls_, has_it);
}

/// Where the model does not say, each use's calls are spread evenly over the token.
std::vector<const Calls*> Token::in_order() const {
  std::multimap<std::pair<double, size_t>, const Calls*> timeline;
  for (const Calls& calls : calls_) {
    std::vector<size_t> places;
    for (size_t place = 0; place < model_.order.size(); ++place) {
      if (model_.order[place] == calls.use) places.push_back(place);
    }
    for (size_t call = 0; call < static_cast<size_t>(calls.count); ++call) {
      const size_t round = places.empty() ? 0 : call / places.size();
      timeline.emplace(places.empty()
                           ? std::pair(static_cast<double>(call) / static_cast<double>(calls.count), calls.use)
                           : std::pair(static_cast<double>(round), places[call % places.size()]),
                       &calls);
    }
  }
  std::vector<const Calls*> ordered;
  ordered.reserve(timeline.size());
  for (const auto& [moment, calls] : timeline) ordered.push_back(calls);
  return ordered;
}

Program Token::program(const Level& level, const std::string& op) const {
  Program program{.steps = {}, .prelude = prelude_};
  std::map<const Calls*, int64_t> made;
  std::vector<const Calls*> ordered = in_order();
  if (!op.empty()) std::erase_if(ordered, [&](const Calls* calls) { return calls->source().op().name() != op; });
  const int64_t count = std::ssize(ordered) * (op.empty() ? 1 : rounds_of(op));
  for (int64_t index = 0; index < count; ++index) {
    const Calls* calls = ordered[index % ordered.size()];
    const int64_t call = made[calls]++;
    const bool is_on_host = calls->on_host(level, call + 1) > calls->on_host(level, call);
    const size_t first = program.steps.size();
    for (const Step& step : calls->chains.at(is_on_host ? Role::fallback : level.role).steps())
      program.steps.push_back(step.shifted(calls->sets->base(call)));
    if (first < program.steps.size()) program.steps[first].starts_call = true;
  }
  return program;
}

}  // namespace fusebench
