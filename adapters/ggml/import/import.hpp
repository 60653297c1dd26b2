// From a model's graphs to chain files, and a model file that counts them.
#pragma once

#include <map>

#include "adapters/ggml/import/model_graph.hpp"

namespace fusebench::ggml {

/// How often something occurs in a decoded token, and in a prefill.
struct Occurrences {
  int64_t decode = 0;
  int64_t prefill = 0;
};

struct ImportedChain {
  std::string op;
  std::string text;
  size_t nodes;
  bool has_tokens;
  Occurrences count;
};

struct ImportedModel {
  std::vector<ImportedChain> chains;
  std::vector<size_t> order;                    // of a decoded token's calls
  std::map<std::string, Occurrences> left_out;  // nodes that cut a stretch, by their op and the reason

  std::string model_file(const std::string& name) const;
};

ImportedModel import_graphs(const std::vector<ModelGraph>& graphs);

}  // namespace fusebench::ggml
