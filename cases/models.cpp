#include "cases/models.hpp"

#include <algorithm>

#include "cases/toml_file.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

constexpr int64_t kMostCalls = 10000;

std::vector<Params> read_sizes(const std::optional<TomlValue>& list) {
  std::vector<Params> sizes;
  for (const TomlValue& size : list ? list->items() : std::vector<TomlValue>()) sizes.push_back(size.params());
  return sizes;
}

/// `names` has one for each use, and is empty for one that a token never calls.
std::vector<size_t> read_order(const TomlValue& layers, const std::vector<std::string>& names) {
  std::vector<size_t> order;
  for (const TomlValue& layer : layers.items()) {
    for (const TomlValue& name : layer.items()) order.push_back(name.position_among("use with calls", names));
  }
  for (size_t use = 0; use < names.size(); ++use) {
    if (!names[use].empty() && std::ranges::count(order, use) == 0)
      layers.fail("it lacks '" + names[use] + "'; where two uses have one op, give each a name");
  }
  return order;
}

}  // namespace

OpUse read_use(const TomlValue& table) {
  table.allow_keys({"ops", "params", "calls", "sizes", "smoke", "name", "upstream", "upstream_fill", "folded_on"});
  OpUse use{.ops = {},
            .params = table.find("params") ? table["params"].params() : Params(),
            .calls_per_token = table.find("calls") ? table["calls"].whole(0, kMostCalls) : 0,
            .sizes = table.find("sizes") ? std::optional(read_sizes(table["sizes"])) : std::nullopt,
            .smoke = read_sizes(table.find("smoke"))};
  for (const TomlValue& name : table["ops"].items()) use.ops.push_back(name.text());
  if (use.ops.empty()) table["ops"].fail("it must name at least one op");
  if (const auto role = table.find("upstream")) use.upstream = read_role(*role);
  if (const auto bytes = table.find("upstream_fill")) use.upstream_fill_bytes = bytes->whole(1, kMaxSize);
  if (const auto backends = table.find("folded_on")) {
    for (const TomlValue& name : backends->items()) {
      const std::vector<std::string> known = {"cpu", "cuda", "vulkan", "ggml"};
      use.folded_on.push_back(known[name.position_among("backend", known)]);
    }
  }
  return use;
}

Model read_model(const TomlFile& file) {
  const TomlValue root = file.root();
  root.allow_keys({"model", "featured", "use", "layers", "note"});
  Model model{root["model"].label(), {}, root.find("featured") && root["featured"].flag()};
  std::vector<std::string> names;
  for (const TomlValue& table : root["use"].items()) {
    const OpUse& use = model.uses.emplace_back(read_use(table));
    names.push_back(use.calls_per_token == 0 ? "" : table.find("name") ? table["name"].text() : use.ops.back());
  }
  if (model.uses.empty()) root["use"].fail("a model needs at least one");
  if (const auto layers = root.find("layers")) model.order = read_order(*layers, names);
  if (const auto note = root.find("note")) model.note = trimmed(note->text());
  return model;
}

const std::vector<Model>& known_models() {
  static const std::vector<Model> models = [] {
    std::vector<Model> all;
    for (const auto& [path, file] : registry<EmbeddedFile>()) {
      if (path.starts_with("cases/models/")) all.push_back(read_model(TomlFile(path, file.text)));
    }
    std::ranges::stable_sort(all, std::greater(), &Model::featured);
    return all;
  }();
  return models;
}

}  // namespace fusebench
