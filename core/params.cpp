#include "core/params.hpp"

#include <fmt/format.h>

#include <stdexcept>

namespace fusebench {

std::string to_string(const Value& value) {
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
}

const Value& Params::at(std::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) throw std::logic_error(fmt::format("no parameter named {}", name));
  return found->second;
}

float Params::real(std::string_view name) const {
  const Value& value = at(name);
  const auto* whole = std::get_if<int64_t>(&value);
  return whole ? static_cast<float>(*whole) : static_cast<float>(std::get<double>(value));
}

std::string Params::text(std::string_view name, std::string_view fallback) const {
  return has(name) ? fusebench::to_string(at(name)) : std::string(fallback);
}

Params Params::with(const Params& overrides) const {
  Params result = *this;
  for (const auto& [name, value] : overrides) result.set(name, value);
  return result;
}

std::string Params::to_string() const {
  std::string text;
  for (const auto& [name, value] : values_) {
    text += fmt::format("{}{}={}", text.empty() ? "" : ",", name, fusebench::to_string(value));
  }
  return text;
}

}  // namespace fusebench
