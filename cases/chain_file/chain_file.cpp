#include "cases/chain_file/chain_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"

namespace fusebench {
namespace {

constexpr size_t kMostParams = 256, kMostInputs = 256, kMostOutputs = 64;

/// Every op has these parameters, and a plug-in's scratch has the last name.

void require_name(const std::string& name, int line) {
  if (!is_name(name)) {
    throw LineError(line, fmt::format("'{:.100}' is no name: use up to {} letters, digits and '_', and no digit first",
                                      name, kLongestName));
  }
  if (std::ranges::count(kReservedNames, name) > 0)
    throw LineError(line, fmt::format("the name '{}' is reserved; choose another", name));
}

std::vector<TomlValue> at_most(std::vector<TomlValue> values, size_t limit, const char* what) {
  if (values.size() > limit)
    throw LineError(values[limit].line(), fmt::format("this is past the limit of {} {}", limit, what));
  return values;
}

std::vector<TomlValue> members_of(const std::optional<TomlValue>& table) {
  return table ? table->members() : std::vector<TomlValue>();
}

Expression read_number(const TomlValue& value) {
  if (value.is_text()) return parse_expression(value.text(), value.line());
  if (!std::isfinite(value.number())) value.fail("it must be finite");
  return {.line = value.line(), .number = value.number()};
}

std::vector<Expression> read_numbers(const TomlValue& list) {
  std::vector<Expression> numbers;
  for (const TomlValue& item : list.items()) numbers.push_back(read_number(item));
  return numbers;
}

ChainFile::Param read_param(const TomlValue& value) {
  require_name(value.key(), value.line());
  if (value.is_flag()) return {value.key(), {.line = value.line(), .number = value.flag() ? 1.0 : 0.0}, true};
  const Expression fallback = read_number(value);
  std::set<std::string> names;
  fallback.collect_names(names);
  return {value.key(), fallback, false, !names.empty()};
}

ChainFile::Input read_input(const TomlValue& table) {
  require_name(table.key(), table.line());
  table.allow_keys({"shape", "type", "range", "distinct", "mean", "deviation", "optional", "columns_before"});
  ChainFile::Input input{table.key(), table.line(), read_numbers(table["shape"])};
  if (input.shape.empty()) input.shape = {{.line = input.line, .number = 1}};
  if (const auto type = table.find("type"))
    input.type = static_cast<DType>(type->position_among("type", {"f32", "f16", "i32"}));
  if (const auto range = table.find("range"); range && (input.range = read_numbers(*range)).size() != 2)
    range->fail("it must be [low, high]");
  if (input.type == DType::i32 && input.range.empty())
    table.fail("an i32 input needs a range, such as range = [0, \"n_rows - 1\"]");
  for (const auto& [key, member] : {std::pair{"mean", &input.mean}, {"deviation", &input.deviation}}) {
    const auto value = table.find(key);
    if (value && !input.range.empty()) value->fail("an input with a range is uniform, and has none");
    if (value) *member = evaluate(read_number(*value), {});
  }
  if (const auto distinct = table.find("distinct");
      distinct && (input.is_distinct = distinct->flag()) && input.type != DType::i32)
    distinct->fail("only an i32 input can be distinct");
  if (const auto optional = table.find("optional")) input.is_optional = optional->flag();
  if (const auto columns = table.find("columns_before")) input.columns_before = columns->whole(0, kMaxSize);
  return input;
}

std::vector<Statement> read_chain(const TomlValue& text) {
  std::vector<Statement> chain = parse_chain(text.text(), text.line_of_text());
  if (chain.empty()) text.fail("it is empty; write a line such as out = add(x, y)");
  return chain;
}

/// One list serves both GPU backends.
Grouping read_grouping(const TomlValue& value) {
  if (value.is_table()) value.allow_keys({"cuda", "vulkan"});
  Grouping grouping;
  for (const char* backend : {"cuda", "vulkan"}) {
    const std::optional<TomlValue> counts = value.is_table() ? value.find(backend) : value;
    if (!counts) continue;
    Dims& own = grouping[backend];
    for (const TomlValue& count : counts->items()) own.push_back(count.whole(1, kMostNodes));
  }
  return grouping;
}

Params read_condition(const TomlValue& table, const std::vector<ChainFile::Param>& params) {
  std::vector<std::string> names(params.size());
  std::ranges::transform(params, names.begin(), &ChainFile::Param::name);
  table.allow_keys(names);
  return table.params();
}

std::string read_op_name(const TomlValue& value) {
  std::string as_name = value.text();
  if (!as_name.empty())
    std::replace_if(
        as_name.begin() + 1, as_name.end(), [](char letter) { return letter == '-' || letter == '.'; }, '_');
  if (!is_name("_" + as_name) || as_name.empty())
    value.fail("its name may have letters, digits, '_', and after the first also '-' and '.'");
  return value.text();
}

}  // namespace

ChainFile::ChainFile(const TomlFile& file) : path(file.path()) {
  const TomlValue root = file.root();
  root.allow_keys(
      {"op", "outputs", "chain", "params", "inputs", "cases", "edge", "variants", "baselines", "description"});
  op = read_op_name(root["op"]);
  for (const TomlValue& value : at_most(members_of(root.find("params")), kMostParams, "parameters"))
    params.push_back(read_param(value));
  for (const TomlValue& table : at_most(members_of(root.find("inputs")), kMostInputs, "inputs")) {
    const Input& input = inputs.emplace_back(read_input(table));
    if (std::ranges::count(params, input.name, &Param::name) > 0) table.fail("a parameter has this name too");
    if (input.is_optional) params.push_back({input.name, {.line = input.line}, true});
  }
  if (inputs.empty()) root.fail("the table [inputs] is missing, or empty");
  for (const TomlValue& name : at_most(root["outputs"].items(), kMostOutputs, "outputs")) {
    require_name(name.text(), name.line());
    if (std::ranges::count(outputs, name.text(), &Expression::text) > 0)
      name.fail(fmt::format("'{}' is listed twice", name.text()));
    outputs.push_back({.kind = Expression::Kind::name, .line = name.line(), .text = name.text()});
  }
  if (outputs.empty()) root["outputs"].fail("it must name at least one result of the chain");
  chain = read_chain(root["chain"]);

  variants = {{"fused", Role::fused, true, chain}, {"unfused", Role::unfused, false, chain}};
  for (const TomlValue& table : members_of(root.find("variants"))) {
    require_name(table.key(), table.line());
    table.allow_keys({"chain", "role", "fuse", "calls_per_launch", "when"});
    auto way = std::ranges::find(variants, table.key(), &Way::name);
    if (way == variants.end()) way = variants.insert(way, {table.key(), Role::other, false, chain});
    way->line = table.line();
    if (const auto own = table.find("chain")) way->chain = read_chain(*own);
    if (const auto counts = table.find("calls_per_launch")) way->grouping = read_grouping(*counts);
    if (const auto when = table.find("when")) way->when = read_condition(*when, params);
    if (const auto role = table.find("role")) way->role = read_role(*role);
    if (const auto fuse = table.find("fuse")) way->fuses = fuse->flag();
  }
  if (const auto table = root.find("baselines")) {
    table->allow_keys({"saving", "upstream", "on_ggml"});
    const auto role = [&](const char* key) {
      return table->find(key) ? std::optional(read_role((*table)[key])) : std::nullopt;
    };
    baselines = {role("saving"), role("upstream"), role("on_ggml")};
  }
  for (const TomlValue& table : members_of(root.find("cases"))) {
    require_label(table.key(), table.line());
    cases.emplace_back(table.key(), table);
  }
  if (const auto sizes = root.find("edge")) edge = sizes->items();
}

}  // namespace fusebench
