#include "adapters/ggml/import/import.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "adapters/ggml/import/chain_writer.hpp"
#include "cases/chain_file/chain_op.hpp"
#include "core/json.hpp"

namespace fusebench::ggml {
namespace {

constexpr size_t kMostCallsInName = 3;

void add_one(Occurrences& count, const ModelGraph& graph) {
  count.decode += graph.is_decode, count.prefill += graph.is_prefill;
}

/// The reader has the last word on what a chain may say, so nothing is written that it would refuse.
void require_readable(const ChainWriter& writer, const std::string& text) {
  try {
    read_chain_op(TomlFile("", text));
  } catch (const UsageError& refusal) {
    const std::string_view message = refusal.what();
    const size_t line = message.rfind("line "), cause = message.find(": ", line);
    if (cause == std::string::npos) throw InexpressibleNode(writer.node_at(0), refusal.what());
    throw InexpressibleNode(writer.node_at(std::stoi(std::string(message.substr(line + 5)))),
                            std::string(message.substr(cause + 2)));
  }
}

/// After its most telling calls: a recurrence or a reduction says more than a product or a move.
std::string name_of(size_t number, const std::vector<std::string>& calls) {
  const auto plainness = [](const std::string& call) {
    static const std::set<std::string> kMoves = {"cast", "concat", "cont", "cpy", "get_rows", "repeat"};
    static const std::set<std::string> kArithmetic = {"add", "div", "mul", "scale", "sub"};
    return call.starts_with("ssm_") || call == "gated_delta_net" ? 0
           : kMoves.contains(call)                               ? 3
                                                                 : 1 + kArithmetic.contains(call);
  };
  std::vector<std::string> chosen;
  for (const std::string& call : calls) {
    if (std::ranges::count(chosen, call) == 0) chosen.push_back(call);
  }
  while (chosen.size() > kMostCallsInName)
    chosen.erase(std::max_element(chosen.rbegin(), chosen.rend(),
                                  [&](const auto& a, const auto& b) { return plainness(a) < plainness(b); })
                     .base() -
                 1);
  return fmt::format("s{:02}_{}", number, fmt::join(chosen, "_"));
}

class Importer {
 public:
  ImportedModel model;

  void add(const ModelGraph& graph) {
    for (const Stretch& stretch : expressible_stretches(graph)) {
      const auto [known, is_new] = numbers_.try_emplace(anonymous_text(graph, stretch), model.chains.size());
      if (is_new) model.chains.push_back(chain_of(graph, stretch));
      add_one(model.chains[known->second].count, graph);
      if (graph.is_decode) model.order.push_back(known->second);
    }
  }

 private:
  std::string anonymous_text(const ModelGraph& graph, const Stretch& stretch) {
    const ChainWriter writer(graph, stretch, false);
    std::string text = writer.file("stretch", "");
    if (!readable_.contains(text)) require_readable(writer, text);
    readable_.insert(text);
    return text;
  }

  /// Cuts at each node that cannot be written, until none is left.
  std::vector<Stretch> expressible_stretches(const ModelGraph& graph) {
    for (std::set<int> cuts;;) {
      const size_t cuts_before = cuts.size();
      std::vector<Stretch> stretches = stretches_of(graph, cuts);
      for (const Stretch& stretch : stretches) {
        try {
          anonymous_text(graph, stretch);
        } catch (const InexpressibleNode& cause) {
          cuts.insert(cause.node);
          add_one(model.left_out[fmt::format("{}: {}", graph[cause.node].op, cause.what())], graph);
        }
      }
      if (cuts.size() == cuts_before) return stretches;
    }
  }

  ImportedChain chain_of(const ModelGraph& graph, const Stretch& stretch) const {
    const ChainWriter writer(graph, stretch, true);
    const std::string op = name_of(model.chains.size() + 1, writer.calls());
    const char* batch = !graph.is_prefill ? "at decode" : !graph.is_decode ? "at prefill" : "at decode and at prefill";
    return {op,
            writer.file(op, fmt::format("As llama.cpp builds it {}", batch)),
            stretch.nodes.size(),
            writer.has_tokens(),
            {}};
  }

  std::map<std::string, size_t> numbers_;
  std::set<std::string> readable_;
};

}  // namespace

std::string ImportedModel::model_file(const std::string& name) const {
  std::string note = "Left out: matrix products and attention";
  for (const auto& [what, count] : left_out) {
    if (count.decode > 0) note += fmt::format("; {} × {}", count.decode, what);
  }
  // A JSON string is a TOML string too.
  std::string text = fmt::format("model = {}\nnote = {}\nlayers = [[", compact(name), compact(note + "."));
  for (size_t call = 0; call < order.size(); ++call)
    text += fmt::format("{}\"{}\",", call % 3 == 0 ? "\n  " : " ", chains[order[call]].op);
  text += "\n]]\n";
  for (const ImportedChain& chain : chains) {
    text +=
        fmt::format("\n[[use]]\nops = [\"{}\"]\ncalls = {}  # and {} in a prefill\nsizes = [{}]\n", chain.op,
                    chain.count.decode, chain.count.prefill,
                    chain.has_tokens ? fmt::format("{{ n_tokens = 1 }}, {{ n_tokens = {} }}", kPrefillTokens) : "{}");
  }
  return text;
}

ImportedModel import_graphs(const std::vector<ModelGraph>& graphs) {
  Importer importer;
  for (const ModelGraph& graph : graphs) importer.add(graph);
  return importer.model;
}

}  // namespace fusebench::ggml
