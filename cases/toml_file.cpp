#include "cases/toml_file.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>

#include "core/text.hpp"

namespace fusebench {
namespace {

/// toml++ recurses through a dotted key, and sets no limit on its length.
constexpr int64_t kMostDotsInALine = 4000;
constexpr size_t kLongestLabel = 100;

const toml::node& node_at(const void* node) { return *static_cast<const toml::node*>(node); }

}  // namespace

void require_label(const std::string& text, int line) {
  if (!text.empty() && text.size() <= kLongestLabel && printable(text) == text &&
      text.find_first_of("/\n") == std::string::npos)
    return;
  throw LineError(line, fmt::format("a name must have 1 to {} characters, with no '/' or control character among them",
                                    kLongestLabel));
}

int TomlValue::line() const { return std::max<int>(node_at(node_).source().begin.line, 1); }

int TomlValue::line_of_text() const {
  return std::max<int>(node_at(node_).source().end.line - std::ranges::count(text(), '\n'), line());
}

void TomlValue::fail(const std::string& cause) const {
  throw LineError(line(), key_.empty() ? cause : fmt::format("{:.100}: {}", key_, cause));
}

bool TomlValue::is_text() const { return node_at(node_).is_string(); }
bool TomlValue::is_flag() const { return node_at(node_).is_boolean(); }
bool TomlValue::is_table() const { return node_at(node_).is_table(); }
bool TomlValue::is_whole() const { return node_at(node_).is_integer(); }

std::string TomlValue::text() const {
  if (!is_text()) fail("it must be text, in quotes");
  return node_at(node_).as_string()->get();
}

std::string TomlValue::label() const {
  require_label(text(), line());
  return text();
}

size_t TomlValue::position_among(const char* what, const std::vector<std::string>& known) const {
  constexpr size_t kLongestQuoted = 100;
  const std::string name = text().substr(0, kLongestQuoted);
  try {
    return std::ranges::find(known, match_name(what, name, known)) - known.begin();
  } catch (const UsageError& cause) {
    throw LineError(line(), cause.what());
  }
}

Role read_role(const TomlValue& value) {
  return static_cast<Role>(value.position_among("role", {std::begin(kRoleNames), std::end(kRoleNames)}));
}

double TomlValue::number() const {
  if (!node_at(node_).is_number()) fail("it must be a number");
  return is_whole() ? static_cast<double>(node_at(node_).as_integer()->get())
                    : node_at(node_).as_floating_point()->get();
}

int64_t TomlValue::whole(int64_t low, int64_t high) const {
  const std::optional<int64_t> value = is_flag() ? std::nullopt : node_at(node_).value<int64_t>();
  if (!value || *value < low || *value > high) fail(fmt::format("it must be a whole number from {} to {}", low, high));
  return *value;
}

bool TomlValue::flag() const {
  if (!is_flag()) fail("it must be true or false");
  return node_at(node_).as_boolean()->get();
}

std::vector<TomlValue> TomlValue::items() const {
  if (!node_at(node_).is_array()) fail("it must be a list, in square brackets");
  std::vector<TomlValue> all;
  for (const toml::node& item : *node_at(node_).as_array()) all.push_back({&item, key_});
  return all;
}

std::vector<TomlValue> TomlValue::members() const {
  if (!node_at(node_).is_table()) fail("it must be a table, such as { key = value }");
  std::vector<TomlValue> all;
  for (const auto& [key, member] : *node_at(node_).as_table()) all.push_back({&member, std::string(key.str())});
  std::ranges::stable_sort(all, std::less(), [](const TomlValue& value) {
    return std::pair(value.line(), node_at(value.node_).source().begin.column);
  });
  return all;
}

Params TomlValue::params() const {
  Params all;
  for (const TomlValue& member : members()) {
    all.set(member.key(), member.is_text()    ? Value(member.text())
                          : member.is_flag()  ? Value(int64_t{member.flag()})
                          : member.is_whole() ? Value(node_at(member.node_).as_integer()->get())
                                              : Value(member.number()));
  }
  return all;
}

std::optional<TomlValue> TomlValue::find(std::string_view key) const {
  if (!node_at(node_).is_table()) fail("it must be a table, such as { key = value }");
  const toml::node* member = node_at(node_).as_table()->get(key);
  return member ? std::optional(TomlValue(member, std::string(key))) : std::nullopt;
}

TomlValue TomlValue::operator[](std::string_view key) const {
  const std::optional<TomlValue> member = find(key);
  if (!member) fail(fmt::format("the key '{}' is missing", key));
  return *member;
}

void TomlValue::allow_keys(const std::vector<std::string>& keys) const {
  for (const TomlValue& member : members()) {
    if (std::ranges::count(keys, member.key()) > 0) continue;
    const std::string hint = did_you_mean(member.key().substr(0, kLongestLabel), keys);
    throw LineError(member.line(),
                    fmt::format("unknown key '{:.100}'{}", member.key(),
                                hint.empty() ? fmt::format("; the keys here are {}", fmt::join(keys, ", ")) : hint));
  }
}

TomlFile::TomlFile(std::string path, std::string_view bytes) : path_(std::move(path)) {
  const std::string text = decoded_text(bytes);
  int line = 0;
  for (const std::string& one : split(text, '\n')) {
    if (++line; std::ranges::count(one, '.') > kMostDotsInALine)
      throw LineError(line, fmt::format("it has more than the limit of {} dots", kMostDotsInALine));
  }
  try {
    table_ = std::shared_ptr<const toml::node>(std::make_shared<const toml::table>(toml::parse(text)));
  } catch (const toml::parse_error& error) {
    throw LineError(static_cast<int>(error.source().begin.line),
                    fmt::format("this is not valid TOML: {}", error.description()));
  }
}

}  // namespace fusebench
