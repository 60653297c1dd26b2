#include "cases/cards.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cases/parameter.hpp"
#include "cases/toml_file.hpp"
#include "core/arithmetic.hpp"
#include "core/registry.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

struct Limit {
  const char* name;
  int64_t Caps::*member;
  int64_t unit;
  int64_t least;  // that any supported device has
};

constexpr Limit kLimits[] = {{"arch", &Caps::architecture, 1, 75},
                             {"sms", &Caps::multiprocessors, 1, 1},
                             {"shared_kib", &Caps::shared_bytes, kKiB, 16},
                             {"l2_mib", &Caps::l2_bytes, kMiB, 1},
                             {"threads", &Caps::threads, 1, 128}};

void set_limit(Caps& caps, std::string_view typed, std::string_view text) {
  std::vector<std::string> names;
  for (const Limit& limit : kLimits) names.emplace_back(limit.name);
  const Limit& limit = *std::ranges::find(kLimits, match_name("cap", trimmed(typed), names), &Limit::name);
  const int64_t value = std::get<int64_t>(Parameter{fmt::format("--cap {}", limit.name)}.parse(text));
  if (value < limit.least)
    throw UsageError(fmt::format("--cap {} must be at least {}: no supported GPU has less", limit.name, limit.least));
  caps.*limit.member = std::min(value * limit.unit, Caps::kNone);
}

void set_card(Caps& caps, std::string_view typed) {
  constexpr const char* kPath = "cases/cards.toml";
  const TomlFile cards(kPath, registry<EmbeddedFile>().at(kPath).text);
  std::vector<std::string> names;
  for (const TomlValue& card : cards.root().members()) names.push_back(card.key());
  for (const auto& [name, value] : cards.root()[match_name("card", trimmed(typed), names)].params())
    set_limit(caps, name, to_string(value));
}

}  // namespace

Caps parse_caps(const std::vector<std::string>& words) {
  Caps caps;
  for (const std::string_view word : words) {
    const size_t equals = word.find('=');
    equals == std::string::npos ? set_card(caps, word)
                                : set_limit(caps, word.substr(0, equals), word.substr(equals + 1));
  }
  return caps;
}

}  // namespace fusebench
