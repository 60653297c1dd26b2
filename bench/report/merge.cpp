#include "bench/report/merge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "bench/results/rivals.hpp"

namespace fusebench {
namespace {

using Key = std::vector<std::string>;

Key key_of(const Row& row) { return {row.case_name, row.variant, row.backend, row.device, condition_label(row)}; }
Key key_of(const TokenRow& row) { return {row.model, row.level, row.backend, row.device, row.mode}; }

bool failed(const Row& row) { return row.went_wrong(); }
bool failed(const TokenRow&) { return false; }

std::string outcome_of(const TokenRow& row) { return format_figure(row.median_us) + " µs"; }
std::string outcome_of(const Row& row) {
  return row.median_us ? format_figure(row.median_us) + " µs" : std::string(name_of(row.status));
}

template <class Record>
void merge_records(const std::vector<NamedResults>& files, std::vector<Record> Results::*records, Merged& merged) {
  struct Kept {
    size_t index;
    const NamedResults* file;
  };
  std::map<std::pair<Key, int>, Kept> seen;
  std::vector<Record>& all = merged.results.*records;
  for (const NamedResults& file : files) {
    // Two devices of one name repeat a key within a file, which is no conflict.
    std::map<Key, int> repeats;
    for (const Record& record : file.results.*records) {
      Key key = key_of(record);
      const auto [found, is_new] = seen.try_emplace({key, repeats[key]++}, Kept{all.size(), &file});
      if (is_new) all.push_back(record);
      Kept& kept = found->second;
      Record& earlier = all[kept.index];
      if (earlier == record) continue;

      const bool replaces = failed(record) || !failed(earlier);
      std::erase(key, "");
      merged.conflicts.push_back(fmt::format("{}: {} in {}, {} in {}; kept the {}", fmt::join(key, ", "),
                                             outcome_of(earlier), kept.file->name, outcome_of(record), file.name,
                                             replaces ? "later" : "failure"));
      if (!replaces) continue;
      earlier = record;
      kept.file = &file;
    }
  }
}

void merge_context(const Source& source, Merged& merged) {
  RunContext& context = merged.results.context;
  const Source& first = merged.sources.front();
  const RunContext& other = source.context;
  if (other.commit != first.context.commit) {
    merged.conflicts.push_back(
        fmt::format("commit: {} in {}, {} in {}", first.context.commit, first.name, other.commit, source.name));
  }
  if (other.seed != first.context.seed) {
    merged.conflicts.push_back(
        fmt::format("seed: {} in {}, {} in {}", first.context.seed, first.name, other.seed, source.name));
  }
  context.interrupted |= other.interrupted;
  for (const DeviceInfo& device : other.devices) {
    const auto is_same = [&](const DeviceInfo& known) {
      return known.backend == device.backend && known.name == device.name && known.driver == device.driver;
    };
    if (std::ranges::none_of(context.devices, is_same)) context.devices.push_back(device);
  }
}

}  // namespace

Merged merge_results(const std::vector<NamedResults>& files) {
  Merged merged;
  merged.results.context = files.at(0).results.context;
  merged.results.benchmark_context = files.at(0).results.benchmark_context;
  std::set<std::string_view> earlier_entries;
  for (const auto& [name, results] : files) {
    merged.sources.push_back({name, results.context});
    merge_context(merged.sources.back(), merged);
    for (const std::string& entry : results.benchmarks) {
      if (!earlier_entries.contains(entry)) merged.results.benchmarks.push_back(entry);
    }
    earlier_entries.insert(results.benchmarks.begin(), results.benchmarks.end());
  }
  merge_records(files, &Results::rows, merged);
  merge_records(files, &Results::model_view, merged);
  set_rivals(merged.results.rows);
  return merged;
}

}  // namespace fusebench
