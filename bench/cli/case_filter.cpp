#include "bench/cli/case_filter.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/format.h>
#include <pcre2.h>

#include <array>
#include <memory>

#include "core/errors.hpp"
#include "core/stopwatch.hpp"

namespace fusebench {
namespace {

/// For one name of a few hundred characters, and for all names together.
constexpr uint32_t kMostSteps = 1'000'000;
constexpr double kLongestSeconds = 1;

PCRE2_SPTR letters_of(const std::string& text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::shared_ptr<pcre2_code> compile(const std::string& pattern) {
  int error = 0;
  PCRE2_SIZE place = 0;
  // The last two follow ECMAScript, for \u0041 and [^].
  const uint32_t options = PCRE2_CASELESS | PCRE2_ALT_BSUX | PCRE2_ALLOW_EMPTY_CLASS;
  if (pcre2_code* code = pcre2_compile(letters_of(pattern), pattern.size(), options, &error, &place, nullptr))
    return {code, pcre2_code_free};
  std::array<PCRE2_UCHAR, 256> cause{};
  pcre2_get_error_message(error, cause.data(), cause.size());
  throw UsageError(
      fmt::format("--filter '{}' is not a regular expression: {}, at character {}{}", pattern,
                  reinterpret_cast<const char*>(cause.data()), std::min(place + 1, pattern.size()),
                  pattern.starts_with('*') ? "; it is no glob: leave out the * at each end, and write .* within" : ""));
}

}  // namespace

std::function<bool(const std::string&)> make_case_filter(const std::string& pattern) {
  const std::shared_ptr<pcre2_match_context> limits(pcre2_match_context_create(nullptr), pcre2_match_context_free);
  const std::shared_ptr<pcre2_match_data> match(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  pcre2_set_match_limit(limits.get(), kMostSteps);
  return [=, code = compile(pattern), seconds = 0.0](const std::string& name) mutable {
    const Stopwatch stopwatch;
    const int found = pcre2_match(code.get(), letters_of(name), name.size(), 0, 0, match.get(), limits.get());
    if ((seconds += stopwatch.seconds()) < kLongestSeconds && found >= PCRE2_ERROR_NOMATCH) return found >= 0;
    throw UsageError(
        fmt::format("--filter '{}' takes too long to match; avoid a repeat within a repeat, such as (.*)*", pattern));
  };
}

}  // namespace fusebench
