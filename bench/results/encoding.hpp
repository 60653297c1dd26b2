#pragma once

#include <string>
#include <string_view>

namespace fusebench {

/// A text file's contents as UTF-8 with no byte order mark. Windows PowerShell's `>` writes UTF-16.
std::string decoded_text(std::string_view bytes);

/// With U+FFFD in place of every byte that is not part of a well-formed character.
std::string valid_utf8(std::string_view text);

/// Safe as the text or a quoted attribute of an XML, SVG or HTML element.
std::string xml_escaped(std::string_view text);

}  // namespace fusebench
