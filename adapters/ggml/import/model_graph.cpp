#include "adapters/ggml/import/model_graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <limits>

#include "adapters/ggml/import/idioms.hpp"
#include "adapters/ggml/library.hpp"
#include "adapters/ggml/process.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"

namespace fusebench::ggml {
namespace {

Shape shape_of(const Json& decode, const Json& prefill) {
  Shape shape;
  for (size_t axis = kAxes; axis-- > 0;) shape.emplace_back(decode[axis], prefill[axis]);
  return shape;
}

std::optional<ModelTensor> paired(const Json& decode, const Json& prefill) {
  for (const char* key : {"op", "type", "sources"}) {
    if (decode[key] != prefill[key]) return std::nullopt;
  }
  ModelTensor tensor{decode["op"],
                     decode["type"],
                     decode["name"],
                     shape_of(decode["ne"], prefill["ne"]),
                     shape_of(decode["nb"], prefill["nb"]),
                     Size(decode["offset"], prefill["offset"]),
                     decode["sources"],
                     decode["params"],
                     decode["is_output"]};
  const Size elements = elements_of(tensor.shape);
  // A view's parameters only repeat its offset.
  if ((decode["params"] != prefill["params"] && !is_view_op(tensor.op)) ||
      (elements.decode == 0) != (elements.prefill == 0) || !std::ranges::all_of(tensor.shape, &Size::is_linear))
    return std::nullopt;
  return tensor;
}

std::optional<ModelGraph> paired_graph(const Json& decode, const Json& prefill, bool is_decode, bool is_prefill) {
  if (decode.size() != prefill.size()) return std::nullopt;
  ModelGraph graph{{}, is_decode, is_prefill};
  for (size_t index = 0; index < decode.size(); ++index) {
    std::optional<ModelTensor> tensor = paired(decode[index], prefill[index]);
    if (!tensor) return std::nullopt;
    graph.tensors.push_back(std::move(*tensor));
  }
  rewrite_idioms(graph);
  return graph;
}

}  // namespace

int ModelTensor::rank() const {
  return static_cast<int>(shape.end() -
                          std::find_if(shape.begin(), shape.end() - 1, [](Size size) { return size != 1; }));
}

float ModelTensor::real(size_t param) const { return std::bit_cast<float>(params.at(param)); }

bool ModelTensor::computes() const { return op != "NONE" && !is_view_op(op) && elements_of(shape) != 0; }

int ModelGraph::root(int tensor) const {
  while (is_view_op(tensors[tensor].op)) tensor = tensors[tensor].sources[0];
  return tensor;
}

std::vector<int> ModelGraph::roots_read_by(int node) const {
  std::vector<int> roots;
  for (const int source : tensors[node].sources) {
    if (source >= 0) roots.push_back(root(source));
  }
  return roots;
}

std::vector<ModelGraph> read_model_graphs(const std::filesystem::path& model, const Build& build) {
  if (!FileBytes(model, std::numeric_limits<int64_t>::max()).view().starts_with("GGUF"))
    throw UsageError(model.string() + " is no GGUF file");
  // The first batch also clears the recurrent states, which no later one does.
  const Json request = {{"library", build.library("llama").string()},
                        {"path", model.string()},
                        {"context_size", kContextSize},
                        {"tokens", {1, kPrefillTokens, 1}}};
  Process process(build, {{"LD_PRELOAD", shim_file(build.shim("llama"))}});
  try {
    const Json batches = process.ask("graphs", request);
    const Json &prefill = batches[1], &decode = batches[2];
    if (std::optional<ModelGraph> both = paired_graph(decode, prefill, true, true)) return {std::move(*both)};
    return {paired_graph(decode, decode, true, false).value(), paired_graph(prefill, prefill, false, true).value()};
  } catch (const UsageError& cause) {
    throw UsageError(fmt::format("{}: {}", model.string(), cause.what()));
  } catch (const DeviceError& cause) {
    throw UsageError(fmt::format("{}: this llama.cpp cannot build its graph: {}", model.string(), cause.what()));
  }
}

}  // namespace fusebench::ggml
