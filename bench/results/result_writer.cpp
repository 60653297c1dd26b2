#include <fmt/format.h>

#include <cmath>
#include <map>

#include "bench/results/fields.hpp"
#include "bench/results/result_file.hpp"
#include "core/json.hpp"

namespace fusebench {
namespace {

template <class Record>
Json object_of(const Record& record);

Json json_of(const auto& plain) { return plain; }
Json json_of(Status status) { return name_of(status); }
Json json_of(DeviceKind kind) { return kDeviceKindNames[static_cast<int>(kind)]; }

template <class Held>
Json json_of(const std::optional<Held>& value) {
  return value ? Json(*value) : Json();
}

Json json_of(const std::vector<double>& samples) { return samples.empty() ? Json() : Json(samples); }

Json json_of(const Params& params) {
  Json object = Json::object();
  for (const auto& [name, value] : params) {
    const auto* real = std::get_if<double>(&value);
    const auto as_json = [](const auto& held) { return Json(held); };
    object[name] = real && !std::isfinite(*real) ? Json(to_string(value)) : std::visit(as_json, value);
  }
  return object;
}

template <class Record>
Json json_of(const std::vector<Record>& records) {
  Json array = Json::array();
  for (const Record& record : records) array.push_back(object_of(record));
  return array;
}

template <class Record>
Json object_of(const Record& record) {
  Json object = Json::object();
  visit_fields(record, [&](const char* name, const auto& value) { object[name] = json_of(value); });
  return object;
}

std::string context_line(const Results& results) {
  Json context = parse_json(results.benchmark_context);
  const Json ours = object_of(results.context);
  for (const auto& [name, value] : ours.items()) {
    if (name != "date" || !context.contains(name)) context[name] = value;
  }
  return compact(context);
}

/// Each case is a Google Benchmark run of its own, numbered from 0, and compare.py sorts by these numbers.
std::vector<std::string> benchmark_lines(const std::vector<std::string>& entries) {
  std::map<std::string, size_t> families;
  std::vector<std::string> lines;
  for (const std::string& text : entries) {
    Json entry = parse_json(text);
    if (entry.contains("family_index") && entry.contains("run_name")) {
      entry["family_index"] = families.try_emplace(compact(entry["run_name"]), families.size()).first->second;
    }
    lines.push_back(compact(entry));
  }
  return lines;
}

template <class Record>
std::vector<std::string> lines_of(const std::vector<Record>& records) {
  std::vector<std::string> lines;
  lines.reserve(records.size());
  for (const Record& record : records) lines.push_back(compact(object_of(record)));
  return lines;
}

std::string array_of(const std::vector<std::string>& lines) {
  return lines.empty() ? "[]" : fmt::format("[\n{}\n]", fmt::join(lines, ",\n"));
}

}  // namespace

std::string to_json(const Results& results) {
  return fmt::format(
      "{{\n\"schema_version\": {},\n\"context\": {},\n\"benchmarks\": {},\n\"results\": {},\n\"model_view\": {}\n}}\n",
      kSchemaVersion, context_line(results), array_of(benchmark_lines(results.benchmarks)),
      array_of(lines_of(results.rows)), array_of(lines_of(results.model_view)));
}

}  // namespace fusebench
