#include "bench/results/encoding.hpp"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <system_error>

#include "core/text.hpp"

namespace fusebench {
namespace {

constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

/// Each `unit` of bytes that is not valid in `from` becomes `replacement`.
std::string converted(std::string_view text, const char* from, size_t unit, const char* to,
                      std::string_view replacement) {
  iconv_t converter = iconv_open(to, from);
  if (reinterpret_cast<intptr_t>(converter) == -1) throw std::system_error(errno, std::generic_category(), from);
  std::string result(4 * text.size(), '\0');
  char* in = const_cast<char*>(text.data());
  char* out = result.data();
  size_t in_left = text.size();
  size_t out_left = result.size();
  while (in_left >= unit && iconv(converter, &in, &in_left, &out, &out_left) == static_cast<size_t>(-1) &&
         in_left >= unit) {
    out += replacement.copy(out, replacement.size());
    out_left -= replacement.size();
    in += unit;
    in_left -= unit;
  }
  iconv_close(converter);
  result.resize(result.size() - out_left);
  return result;
}

}  // namespace

std::string decoded_text(std::string_view bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) return std::string(bytes.substr(3));
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    return converted(bytes, "UTF-16", 2, "UTF-8", kReplacement);
  }
  return std::string(bytes);
}

std::string valid_utf8(std::string_view text) {
  const auto is_ascii = [](unsigned char letter) { return letter < 0x80; };
  if (std::ranges::all_of(text, is_ascii)) return std::string(text);
  // By way of UTF-16, which cannot hold the surrogates and oversized values that UTF-8 to UTF-8 would let through.
  return converted(converted(text, "UTF-8", 1, "UTF-16LE", "\xFD\xFF"), "UTF-16LE", 2, "UTF-8", kReplacement);
}

std::string xml_escaped(std::string_view text) {
  std::string result;
  for (const char letter : printable(valid_utf8(text))) {
    switch (letter) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      case '\'': result += "&#39;"; break;
      case '\n': result += "&#10;"; break;
      default: result += letter;
    }
    // XML forbids U+FFFE and U+FFFF.
    if (result.ends_with("\xEF\xBF\xBE") || result.ends_with("\xEF\xBF\xBF")) result.back() = kReplacement.back();
  }
  return result;
}

}  // namespace fusebench
