#pragma once

#include <string>
#include <string_view>

namespace fusebench {

/// Safe as the text or a quoted attribute of an XML, SVG or HTML element.
std::string xml_escaped(std::string_view text);

}  // namespace fusebench
