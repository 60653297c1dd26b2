#include "core/numerics.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "core/text.hpp"

namespace fusebench {
namespace {

constexpr std::array<std::string_view, 3> kClassNames = {"f32", "reduced", "bf16"};
const std::map<std::string, std::string> kSpellings = {{"float32", "f32"}, {"fp32", "f32"}, {"float16", "f16"},
                                                       {"fp16", "f16"},    {"half", "f16"}, {"bfloat16", "bf16"}};

}  // namespace

std::string name_of(Precision precision) { return std::string(kClassNames[static_cast<int>(precision)]); }

std::optional<Precision> precision_named(std::string_view name) {
  if (name == "tf32" || name == "f16") return Precision::reduced;
  const auto* found = std::ranges::find(kClassNames, name);
  if (found == kClassNames.end()) return std::nullopt;
  return static_cast<Precision>(found - kClassNames.begin());
}

Numerics Numerics::parse(std::string_view words) {
  std::string list(words);
  std::ranges::replace_if(
      list, [](char letter) { return letter == ' ' || letter == '\t'; }, ',');
  Numerics numerics;
  for (const std::string& typed : split(list, ',')) {
    if (trimmed(typed).empty()) continue;
    const auto spelling = kSpellings.find(lower_case(trimmed(typed)));
    const std::string word = match_name("precision", spelling == kSpellings.end() ? typed : spelling->second,
                                        {"f32", "reduced", "tf32", "f16", "bf16", "atomics", "softplus"});
    numerics = numerics.with({.precision = precision_named(word).value_or(Precision::f32),
                              .softplus = word == "softplus" ? SoftplusLoss::total : SoftplusLoss::none,
                              .atomics = word == "atomics"});
  }
  return numerics;
}

std::string Numerics::words() const {
  return name_of(precision) + (softplus == SoftplusLoss::total ? ",softplus" : "") + (atomics ? ",atomics" : "");
}

Numerics Numerics::with(const Numerics& other) const {
  return {std::max(precision, other.precision), std::max(softplus, other.softplus), atomics || other.atomics};
}

}  // namespace fusebench
