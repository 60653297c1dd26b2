#include "bench/check/answer_key.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/check/diagnosis.hpp"

namespace fusebench {
namespace {

/// Past this NMSE no class explains an error, so no further reference is spent on finding out.
constexpr double kLargestRoundingNmse = 1e-3;

/// The short types' own roundings dwarf a slight loss in softplus, so their bounds always allow it.
Numerics at_precision(Precision precision, const Numerics& allowed) {
  const Numerics own = {precision, allowed.softplus};
  return precision == Precision::f32 ? own : own.with(kUndeclared);
}

}  // namespace

const Expectations& AnswerKey::expectations(Numerics numerics) {
  const std::pair key(numerics.precision, numerics.softplus);
  auto found = expectations_.find(key);
  if (found != expectations_.end()) return found->second;
  return expectations_[key] = reference(problem_.source().op(), problem_.params(), problem_.inputs(), numerics);
}

Verdict AnswerKey::judge_outputs(const Tensors& outputs, const Allowance& allowance) {
  Candidates candidates;
  for (const Operand& output : problem_.layout().outputs)
    candidates.push_back({output.name, output.name, outputs.at(output.name)});
  return climb(candidates, allowance);
}

Verdict AnswerKey::judge_given_answers() {
  const auto& given = problem_.source().given;
  if (!given || given->expected.empty()) return {};
  Candidates candidates;
  for (const auto& [name, answer] : given->expected)
    candidates.push_back({name, "expected." + name, answer.values, answer.roundoff});
  Verdict verdict = climb(candidates, {given->numerics, true});
  if (verdict.failure && !given->ignored.empty())
    *verdict.failure += fmt::format("; the file's answer may depend on {}, which the op has no use for",
                                    fmt::join(given->ignored, " or "));
  return verdict.prefix("the file disagrees with the reference: ");
}

Verdict AnswerKey::climb(const Candidates& candidates, const Allowance& allowance) {
  const Numerics& allowed = allowance.numerics;
  Verdict verdict = judge_at(candidates, {}, allowance.any_ties);
  const Expected& first = expectations().begin()->second;
  if (!verdict.failure) return verdict;
  if (std::ranges::all_of(expectations(), [](const auto& output) { return output.second.exact.has_value(); }))
    return judge_at(candidates, {}, allowance.any_ties, true);

  Numerics loosest;
  if (first.has_softplus && allowed.softplus != SoftplusLoss::none) {
    verdict = judge_at(candidates, loosest = at_precision(Precision::f32, allowed), false);
    if (!verdict.failure) return verdict;
  }
  if (allowed.precision != Precision::f32)
    verdict = judge_at(candidates, loosest = at_precision(allowed.precision, allowed), false);
  if (verdict.failure) {
    verdict = judge_at(candidates, loosest, false, true);
    // No rounding puts every element off by the same factor.
    const bool is_scaled = std::ranges::any_of(candidates, [&](const Candidate& candidate) {
      return common_factor({candidate.values, expectations(loosest).at(candidate.output), candidate.storage_roundoff})
          .has_value();
    });
    const std::string hint = softplus_hint(candidates, allowed, verdict);
    *verdict.failure += hint.empty() && !is_scaled ? class_hint(candidates, allowed, verdict) : hint;
    return verdict;
  }
  if (allowed.precision != Precision::bf16) return verdict;
  // bf16 has the wider range, so `reduced` may hold only because it tests less.
  const Verdict tighter = judge_at(candidates, at_precision(Precision::reduced, allowed), false);
  return !tighter.failure && tighter.untested_share <= verdict.untested_share ? tighter : verdict;
}

Verdict AnswerKey::judge_at(const Candidates& candidates, Numerics numerics, bool any_ties, bool explains) {
  const auto judge_against = [&](const Expectations& answers) {
    Verdict verdict{.failure = {}, .met = numerics};
    for (const Candidate& candidate : candidates) {
      const ElementTest test(candidate.values, answers.at(candidate.output), candidate.storage_roundoff);
      Verdict own = judge(candidate.label, test);
      if (own.failure && explains && !verdict.failure) *own.failure += diagnose(test);
      verdict.merge(own);
    }
    return verdict;
  };
  const Freedom freedom = expectations().begin()->second.freedom;
  if (freedom != Freedom::choices) {
    Verdict verdict = judge_against(expectations(numerics));
    if (!verdict.failure || freedom == Freedom::none || !any_ties) return verdict;
  }
  Tensors seen;
  for (const Candidate& candidate : candidates) seen[candidate.output] = candidate.values;
  return judge_against(reference(problem_.source().op(), problem_.params(), problem_.inputs(), numerics, &seen));
}

std::string AnswerKey::softplus_hint(const Candidates& candidates, Numerics allowed, const Verdict& failed) {
  const bool may_be_softplus = expectations().begin()->second.has_softplus && allowed.softplus != SoftplusLoss::total;
  if (may_be_softplus && std::isfinite(failed.max_error_ratio) &&
      !judge_at(candidates, {allowed.precision, SoftplusLoss::total}, false).failure) {
    return "; a softplus of the form log(1 + exp(dt)), which loses small steps, explains it: use log1p, or declare "
           "`softplus`";
  }
  return "";
}

std::string AnswerKey::class_hint(const Candidates& candidates, Numerics allowed, const Verdict& failed) {
  for (const Precision precision : {Precision::reduced, Precision::bf16}) {
    if (precision <= allowed.precision || failed.nmse > kLargestRoundingNmse) continue;
    const Verdict looser = judge_at(candidates, at_precision(precision, allowed), false);
    if (looser.failure || looser.untested_share > std::max(failed.untested_share, 0.01)) continue;
    return fmt::format("; it is within the bound of `{}`: if that precision is meant, declare it", name_of(precision));
  }
  return "";
}

}  // namespace fusebench
