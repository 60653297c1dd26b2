#include "bench/outside/ggml/node_chain.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "bench/outside/ggml/library.hpp"
#include "core/arithmetic.hpp"
#include "core/errors.hpp"

namespace fusebench::ggml {
namespace {

// Covers the alignment that any of ggml's backends asks of a tensor.
constexpr int64_t kScratchAlignment = 256;

/// ggml lists axes fastest first.
std::array<int64_t, GGML_MAX_DIMS> extents_of(const View& view) {
  if (view.rank() > GGML_MAX_DIMS) throw Refusal("ggml's tensors have at most four axes");
  std::array<int64_t, GGML_MAX_DIMS> extents = {1, 1, 1, 1};
  std::ranges::reverse_copy(view.shape, extents.begin());
  return extents;
}

/// ggml compares the strides of single-element axes too, and expects those of a packed tensor.
void set_strides(ggml_tensor* tensor, const View& view) {
  size_t packed = size_of(view.type);
  for (int axis = 0; axis < GGML_MAX_DIMS; ++axis) {
    tensor->nb[axis] = tensor->ne[axis] == 1 ? packed : view.stride[view.rank() - 1 - axis] * size_of(view.type);
    packed = tensor->nb[axis] * tensor->ne[axis];
  }
}

bool has_packed_axes(View view, int axes) {
  while (view.rank() > axes) view = view.select(0, 0);
  return view.is_dense();
}

bool has_shape(const ggml_tensor* tensor, const View& view) { return std::ranges::equal(tensor->ne, extents_of(view)); }

bool same_elements(const View& a, const View& b) {
  if (a.offset != b.offset || a.shape != b.shape) return false;
  return a.stride == b.stride || (a.is_dense() && b.is_dense());
}

/// The rows of strided tensors may interleave, so their extents say nothing. Steps use such a tensor only as a whole.
bool starts_in(const View& view, const View& whole) {
  return whole.is_dense() ? whole.extent().overlaps({view.offset, view.offset + 1}) : view.offset == whole.offset;
}

}  // namespace

ggml_type type_of(DType type) {
  return type == DType::f32 ? GGML_TYPE_F32 : type == DType::f16 ? GGML_TYPE_F16 : GGML_TYPE_I32;
}

NodeChain::NodeChain(ggml_context* context, std::span<const Step> steps) : context_(context) {
  const AssertionsRefuse assertions_refuse;
  for (const Step& step : steps) translate(step, *this);

  // What a later step has read is an intermediate, which nobody looks for in memory.
  for (const Writer& writer : writers_) {
    const bool is_result = !writer.was_read || (writer.node->flags & GGML_TENSOR_FLAG_OUTPUT) != 0;
    if (!writer.is_aside || !is_result) continue;
    // A leaf over the same bytes keeps the timed nodes out of the graph of copies.
    const ggml_tensor* owner = writer.node->view_src != nullptr ? writer.node->view_src : writer.node;
    Placement place = *std::ranges::find(placements_, owner, &Placement::tensor);
    place.tensor = ggml_new_tensor(context_, owner->type, GGML_MAX_DIMS, extents_of(writer.view).data());
    place.offset += static_cast<int64_t>(writer.node->view_offs) + writer.offset;
    placements_.push_back(place);
    copies_out_.push_back(ggml_cpy(context_, place.tensor, leaf(writer.view)));
  }
}

void NodeChain::attach(Buffer& memory, int64_t base, Buffer& scratch, int64_t scratch_base) const {
  for (const Placement& place : placements_) {
    (place.is_scratch ? scratch : memory).attach(place.tensor, (place.is_scratch ? scratch_base : base) + place.offset);
  }
}

ggml_tensor* NodeChain::leaf(const View& view) {
  ggml_tensor* tensor = ggml_new_tensor(context_, type_of(view.type), GGML_MAX_DIMS, extents_of(view).data());
  set_strides(tensor, view);
  placements_.push_back({tensor, view.offset, false});
  return tensor;
}

ggml_tensor* NodeChain::read(const View& view) {
  Writer* writer = writer_of(view);
  if (writer == nullptr) return leaf(view);
  writer->was_read = true;
  if (same_elements(view, writer->view)) return contents(*writer);

  const ByteRange written = writer->view.extent();
  if (!writer->view.is_dense() || view.offset < written.begin || view.extent().end > written.end) {
    throw Refusal("a step reads memory that is not the result of any one ggml node");
  }
  View inside = view;
  inside.offset += writer->offset - written.begin;
  return view_of(writer->node, inside);
}

ggml_tensor* NodeChain::read_packed(const View& view, int axes) {
  if (has_packed_axes(view, axes)) return read(view);
  if (was_written(view)) {
    ggml_tensor* tensor = read(view);
    return ggml_is_contiguous(tensor) ? tensor : run_aside(ggml_cont(context_, tensor));
  }
  ggml_tensor* strided = leaf(view);
  ggml_tensor* packed = in_scratch(ggml_dup_tensor(context_, strided));
  copies_in_.push_back(ggml_cpy(context_, strided, packed));
  return packed;
}

void NodeChain::write(const View& view, ggml_tensor* node) {
  if (node->view_src != nullptr || !view.is_dense()) {
    redirect(view, run_aside(node));
  } else {
    placements_.push_back({node, view.offset, false});
    write_through(view, node);
  }
}

void NodeChain::write_through(const View& view, ggml_tensor* node) {
  nodes_.push_back(node);
  add_writer({view, node});
}

ggml_tensor* NodeChain::run_aside(ggml_tensor* node) {
  nodes_.push_back(node->view_src != nullptr ? node : in_scratch(node));
  return node;
}

void NodeChain::redirect(const View& view, ggml_tensor* node, int64_t offset) {
  add_writer({view, node, offset, true});
}

ggml_tensor* NodeChain::in_scratch(ggml_tensor* tensor) {
  placements_.push_back({tensor, scratch_bytes_, true});
  scratch_bytes_ += round_up(static_cast<int64_t>(ggml_nbytes(tensor)), kScratchAlignment);
  return tensor;
}

NodeChain::Writer* NodeChain::writer_of(const View& view) {
  const auto found = std::ranges::find_if(writers_, [&](const Writer& writer) { return starts_in(view, writer.view); });
  return found == writers_.end() ? nullptr : &*found;
}

void NodeChain::add_writer(Writer writer) {
  std::erase_if(writers_, [&](const Writer& older) { return starts_in(older.view, writer.view); });
  writers_.push_back(std::move(writer));
}

ggml_tensor* NodeChain::view_of(ggml_tensor* tensor, const View& layout) {
  const auto extents = extents_of(layout);
  ggml_tensor* view = ggml_view_4d(context_, tensor, extents[0], extents[1], extents[2], extents[3], 0, 0, 0,
                                   static_cast<size_t>(layout.offset));
  set_strides(view, layout);
  return view;
}

ggml_tensor* NodeChain::contents(const Writer& writer) {
  if (writer.offset == 0 && has_shape(writer.node, writer.view)) return writer.node;
  return view_of(writer.node, View::dense(writer.view.type, writer.view.shape, writer.offset));
}

}  // namespace fusebench::ggml
