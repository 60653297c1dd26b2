#include "core/json.hpp"

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

// Copying and printing JSON recurse, so a damaged file must not nest without limit.
constexpr int kDeepest = 64;

size_t length_of_non_finite(std::string_view text) {
  for (const std::string_view word : {"NaN", "-NaN", "Infinity", "-Infinity"}) {
    if (text.starts_with(word)) return word.size();
  }
  return 0;
}

std::string standard_json(std::string_view text) {
  std::string result;
  bool in_string = false;
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (letter == '\\' && at + 1 < text.size()) result += text[at++];
    } else if (letter == '[' || letter == '{') {
      if (++depth > kDeepest) throw UsageError(fmt::format("it nests more than {} levels deep", kDeepest));
    } else if (letter == ']' || letter == '}') {
      --depth;
    } else if (const size_t length = length_of_non_finite(text.substr(at))) {
      result += "null";
      at += length - 1;
      continue;
    }
    result += text[at];
  }
  return result;
}

}  // namespace

Json parse_json(std::string_view text) {
  try {
    return Json::parse(standard_json(text));
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    const size_t after_code = message.find("] ") + 2;
    throw UsageError(fmt::format("it is not valid JSON: {}", valid_utf8(message.substr(after_code, 240))));
  }
}

std::string compact(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace fusebench
