// One pass over a chain of steps, as ggml nodes.
//
// Tensors lie where the steps' views do, so the checker's poison and guard bands apply to ggml too. A step that reads
// what an earlier one wrote gets that step's node, so ggml sees the graph of a model and may fuse it. Where ggml's API
// dictates another layout, the tensor lies in a scratch buffer, and is copied in before or out after the timed nodes.
// Where the steps ask for ggml's allocator, every tensor is of that kind, and the allocator places it.
#pragma once

#include <set>
#include <span>
#include <vector>

#include "adapters/ggml/buffer.hpp"
#include "core/step.hpp"

namespace fusebench::ggml {

int type_of(DType type);

class NodeChain {
 public:
  /// No step needs more tensors than this in the context, views and copies included.
  static constexpr size_t kTensorsPerStep = 32;

  /// Throws Refusal for a step that this ggml cannot express. Steps may put a result where a dead one lay; without
  /// `reuses_memory` it gets a place of its own.
  NodeChain(const Context& context, std::span<const Step> steps, bool reuses_memory = true);

  std::span<ggml_tensor* const> copies_in() const { return copies_in_; }
  std::span<ggml_tensor* const> nodes() const { return nodes_; }
  std::span<ggml_tensor* const> copies_out() const { return copies_out_; }
  int64_t scratch_bytes() const { return scratch_bytes_; }

  /// Gives an address to every tensor that is neither a view nor the allocator's.
  void attach(Buffer& memory, int64_t base, Buffer& scratch, int64_t scratch_base) const;
  /// Once the allocator has placed its own.
  void finish_attaching() const;

  // The rest is for the code that translates a step.

  template <class... Arguments>
  ggml_tensor* make(std::string_view name, Arguments... arguments) const {
    return context_->make(name, arguments...);
  }

  ggml_tensor* read(const View& view);
  /// For an operand that ggml takes only if its last `axes` axes are contiguous.
  ggml_tensor* read_packed(const View& view, int axes = kAxes);
  /// For an input of indices, in the type that llama.cpp gives the rows of its caches.
  ggml_tensor* read_as_i64(const View& view);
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
  /// What was written there must reach memory, even if a later step reads it.
  void keep_result(const View& view);
  ggml_tensor* in_scratch(ggml_tensor* tensor);

 private:
  struct Placement {
    ggml_tensor* tensor;
    int64_t offset;
    bool is_scratch;
  };

  /// A leaf over a result's bytes, which keeps the timed nodes out of the graph of copies.
  struct Alias {
    ggml_tensor* tensor;
    const ggml_tensor* owner;
    int64_t offset;
  };

  struct Input {
    View view;
    ggml_tensor* original;
    ggml_tensor* copy;
  };

  struct Writer {
    View view;
    ggml_tensor* node;
    int64_t offset = 0;
    bool is_aside = false;
    bool was_read = false;
    bool is_kept = false;
  };

  ggml_tensor* new_tensor(const View& like) const;
  ggml_tensor* input(const View& view);
  ggml_tensor* add_to_scratch(ggml_tensor* tensor);
  ggml_tensor* packed_copy(const View& view);
  Writer* writer_of(const View& view);
  void add_writer(Writer writer);
  ggml_tensor* view_of(ggml_tensor* tensor, const View& layout);
  ggml_tensor* contents(const Writer& writer);

  const Context* context_;
  bool reuses_memory_;
  bool uses_allocator_;
  std::vector<ByteRange> written_;  // by any step, where the allocator is used
  std::set<int64_t> used_offsets_;
  std::vector<Placement> placements_;
  std::vector<Alias> aliases_;
  std::vector<Input> packed_inputs_, leaves_;
  std::vector<ggml_tensor*> zeros_;
  std::vector<Writer> writers_;
  std::vector<ggml_tensor*> copies_in_;
  std::vector<ggml_tensor*> nodes_;
  std::vector<ggml_tensor*> copies_out_;
  int64_t scratch_bytes_ = 0;
};

/// Registered under its kernel's name.
using Translator = void (*)(const Step& step, NodeChain& chain);

/// Adds the nodes of one step.
void translate(const Step& step, NodeChain& chain);

}  // namespace fusebench::ggml
