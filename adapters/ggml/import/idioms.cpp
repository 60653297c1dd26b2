#include "adapters/ggml/import/idioms.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "adapters/ggml/library.hpp"
#include "core/kernels/moe_route.hpp"

namespace fusebench::ggml {
namespace {

using Nodes = std::vector<int>;

/// For each leaf or result, the computing nodes that read it or a view of it, in order.
std::vector<Nodes> readers_in(const ModelGraph& graph) {
  std::vector<Nodes> readers(graph.tensors.size());
  for (int node = 0; node < std::ssize(readers); ++node) {
    for (const int root : graph[node].computes() ? graph.roots_read_by(node) : Nodes()) readers[root].push_back(node);
  }
  return readers;
}

/// ggml's sorted top-k is the first columns of a whole argsort, whose other ranks nobody needs.
void join_top_k(ModelGraph& graph) {
  std::vector<std::vector<int>> users(graph.tensors.size());
  for (int node = 0; node < std::ssize(graph.tensors); ++node) {
    for (const int source : graph[node].sources) {
      if (source >= 0) users[source].push_back(node);
    }
  }
  for (size_t node = 0; node < users.size(); ++node) {
    ModelTensor& sort = graph.tensors[node];
    if (sort.op != "ARGSORT" || sort.params[0] == 0 || users[node].size() != 1) continue;
    ModelTensor& picks = graph.tensors[users[node][0]];
    const auto is_view = [&](int user) { return is_view_op(graph[user].op); };
    if (picks.op != "VIEW" || picks.offset != 0 || picks.strides != sort.strides ||
        !std::equal(sort.shape.begin(), sort.shape.end() - 1, picks.shape.begin()) ||
        std::ranges::any_of(users[users[node][0]], is_view))
      continue;
    picks.op = "TOP_K", picks.sources = sort.sources, picks.strides = Window::dense(picks.shape).strides;
    for (Size& stride : picks.strides) stride = stride * sizeof(int32_t);
    sort.op = "NONE", sort.sources = {};
  }
}

struct Router {
  int shares, picks, bias = -1;
  Nodes nodes = {};  // but for the picks; the last gives the weights
  bool normalizes = false;
  float scale = 1;
};

/// From a top-k, back to the gating and on to the weights.
std::optional<Router> router_around(int picks, const ModelGraph& graph, const std::vector<Nodes>& readers) {
  const auto is = [&](int node, const char* op) { return graph[node].op == op && !graph[node].is_output; };
  const auto source = [&](int node, int slot) { return graph[node].sources[slot]; };
  const auto sole_reader = [&](int node) { return readers[node].size() == 1 ? readers[node][0] : node; };
  const int scores = source(picks, 0);
  Router router{scores, picks};
  if (is(scores, "ADD") && graph[source(scores, 1)].shape == Shape{1, 1, 1, graph[scores].shape.back()} &&
      sole_reader(scores) == picks)
    router = {source(scores, 0), picks, source(scores, 1), {scores}};

  const int shares = router.shares;
  const bool is_plain_softmax =
      is(shares, "SOFT_MAX") && graph[shares].real(0) == 1 && source(shares, 1) < 0 && source(shares, 2) < 0;
  if (!(is_plain_softmax || is(shares, "SIGMOID")) || graph[shares].rank() > 2 || readers[shares].size() != 2)
    return std::nullopt;
  const int gather = readers[shares][1];
  if (graph[gather].op != "GET_ROWS" || source(gather, 1) != picks || graph[gather].shape.back() != 1)
    return std::nullopt;
  router.nodes.insert(router.nodes.end(), {shares, gather});

  if (readers[gather].size() == 2) {
    const int sum = readers[gather][0], clamp = sole_reader(sum), division = readers[gather][1];
    router.normalizes = is(gather, "GET_ROWS") && is(sum, "SUM_ROWS") && is(clamp, "CLAMP") &&
                        graph[source(sum, 0)].shape == graph[picks].shape && graph[clamp].real(0) == kLeastWeightSum &&
                        std::isinf(graph[clamp].real(1)) && graph[division].op == "DIV" &&
                        sole_reader(clamp) == division && source(division, 1) == clamp;
    if (router.normalizes) router.nodes.insert(router.nodes.end(), {sum, clamp, division});
  }
  if (const int next = sole_reader(router.nodes.back());
      graph[next].op == "SCALE" && graph[next].real(1) == 0 && !graph[router.nodes.back()].is_output &&
      elements_of(graph[next].shape) == elements_of(graph[picks].shape))
    router.nodes.push_back(next), router.scale = graph[next].real(0);
  return router;
}

/// Upstream fuses its router only where every view lies as llama.cpp puts it. The call `moe_route` keeps them so.
void join_routers(ModelGraph& graph) {
  const std::vector<Nodes> readers = readers_in(graph);
  for (int node = 0; node < std::ssize(readers); ++node) {
    const std::optional<Router> router = graph[node].op == "TOP_K" ? router_around(node, graph, readers) : std::nullopt;
    if (!router) continue;
    ModelTensor& picks = graph.tensors[node];
    picks.op = kRouterOp, picks.sources = {graph[router->shares].sources[0], router->bias};
    picks.params = {graph[router->shares].op == "SIGMOID", router->normalizes, std::bit_cast<int32_t>(router->scale)};
    const int weights = router->nodes.back();
    for (int view = weights; view < std::ssize(readers); ++view) {
      if (graph.root(view) == weights)
        graph.tensors[view].offset = graph[view].offset + elements_of(picks.shape) * sizeof(int32_t);
    }
    for (const int inner : router->nodes) graph.tensors[inner].op = "NONE", graph.tensors[inner].sources = {};
    graph.tensors[weights].op = "VIEW", graph.tensors[weights].sources = {node};
  }
}

/// A recurrent state is read from its cache, and the new one copied over it. A generated kernel cannot tell that each
/// thread overwrites only what it has read itself, and would run as one block. So the new state gets a cache of its
/// own.
void separate_new_states(ModelGraph& graph) {
  const std::vector<Nodes> readers = readers_in(graph);
  for (int node = 0; node < std::ssize(readers); ++node) {
    if (graph[node].op != "CPY" || !graph[node].computes() || graph[node].sources[1] < 0) continue;
    ModelTensor view = graph[graph[node].sources[1]];
    const int old = graph.root(graph[node].sources[1]);
    const auto reads_before = [&](int reader) { return reader < node && graph[reader].op != "CPY"; };
    if (graph[old].op != "NONE" || std::ranges::none_of(readers[old], reads_before)) continue;
    graph.tensors.emplace_back(ModelTensor(graph[old])).name += "_next";
    view.op = "VIEW", view.sources = {static_cast<int>(graph.tensors.size()) - 1};
    graph.tensors[node].sources[1] = static_cast<int>(graph.tensors.size());
    graph.tensors.push_back(view);
  }
}

}  // namespace

void rewrite_idioms(ModelGraph& graph) { join_top_k(graph), join_routers(graph), separate_new_states(graph); }

}  // namespace fusebench::ggml
