#include "adapters/ggml/import/capture.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <map>
#include <span>

#include "adapters/ggml/library.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench::ggml {
namespace {

std::string errors;

struct Capture {
  Json tensors = Json::array();
  std::map<const ggml_tensor*, int> numbers;

  /// A node's sources that are no nodes before it are leaves.
  int add(const ggml_tensor* tensor) {
    if (tensor == nullptr) return -1;
    if (const auto known = numbers.find(tensor); known != numbers.end()) return known->second;
    const Fields own = fields(tensor);
    std::vector<int> sources;
    for (const ggml_tensor* source : std::span(own.src, own.op == std::string_view("NONE") ? 0 : api().sources))
      sources.push_back(source == tensor ? -1 : add(source));
    tensors.push_back({{"op", own.op},
                       {"type", own.type},
                       {"name", valid_utf8(own.name)},
                       {"ne", std::vector(own.ne, own.ne + kAxes)},
                       {"nb", std::vector(own.nb, own.nb + kAxes)},
                       {"offset", own.view_offs},
                       {"sources", sources},
                       {"params", std::vector(own.op_params, own.op_params + api().op_params)},
                       {"is_output", own.is_output}});
    return numbers[tensor] = static_cast<int>(tensors.size()) - 1;
  }
};

}  // namespace

Json capture_graphs(const Json& request) {
  load_library(request["library"]);
  const auto take_graphs =
      reinterpret_cast<decltype(&fusebench_llama_graphs)>(dlsym(RTLD_DEFAULT, "fusebench_llama_graphs"));
  if (take_graphs == nullptr) throw Unavailable("the shim for llama.cpp could not be preloaded");
  const std::string path = request["path"];
  const std::vector<int> tokens = request["tokens"];
  std::vector<Capture> captures(tokens.size());
  const GraphRequest graphs{
      .path = path.c_str(),
      .context_size = request["context_size"],
      .tokens = tokens.data(),
      .batches = static_cast<int>(tokens.size()),
      .on_node = [](void* user, int batch, ggml_tensor* node) { static_cast<Capture*>(user)[batch].add(node); },
      .user = captures.data(),
      .on_error = [](const char* text) { errors += text; }};
  if (const char* failure = take_graphs(&graphs)) {
    // Each layer of llama.cpp then says that it failed too.
    throw UsageError(fmt::format("this llama.cpp {}: {}", failure, printable(split(errors, '\n').front())));
  }
  Json all = Json::array();
  for (Capture& capture : captures) all.push_back(std::move(capture.tensors));
  return all;
}

}  // namespace fusebench::ggml
