#include "adapters/ggml/node_chain.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "adapters/ggml/library.hpp"
#include "core/arithmetic.hpp"
#include "core/errors.hpp"

namespace fusebench::ggml {
namespace {

// Covers the alignment that any of ggml's backends asks of a tensor.
constexpr int64_t kScratchAlignment = 256;

/// ggml lists axes fastest first.
std::array<int64_t, kAxes> extents_of(const View& view) {
  if (view.rank() > kAxes) throw Refusal("ggml's tensors have at most four axes");
  std::array<int64_t, kAxes> extents = {1, 1, 1, 1};
  std::ranges::reverse_copy(view.shape, extents.begin());
  return extents;
}

/// ggml compares the strides of single-element axes too, and expects those of a packed tensor.
void set_strides(ggml_tensor* tensor, const View& view) {
  const Fields own = fields(tensor);
  size_t packed = size_of(view.type);
  for (int axis = 0; axis < kAxes; ++axis) {
    own.nb[axis] = own.ne[axis] == 1 ? packed : view.stride[view.rank() - 1 - axis] * size_of(view.type);
    packed = own.nb[axis] * own.ne[axis];
  }
}

bool has_packed_axes(View view, int axes) {
  while (view.rank() > axes) view = view.select(0, 0);
  return view.is_dense();
}

bool has_shape(const ggml_tensor* tensor, const View& view) {
  return std::ranges::equal(std::span(fields(tensor).ne, kAxes), extents_of(view));
}

bool same_elements(const View& a, const View& b) {
  if (a.offset != b.offset || a.shape != b.shape) return false;
  return a.stride == b.stride || (a.is_dense() && b.is_dense());
}

/// The rows of strided tensors may interleave, so their extents say nothing. Steps use such a tensor only as a whole.
bool starts_in(const View& view, const View& whole) {
  return whole.is_dense() ? whole.extent().overlaps({view.offset, view.offset + 1}) : view.offset == whole.offset;
}

}  // namespace

int type_of(DType type) {
  return type == DType::f32 ? api().type_f32 : type == DType::f16 ? api().type_f16 : api().type_i32;
}

// A view keeps its source alive for longer than the copy that the steps have in its place.
NodeChain::NodeChain(const Context& context, std::span<const Step> steps, bool reuses_memory)
    : context_(&context),
      reuses_memory_(reuses_memory && std::ranges::none_of(steps, &Step::is_view)),
      uses_allocator_(std::ranges::any_of(steps, &Step::uses_allocator)) {
  for (const Step& step : uses_allocator_ ? steps : steps.first(0)) {
    for (const Operand& output : step.outputs) written_.push_back(output.view.extent());
  }
  for (const Step& step : steps) translate(step, *this);

  // What a later step has read is an intermediate, which nobody looks for in memory.
  for (const Writer& writer : writers_) {
    const Fields node = fields(writer.node);
    if (!writer.is_aside || (writer.was_read && !writer.is_kept && !node.is_output)) continue;
    ggml_tensor* owner = node.view_src != nullptr ? node.view_src : writer.node;
    if (uses_allocator_) api().mark_output(owner);
    ggml_tensor* alias = new_tensor(writer.view);
    if (!api().is_contiguous(writer.node)) std::copy_n(node.nb, kAxes, fields(alias).nb);
    aliases_.push_back({alias, owner, static_cast<int64_t>(node.view_offs) + writer.offset});
    copies_out_.push_back(make("cpy", alias, leaf(writer.view)));
  }
}

void NodeChain::attach(Buffer& memory, int64_t base, Buffer& scratch, int64_t scratch_base) const {
  for (const Placement& place : placements_) {
    (place.is_scratch ? scratch : memory).attach(place.tensor, (place.is_scratch ? scratch_base : base) + place.offset);
  }
  for (ggml_tensor* tensor : zeros_) {
    const std::vector<std::byte> zeros(api().bytes(tensor));
    api().write(tensor, zeros.data(), 0, zeros.size());
  }
}

void NodeChain::finish_attaching() const {
  for (const Alias& alias : aliases_) attach_inside(alias.tensor, alias.owner, alias.offset);
  // In a model these come from other nodes, and upstream looks for an output over an input only among those.
  // Not every backend can copy indices.
  for (const Input& input : packed_inputs_) {
    if (uses_allocator_ && input.view.type != DType::i32) api().make_copy_of(input.copy, input.original);
  }
}

ggml_tensor* NodeChain::new_tensor(const View& like) const {
  const auto extents = extents_of(like);
  return make("new_tensor_4d", type_of(like.type), extents[0], extents[1], extents[2], extents[3]);
}

ggml_tensor* NodeChain::leaf(const View& view) {
  ggml_tensor* tensor = new_tensor(view);
  set_strides(tensor, view);
  placements_.push_back({tensor, view.offset, false});
  return tensor;
}

ggml_tensor* NodeChain::packed_copy(const View& view) {
  const auto known = std::ranges::find(packed_inputs_, view, &Input::view);
  if (known != packed_inputs_.end()) return known->copy;
  const Input& input = packed_inputs_.emplace_back(Input{view, leaf(view), in_scratch(new_tensor(view))});
  copies_in_.push_back(make("cpy", input.original, input.copy));
  return input.copy;
}

/// The allocator may overwrite an input after its last use, so it gets a copy. Caches and indices are never its to
/// place.
ggml_tensor* NodeChain::input(const View& view) {
  const auto is_written = [&](const ByteRange& range) { return range.overlaps(view.extent()); };
  if (uses_allocator_ && view.is_dense() && view.type != DType::i32 && std::ranges::none_of(written_, is_written))
    return packed_copy(view);
  // A fusion may ask that two of its nodes read one and the same tensor.
  const auto known = std::ranges::find(leaves_, view, &Input::view);
  return known != leaves_.end() ? known->original : leaves_.emplace_back(Input{view, leaf(view), nullptr}).original;
}

ggml_tensor* NodeChain::read_as_i64(const View& view) {
  const auto extents = extents_of(view);
  ggml_tensor* wide = make("new_tensor_4d", api().type_i64, extents[0], extents[1], extents[2], extents[3]);
  // ggml converts nothing to i64, so the indices are copied into the low halves of zeros.
  ggml_tensor* low_halves = new_tensor(view);
  std::copy_n(fields(wide).nb, kAxes, fields(low_halves).nb);
  placements_.push_back({low_halves, scratch_bytes_, true});
  zeros_.push_back(add_to_scratch(wide));
  copies_in_.push_back(make("cpy", leaf(view), low_halves));
  return wide;
}

ggml_tensor* NodeChain::read(const View& view) {
  Writer* writer = writer_of(view);
  if (writer == nullptr) return input(view);
  writer->was_read = true;
  if (same_elements(view, writer->view)) return contents(*writer);

  const ByteRange written = writer->view.extent();
  if (!writer->view.is_dense() || !api().is_contiguous(writer->node) || view.offset < written.begin ||
      view.extent().end > written.end) {
    throw Refusal("a step reads memory that is not the result of any one ggml node");
  }
  View inside = view;
  inside.offset += writer->offset - written.begin;
  return view_of(writer->node, inside);
}

ggml_tensor* NodeChain::read_packed(const View& view, int axes) {
  if (has_packed_axes(view, axes)) return read(view);
  if (!was_written(view)) return packed_copy(view);
  ggml_tensor* tensor = read(view);
  return api().is_contiguous(tensor) ? tensor : run_aside(make("cont", tensor));
}

void NodeChain::write(const View& view, ggml_tensor* node) {
  const bool is_taken = !reuses_memory_ && !used_offsets_.insert(view.offset).second;
  if (fields(node).view_src != nullptr || !view.is_dense() || is_taken || uses_allocator_) {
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
  nodes_.push_back(fields(node).view_src != nullptr ? node : in_scratch(node));
  return node;
}

void NodeChain::redirect(const View& view, ggml_tensor* node, int64_t offset) {
  add_writer({view, node, offset, true});
}

void NodeChain::keep_result(const View& view) {
  if (Writer* writer = writer_of(view)) writer->is_kept = true;
}

ggml_tensor* NodeChain::in_scratch(ggml_tensor* tensor) { return uses_allocator_ ? tensor : add_to_scratch(tensor); }

ggml_tensor* NodeChain::add_to_scratch(ggml_tensor* tensor) {
  placements_.push_back({tensor, scratch_bytes_, true});
  scratch_bytes_ += round_up(static_cast<int64_t>(api().bytes(tensor)), kScratchAlignment);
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
  ggml_tensor* view = make("view_4d", tensor, extents[0], extents[1], extents[2], extents[3], 0, 0, 0, layout.offset);
  set_strides(view, layout);
  // As llama.cpp does for a sum of experts: beside its source, a view parts no two of its readers that could fuse.
  const auto is_result = [](const ggml_tensor* node) { return !is_view_op(fields(node).op); };
  nodes_.insert(std::find_if(std::ranges::find(nodes_, tensor) + 1, nodes_.end(), is_result), view);
  return view;
}

ggml_tensor* NodeChain::contents(const Writer& writer) {
  if (writer.offset == 0 && has_shape(writer.node, writer.view)) return writer.node;
  return view_of(writer.node, View::dense(writer.view.type, writer.view.shape, writer.offset));
}

}  // namespace fusebench::ggml
