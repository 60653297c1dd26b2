#include "bench/report/labels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace fusebench {
namespace {

using Labels = std::map<std::string, std::string>;

size_t distinct_in(const Labels& labels) {
  std::set<std::string> texts;
  for (const auto& [name, label] : labels) texts.insert(label);
  return texts.size();
}

/// `cases` share an op and a model.
Labels labels_within(const std::map<std::string, const Row*>& cases) {
  // The workload's size comes first, since other parameters often follow from it.
  std::vector<std::string> keys = {"n_tokens", "n_seqs", "n_kv"};
  Labels labels;
  for (const auto& [name, row] : cases) {
    labels[name] = row->model;
    for (const auto& [key, value] : row->params) {
      if (std::ranges::find(keys, key) == keys.end()) keys.push_back(key);
    }
  }
  for (const std::string& key : keys) {
    Labels longer = labels;
    for (const auto& [name, row] : cases) {
      if (row->params.has(key)) longer[name] += fmt::format(" {}={}", key, row->params.text(key));
    }
    const bool is_always_shown = key == "n_tokens" || key == "n_kv";
    if (is_always_shown || distinct_in(longer) > distinct_in(labels)) labels = std::move(longer);
  }
  if (distinct_in(labels) < labels.size()) {
    for (auto& [name, label] : labels) label = name;
  }
  return labels;
}

}  // namespace

Labels case_labels(const std::vector<Row>& rows) {
  std::map<std::pair<std::string, std::string>, std::map<std::string, const Row*>> groups;
  for (const Row& row : rows) groups[{row.op, row.model}].try_emplace(row.case_name, &row);
  Labels labels;
  for (const auto& [group, cases] : groups) labels.merge(labels_within(cases));
  return labels;
}

std::string condition_label(const Row& row) {
  return fmt::format("{}{}{}", row.mode.value_or(""), row.mode && row.cache ? ", " : "", row.cache.value_or(""));
}

std::string format_speedup(double speedup) { return speedup == 1 ? "none" : format_figure(speedup) + "×"; }

std::string level_label(const TokenRow& token) {
  if (token.level.starts_with("host_")) return fmt::format("{} scans on the host", token.host_calls);
  if (token.level == "upstream" && token.backend != "ggml") return "upstream, as we render it";
  return token.level == "deeper" ? "deeper fusions" : token.level;
}

std::string share_baseline_label(const TokenRow& token) {
  if (token.backend == "ggml" || token.ops_against == "ggml") return "in ggml";
  return token.ops_against == "unfused" ? "unfused" : "as upstream";
}

std::string precision_label(const Row& row) {
  if (row.status != Status::pass) return "";
  std::string text = row.precision_class();
  if (row.known_loss) text += ", but for " + *row.known_loss;
  if (row.untested_share > 0) text += fmt::format(", {:.3g}% untested", 100 * *row.untested_share);
  return text;
}

Table source_table(const std::vector<Source>& sources) {
  Table table{{{"run"}, {"commit"}, {"date"}, {"backend"}, {"device"}, {"driver"}}};
  for (const auto& [name, context] : sources) {
    const std::string run = context.interrupted ? name + " (interrupted)" : name;
    if (context.devices.empty()) table.rows.push_back({run, context.commit, context.date, "", "", ""});
    for (const DeviceInfo& device : context.devices) {
      table.rows.push_back({run, context.commit, context.date, device.backend,
                            device.kind == DeviceKind::gpu ? device.name : device.name + " (not a GPU)",
                            device.driver});
    }
  }
  return table;
}

}  // namespace fusebench
