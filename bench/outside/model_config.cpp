// Keys and rules are those of transformers' configuration classes. Their defaults for sizes are not: a size that a
// file leaves out is an error, since a default would time some other model.

#include "bench/outside/model_config.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "bench/results/json.hpp"
#include "cases/parameter.hpp"
#include "cases/suites.hpp"
#include "core/arithmetic.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

constexpr int64_t kMaxLayers = 4096;
constexpr int64_t kMaxFileBytes = 16 * kMiB;

std::string excerpt(const Json& value) { return printable(valid_utf8(compact(value).substr(0, 40))); }

/// One JSON object of a config. As in Python, a null is the same as no value.
class Section {
 public:
  explicit Section(const Json& json, std::string prefix = {}) : json_(&json), prefix_(std::move(prefix)) {}

  bool has(const std::string& key) const { return json_->contains(key) && !json_->at(key).is_null(); }

  double positive(const std::string& key) const {
    if (!at(key).is_number() || at(key).get<double>() <= 0) reject(key, "a positive number");
    return at(key).get<double>();
  }

  int64_t size(const std::string& key, int64_t most = kMaxSize) const {
    const double value = at(key).is_number() ? at(key).get<double>() : 0;
    if (value < 1 || value > static_cast<double>(most) || value != std::floor(value)) {
      reject(key, fmt::format("a whole number from 1 to {}", most));
    }
    return static_cast<int64_t>(value);
  }

  int64_t size_or(const std::string& key, int64_t fallback) const { return has(key) ? size(key) : fallback; }
  int64_t layers() const { return size("num_hidden_layers", kMaxLayers); }

  std::string text(const std::string& key) const {
    if (!at(key).is_string()) reject(key, "a string");
    return at(key).get<std::string>();
  }

  Section section(const std::string& key) const {
    if (!at(key).is_object()) reject(key, "an object");
    return Section(at(key), prefix_ + key + ".");
  }

  int64_t length(const std::string& key) const { return has(key) ? std::ssize(at(key)) : 0; }

  /// How many layers a list marks with one of `marks`. It may go on past them, for layers that only draft tokens.
  int64_t count_layers(const std::string& key, const std::vector<Json>& marks) const {
    const Json& list = at(key);
    if (!list.is_array() || std::ssize(list) < layers()) reject(key, fmt::format("a list of {} layers", layers()));
    return std::count_if(list.begin(), list.begin() + layers(),
                         [&](const Json& layer) { return std::ranges::count(marks, layer) > 0; });
  }

  /// `total`, which the message calls `what`, divided by a key's value.
  int64_t share(std::string_view what, double total, const std::string& key, int64_t divisor) const {
    if (total > static_cast<double>(kMaxSize) || total < 1 || static_cast<int64_t>(total) % divisor != 0) {
      throw UsageError(fmt::format("{} is {}, which '{}{}' ({}) must divide", what, total, prefix_, key, divisor));
    }
    return static_cast<int64_t>(total) / divisor;
  }

 private:
  const Json& at(const std::string& key) const {
    if (!json_->contains(key)) throw UsageError(fmt::format("the key '{}{}' is missing", prefix_, key));
    return json_->at(key);
  }

  [[noreturn]] void reject(const std::string& key, std::string_view wanted) const {
    throw UsageError(fmt::format("'{}{}' is {}, but must be {}", prefix_, key, excerpt(at(key)), wanted));
  }

  const Json* json_;
  std::string prefix_;
};

using Uses = std::vector<OpUse>;

Uses scan_uses(const Section& config, int64_t d_state, int64_t head_dim, int64_t heads, const std::string& groups_key,
               int64_t groups, int64_t layers) {
  config.share("the number of heads", static_cast<double>(heads), groups_key, groups);
  return {scan_use(d_state, head_dim, heads, groups, layers)};
}

/// A hybrid layer has a scan too. transformers computes mamba_headdim anew, and so it is only the second choice.
Uses read_zamba2(const Section& config) {
  const int64_t heads = config.size("n_mamba_heads");
  const bool is_stated = config.has("mamba_headdim") && !(config.has("mamba_expand") && config.has("hidden_size"));
  const int64_t head_dim =
      is_stated ? config.size("mamba_headdim")
                : config.share("mamba_expand * hidden_size",
                               config.positive("mamba_expand") * static_cast<double>(config.size("hidden_size")),
                               "n_mamba_heads", heads);
  return scan_uses(config, config.size("mamba_d_state"), head_dim, heads, "mamba_ngroups", config.size("mamba_ngroups"),
                   config.layers());
}

Uses read_mamba2(const Section& config) {
  return scan_uses(config, config.size("state_size"), config.size("head_dim"), config.size("num_heads"), "n_groups",
                   config.size("n_groups"), config.layers());
}

/// The original Mamba-2 checkpoints have no model_type, and leave out what equals mamba_ssm's defaults.
Uses read_mamba_ssm(const Section& config) {
  const Section ssm = config.section("ssm_cfg");
  const std::string layer = ssm.has("layer") ? ssm.text("layer") : "Mamba1";
  if (layer != "Mamba2") {
    throw UsageError(
        fmt::format("the architecture '{}' is not supported; 'ssm_cfg.layer' must be Mamba2", printable(layer)));
  }
  const int64_t head_dim = ssm.size_or("headdim", 64);
  const int64_t width = ssm.size_or("d_ssm", ssm.size_or("expand", 2) * config.size("d_model"));
  const int64_t heads = ssm.share("the scan's width", static_cast<double>(width), "headdim", head_dim);
  const int64_t layers = config.size("n_layer", kMaxLayers);
  return scan_uses(ssm, ssm.size_or("d_state", 128), head_dim, heads, "ngroups", ssm.size_or("ngroups", 1),
                   std::max<int64_t>(layers - config.length("attn_layer_idx"), 0));
}

/// Each layer gates its attention and its feed-forward block. Only a model with an indexer builds masks.
Uses read_qwen4exp(const Section& config) {
  Uses uses = {gate_use(config.size("hidden_size"), config.size("hc_count"), 2 * config.layers())};
  if (!config.has("indexer_budget") && !config.has("indexer_compress_ratio") && !config.has("indexer_n_heads")) {
    return uses;
  }
  const int64_t block = config.size("indexer_compress_ratio");
  const int64_t k = config.share("indexer_budget", static_cast<double>(config.size("indexer_budget")),
                                 "indexer_compress_ratio", block);
  const int64_t indexed = config.has("layer_types")
                              ? config.count_layers("layer_types", {"full_attention", "indexed_attention"})
                              : config.layers() / config.size_or("full_attention_interval", 4);
  uses.push_back(block_mask_use(block, k, "zero", indexed));
  return uses;
}

Uses read_deepseek_v32(const Section& config) { return {cell_mask_use(config.size("index_topk"), config.layers())}; }

/// Only the layers with compressed sparse attention select.
Uses read_deepseek_v4(const Section& config) {
  const int64_t sparse = config.has("layer_types") ? config.count_layers("layer_types", {"compressed_sparse_attention"})
                         : config.has("compress_ratios") ? config.count_layers("compress_ratios", {4})
                                                         : std::max<int64_t>(config.layers() - 2, 0) / 2;
  return {gate_with_comb_use(config.size("hidden_size"), config.size("hc_mult"), 2 * config.layers()),
          cell_mask_use(config.size("index_topk"), sparse)};
}

struct Architecture {
  std::string model_type;
  std::string name;
  Uses (*read)(const Section&);
};

const std::vector<Architecture> kArchitectures = {
    {"zamba2", "zamba2", read_zamba2},
    {"mamba2", "mamba2", read_mamba2},
    {"qwen4_exp", "qwen4exp", read_qwen4exp},
    {"qwen4_exp_text", "qwen4exp", read_qwen4exp},
    {"deepseek_v32", "deepseek-v3.2", read_deepseek_v32},
    {"deepseek_v4", "deepseek-v4", read_deepseek_v4},
};

Model model_of(const Section& root) {
  const auto named = [](const std::string& name, Uses uses) { return Model{name + "-config", std::move(uses), true}; };
  if (!root.has("model_type") && root.has("ssm_cfg")) return named("mamba2", read_mamba_ssm(root));

  // A model that also sees images keeps its language model's sizes one level down.
  const Section text = root.has("text_config") ? root.section("text_config") : root;
  const std::string type = (text.has("model_type") ? text : root).text("model_type");
  const auto found = std::ranges::find(kArchitectures, lower_case(type), &Architecture::model_type);
  if (found != kArchitectures.end()) return named(found->name, found->read(text));

  std::vector<std::string> known;
  known.reserve(kArchitectures.size());
  for (const Architecture& architecture : kArchitectures) known.push_back(architecture.model_type);
  throw UsageError(
      fmt::format("the architecture '{}' is not supported; 'model_type' must be one of {}. For other "
                  "models, give the sizes with --op and --set",
                  printable(type), fmt::join(known, ", ")));
}

}  // namespace

Model parse_model_config(std::string_view bytes) {
  const Json json = parse_json(decoded_text(bytes));
  if (!json.is_object()) throw UsageError("it must hold one JSON object");
  Model model = model_of(Section(json));
  suite_cases("models", {model});  // throws for sizes that pass the limits
  return model;
}

Model read_model_config(std::filesystem::path path) {
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) path /= "config.json";
  if (const auto size = std::filesystem::file_size(path, error); !error && size > kMaxFileBytes) {
    throw UsageError(fmt::format("{} is too large for a config; name the model's config.json", path.string()));
  }
  const std::string bytes = read_file(path);
  try {
    return parse_model_config(bytes);
  } catch (const UsageError& cause) {
    throw UsageError(fmt::format("{}: {}", path.string(), cause.what()));
  }
}

}  // namespace fusebench
