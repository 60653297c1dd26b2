// A model's graph, as llama.cpp built it.
#pragma once

#include <array>
#include <filesystem>

#include "adapters/ggml/build.hpp"
#include "adapters/ggml/import/size.hpp"
#include "adapters/ggml/shim/api.hpp"

namespace fusebench::ggml {

constexpr int64_t kContextSize = 2 * kPrefillTokens;

struct ModelTensor {
  std::string op;  // "NONE" for a leaf
  std::string type;
  std::string name;
  Shape shape;    // all four axes
  Shape strides;  // in bytes, as the offset is
  Size offset;
  std::vector<int> sources;  // −1 for an empty slot
  std::vector<int32_t> params;
  bool is_output = false;

  /// Without leading axes of 1.
  int rank() const;
  float real(size_t param) const;
  /// Whether it is a node that launches anything.
  bool computes() const;
};

struct ModelGraph {
  std::vector<ModelTensor> tensors;  // each after its sources
  bool is_decode = false, is_prefill = false;

  const ModelTensor& operator[](int tensor) const { return tensors[tensor]; }
  /// The leaf or the computed result that a view looks at.
  int root(int tensor) const;
  /// The roots of a node's sources.
  std::vector<int> roots_read_by(int node) const;
};

/// One graph if decode's and prefill's differ only in their sizes, or else two. Throws UsageError, with the reason.
std::vector<ModelGraph> read_model_graphs(const std::filesystem::path& model, const Build& build);

}  // namespace fusebench::ggml
