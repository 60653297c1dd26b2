#include <fmt/format.h>

#include <cmath>
#include <span>
#include <utility>

#include "bench/results/fields.hpp"
#include "bench/results/result_file.hpp"
#include "core/arithmetic.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/json.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

constexpr int64_t kMostFileBytes = kGiB;
constexpr size_t kGlanceBytes = 4 * kMiB;

/// A JSON value and where it stands in the file, such as `results[3].status`.
struct Node {
  const Json& json;
  std::string path;

  void expect(bool holds, std::string_view wanted) const {
    if (holds) return;
    throw UsageError(fmt::format("{} should be {}, but is {}", path, wanted, valid_utf8(compact(json).substr(0, 60))));
  }
  bool has(const char* name) const { return json.contains(name) && !json.at(name).is_null(); }
  Node member(const std::string& name) const { return {json.at(name), path.empty() ? name : path + "." + name}; }
};

/// Without these a record cannot be told from another, or judged. Any other field may be absent.
std::vector<const char*> required_fields(const Row&) { return {"case", "variant", "backend", "status"}; }
std::vector<const char*> required_fields(const TokenRow&) { return {"model", "backend", "level", "median_us"}; }
std::vector<const char*> required_fields(const OpShare&) { return {"op"}; }
std::vector<const char*> required_fields(const DeviceInfo&) { return {"backend", "name", "kind"}; }
std::vector<const char*> required_fields(const RunContext&) { return {}; }

template <class Record>
requires requires(Record record) { required_fields(record); }
void read(const Node& node, Record& record);

void read(const Node& node, std::string& text) {
  node.expect(node.json.is_string(), "text");
  text = node.json.get<std::string>();
}

void read(const Node& node, bool& flag) {
  node.expect(node.json.is_boolean(), "true or false");
  flag = node.json.get<bool>();
}

void read(const Node& node, double& number) {
  node.expect(node.json.is_number(), "a number");
  number = node.json.get<double>();
}

template <std::integral Integer>
void read(const Node& node, Integer& number) {
  const auto take = [&](auto value) {
    node.expect(std::in_range<Integer>(value), "a whole number in range");
    number = static_cast<Integer>(value);
  };
  if (node.json.is_number_unsigned()) return take(node.json.get<uint64_t>());
  // Tools that hold every number as a double may have written 4 as 4.0.
  const double real = node.json.is_number() ? node.json.get<double>() : 0.5;
  node.expect(node.json.is_number_integer() || (real == std::trunc(real) && std::abs(real) < 0x1p63), "a whole number");
  take(node.json.get<int64_t>());
}

int index_of_name(const Node& node, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, node.json.is_string() ? node.json.get<std::string>() : "");
  if (found == names.end()) node.expect(false, fmt::format("one of {}", fmt::join(names, ", ")));
  return static_cast<int>(found - names.begin());
}

void read(const Node& node, Status& status) {
  constexpr std::string_view kNames[] = {name_of(Status::pass), name_of(Status::fail), name_of(Status::unsupported),
                                         name_of(Status::crashed)};
  status = static_cast<Status>(index_of_name(node, kNames));
}

void read(const Node& node, DeviceKind& kind) { kind = static_cast<DeviceKind>(index_of_name(node, kDeviceKindNames)); }

void read(const Node& node, Params& params) {
  node.expect(node.json.is_object(), "an object");
  for (const auto& [name, json] : node.json.items()) {
    const Node member = node.member(name);
    member.expect(json.is_number() || json.is_string(), "a number or text");
    Value value;
    if (json.is_string()) value = std::string();
    if (json.is_number_float()) value = 0.0;
    std::visit([&](auto& held) { read(member, held); }, value);
    params.set(name, std::move(value));
  }
}

template <class Held>
void read(const Node& node, std::optional<Held>& value) {
  read(node, value.emplace());
}

template <class Element>
void read(const Node& node, std::vector<Element>& elements) {
  node.expect(node.json.is_array(), "an array");
  for (const Json& json : node.json) {
    const Node element{json, fmt::format("{}[{}]", node.path, elements.size())};
    read(element, elements.emplace_back());
  }
}

template <class Record>
requires requires(Record record) { required_fields(record); }
void read(const Node& node, Record& record) {
  node.expect(node.json.is_object(), "an object");
  for (const char* name : required_fields(record)) {
    if (!node.has(name)) throw UsageError(fmt::format("{} has no \"{}\"", node.path, name));
  }
  visit_fields(record, [&](const char* name, auto& value) {
    if (node.has(name)) read(node.member(name), value);
  });
}

void require_known_schema(const Node& file) {
  if (!file.has("schema_version")) {
    throw UsageError("it has no \"schema_version\"; give a file written by `fusebench run --json` or `check --json`");
  }
  const Node node = file.member("schema_version");
  int64_t version = 0;
  read(node, version);
  node.expect(version >= 1, "1 or more");
  if (version > kSchemaVersion) {
    throw UsageError(fmt::format("its schema_version is {}, and this fusebench reads up to {}; update fusebench",
                                 version, kSchemaVersion));
  }
}

std::string benchmark_context_of(Json context) {
  const RunContext ours;
  visit_fields(ours, [&](const std::string& name, const auto&) {
    if (name != "date") context.erase(name);
  });
  // A date with none of Google Benchmark's other keys is ours.
  if (context.size() == 1) context.erase("date");
  return compact(context);
}

Results results_of(const Node& file) {
  require_known_schema(file);
  for (const char* name : {"context", "results"}) {
    if (!file.has(name)) throw UsageError(fmt::format("it has no \"{}\"", name));
  }
  Results results;
  read(file.member("context"), results.context);
  results.benchmark_context = benchmark_context_of(file.json.at("context"));
  read(file.member("results"), results.rows);
  if (file.has("model_view")) read(file.member("model_view"), results.model_view);
  if (file.has("benchmarks")) {
    const Node entries = file.member("benchmarks");
    entries.expect(entries.json.is_array(), "an array");
    for (const Json& entry : entries.json) results.benchmarks.push_back(compact(entry));
  }
  return results;
}

/// Parsing a large file takes long, so its start must show one of our keys, in whatever order a tool has put them.
void require_plausible(std::string_view bytes) {
  const std::string start = decoded_text(bytes.substr(0, kGlanceBytes));
  if (start.starts_with("case,")) throw UsageError("it is the CSV; give the JSON file of that run");
  const auto shows = [&](const char* key) { return start.find(key) != std::string::npos; };
  if (bytes.size() <= kGlanceBytes || shows("\"samples_us\"") || shows("\"max_error_ratio\"") ||
      shows("/manual_time\""))
    return;
  throw UsageError("it is no result file; give one written by `fusebench run --json` or `check --json`");
}

}  // namespace

Results parse_results(std::string_view text, std::string_view origin) {
  try {
    require_plausible(text);
    const std::string decoded = decoded_text(text);
    if (trimmed(decoded).empty()) throw UsageError("it is empty");
    const Json json = parse_json(decoded);
    return results_of({json, ""});
  } catch (const UsageError& error) {
    throw UsageError(printable(fmt::format("cannot read results from '{}': {}", origin, error.what())));
  }
}

Results read_results(const std::filesystem::path& path) {
  return parse_results(FileBytes(path, kMostFileBytes).view(), path.string());
}

}  // namespace fusebench
