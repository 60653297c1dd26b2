#include "cases/layout.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "core/arithmetic.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

using Views = std::map<std::string, View>;

/// Enough to keep 16-byte accesses possible. Only a fenced arena aligns so little.
constexpr int64_t kTensorAlignment = 16;

/// How far outside a tensor an index that is one too large lands: by a token, or else by a row.
int64_t reach_of(const View& view, const TensorSpec& spec) {
  return view.stride[spec.token_axis >= 0 ? spec.token_axis : std::max(view.rank() - 2, 0)] * size_of(view.type);
}

/// `shape` as a corner of a larger dense array.
View corner_of(const TensorSpec& spec, const Dims& larger, int64_t first_element) {
  View view = View::dense(spec.type, larger, first_element * size_of(spec.type));
  view.shape = spec.shape;
  return view;
}

View with_row_gaps(const TensorSpec& spec, int64_t gap, int64_t first_element) {
  Dims larger = spec.shape;
  larger.back() += gap;
  return corner_of(spec, larger, first_element);
}

/// Gaps on any axis, any offset, and now and then swapped axes or a stride along the rows.
View with_random_strides(const TensorSpec& spec) {
  const Random random = Random(0).fork(spec.name + format_dims(spec.shape));
  const int last = static_cast<int>(spec.shape.size()) - 1;
  const int swapped = random.below(10, 4) == 0 ? static_cast<int>(random.below(11, last + 1)) : last;
  Dims larger = spec.shape;
  for (int axis = 0; axis <= last; ++axis) larger[axis] += random.below(axis, 3);
  std::swap(larger[swapped], larger[last]);
  View view = corner_of(spec, larger, random.below(12, 5));
  std::swap(view.stride[swapped], view.stride[last]);
  for (int64_t& stride : view.stride) stride *= random.below(13, 4) == 0 ? 2 : 1;
  return view;
}

View on_its_own(const TensorSpec& spec, const std::string& style) {
  if (style == "padded") return with_row_gaps(spec, 16 / size_of(spec.type), 0);
  if (style == "misaligned") return with_row_gaps(spec, 2, 1);
  if (style == "random") return with_random_strides(spec);
  return View::dense(spec.type, spec.shape);
}

void place_shared_row(const SharedRow& row, const std::vector<TensorSpec>& specs, Arena& arena, Views& views) {
  int64_t start = -1;
  for (const SharedRow::Member& member : row.members) {
    const TensorSpec& spec = *std::ranges::find(specs, member.name, &TensorSpec::name);
    View view = View::dense(spec.type, spec.shape);
    int64_t elements = row.width;
    for (int axis = row.axis >= 0 ? row.axis : spec.token_axis; axis >= 0; --axis) {
      view.stride[axis] = elements;
      elements *= spec.shape[axis];
    }
    if (start < 0)
      start = arena.place(View::dense(spec.type, {elements}), reach_of(view, spec), kTensorAlignment).offset;
    view.offset = start + member.column * size_of(spec.type);
    views[spec.name] = view;
  }
}

/// Each tensor's slices along its token axis, side by side in rows that are a gibibyte apart.
void place_far_apart(const std::vector<TensorSpec>& specs, Arena& arena, Views& views) {
  Arena row;
  Views in_row;
  int64_t tokens = 1;
  for (const TensorSpec& spec : specs) {
    if (spec.token_axis < 0 || spec.stays_dense) continue;
    Dims one_token = spec.shape;
    tokens = std::max(tokens, std::exchange(one_token[spec.token_axis], 1));
    View& view = in_row[spec.name] = row.place(View::dense(spec.type, one_token));
    view.shape = spec.shape;
    view.stride[spec.token_axis] = kGiB / size_of(spec.type);
  }
  if (in_row.empty()) return;
  if (row.size() > kGiB) throw UsageError("layout=far needs a token's tensors to fit in 1 GiB; use smaller sizes");
  const int64_t start = arena.place(View::dense(DType::f32, {((tokens - 1) * kGiB + row.size()) / 4})).offset;
  for (auto& [name, view] : in_row) view.offset += start;
  views.merge(in_row);
}

}  // namespace

Parameter layout_parameter() {
  return {"layout", Parameter::Kind::choice, {}, {"dense", "model", "padded", "misaligned", "random", "far"}};
}

View written_part(const View& view, const TensorSpec& spec) {
  return spec.written > 0 ? view.slice(0, 0, spec.written) : view;
}

Layout lay_out(const Signature& signature, const Params& params, int64_t page_bytes) {
  std::vector<TensorSpec> specs = signature.all();
  std::erase_if(specs, [](const TensorSpec& spec) { return !spec.inside.empty(); });
  const std::string style = params.text("layout", "dense");
  const std::string only = params.text("only");

  Layout layout{Arena(page_bytes), {}, {}, {}, signature.is_repeatable};
  Views views;
  if (style == "far" && only.empty()) place_far_apart(specs, layout.arena, views);
  if (const auto alone = std::ranges::find(specs, only, &TensorSpec::name); style == "far" && alone != specs.end()) {
    // Alone, a tensor is spread along its first axis: sequences, slots or heads.
    TensorSpec spread = *alone;
    spread.token_axis = 0;
    place_far_apart({spread}, layout.arena, views);
  }
  if (style == "model") {
    for (const SharedRow& row : signature.model_rows) place_shared_row(row, specs, layout.arena, views);
  }
  for (const TensorSpec& spec : specs) {
    if (views.contains(spec.name)) continue;
    const View view = on_its_own(spec, !spec.stays_dense && (only.empty() || only == spec.name) ? style : "dense");
    views[spec.name] = layout.arena.place(view, reach_of(view, spec), kTensorAlignment);
  }
  if (params.has("overlap")) views[signature.outputs[0].name].offset = views.at(params.text("overlap")).offset;

  for (const TensorSpec& spec : signature.inputs) layout.inputs.push_back({spec.name, views[spec.name]});
  for (const TensorSpec& spec : signature.outputs) {
    if (!spec.inside.empty()) views[spec.name] = spec.part(views[spec.inside]);
    layout.outputs.push_back({spec.name, written_part(views[spec.name], spec)});
    layout.reserved.push_back(views[spec.name]);
  }
  return layout;
}

}  // namespace fusebench
