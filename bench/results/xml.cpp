#include "bench/results/xml.hpp"

#include "core/text.hpp"

namespace fusebench {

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
    // XML forbids U+FFFE and U+FFFF, so they become U+FFFD.
    if (result.ends_with("\xEF\xBF\xBE") || result.ends_with("\xEF\xBF\xBF")) result.back() = '\xBD';
  }
  return result;
}

}  // namespace fusebench
