// One pass over a chain of steps, as ggml nodes.
//
// Tensors lie where the steps' views do, so the checker's poison and guard bands apply to ggml too. A step that reads
// what an earlier one wrote gets that step's node, so ggml sees the graph of a model and may fuse it. Where ggml's API
// dictates another layout, the tensor lies in a scratch buffer, and is copied in before or out after the timed nodes.
#pragma once

#include <ggml.h>

#include <span>
#include <vector>

#include "bench/outside/ggml/buffer.hpp"
#include "core/step.hpp"

namespace fusebench::ggml {

ggml_type type_of(DType type);

class NodeChain {
 public:
  /// No step needs more tensors than this in the context, views and copies included.
  static constexpr size_t kTensorsPerStep = 32;

  /// Throws Refusal for a step that this ggml cannot express.
  NodeChain(ggml_context* context, std::span<const Step> steps);

  std::span<ggml_tensor* const> copies_in() const { return copies_in_; }
  std::span<ggml_tensor* const> nodes() const { return nodes_; }
  std::span<ggml_tensor* const> copies_out() const { return copies_out_; }
  int64_t scratch_bytes() const { return scratch_bytes_; }

  /// Gives every tensor that is not a view its address.
  void attach(Buffer& memory, int64_t base, Buffer& scratch, int64_t scratch_base) const;

  // The rest is for the code that translates a step.

  ggml_context* context() const { return context_; }

  ggml_tensor* read(const View& view);
  /// For an operand that ggml takes only if its last `axes` axes are contiguous.
  ggml_tensor* read_packed(const View& view, int axes = GGML_MAX_DIMS);
  /// The memory behind a view, whatever was written to it.
  ggml_tensor* leaf(const View& view);
  bool was_written(const View& view) { return writer_of(view) != nullptr; }

  /// Runs `node`, whose result is the view's contents.
  void write(const View& view, ggml_tensor* node);
  /// Runs a node that is a view of the memory behind `view`.
  void write_through(const View& view, ggml_tensor* node);
  /// Runs a node whose result lies elsewhere.
  ggml_tensor* run_aside(ggml_tensor* node);
  /// The view's contents are now the packed elements from byte `offset` of such a node.
  void redirect(const View& view, ggml_tensor* node, int64_t offset = 0);
  ggml_tensor* in_scratch(ggml_tensor* tensor);

 private:
  struct Placement {
    ggml_tensor* tensor;
    int64_t offset;
    bool is_scratch;
  };

  struct Writer {
    View view;
    ggml_tensor* node;
    int64_t offset = 0;
    bool is_aside = false;
    bool was_read = false;
  };

  Writer* writer_of(const View& view);
  void add_writer(Writer writer);
  ggml_tensor* view_of(ggml_tensor* tensor, const View& layout);
  ggml_tensor* contents(const Writer& writer);

  ggml_context* context_;
  std::vector<Placement> placements_;
  std::vector<Writer> writers_;
  std::vector<ggml_tensor*> copies_in_;
  std::vector<ggml_tensor*> nodes_;
  std::vector<ggml_tensor*> copies_out_;
  int64_t scratch_bytes_ = 0;
};

/// Adds the nodes of one step.
void translate(const Step& step, NodeChain& chain);

}  // namespace fusebench::ggml
