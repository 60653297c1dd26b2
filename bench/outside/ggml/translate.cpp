// Each kernel of docs/kernels.md, as the ggml nodes that a model's graph would have.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string_view>

#include "bench/outside/ggml/node_chain.hpp"
#include "bench/outside/ggml/recent_ops.hpp"
#include "core/errors.hpp"

namespace fusebench::ggml {
namespace {

/// ggml repeats an operand along axes of one element, where a view says so with a stride of 0.
View without_repeats(View view) {
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.stride[axis] == 0) view.shape[axis] = 1;
  }
  return view;
}

/// [rows, columns / width, width]: ggml gathers and scatters whole rows of its own, here `width` elements long.
View in_pieces(const View& view, int64_t width) {
  View pieces = {view.type, view.offset, {1, view.columns() / width, width}, {0, view.stride.back() * width, 1}};
  if (width > 1 && view.stride.back() != 1) throw Refusal("ggml gathers only contiguous rows");
  for (int axis = view.rank() - 1; axis-- > 0;) {
    if (view.shape[axis] == 1) continue;
    if (pieces.shape[0] == 1) pieces.stride[0] = view.stride[axis];
    if (view.stride[axis] != pieces.stride[0] * pieces.shape[0]) throw Refusal("ggml needs evenly spaced rows here");
    pieces.shape[0] *= view.shape[axis];
  }
  return pieces;
}

View as_matrix(const View& view) { return in_pieces(view, 1).select(2, 0); }

ggml_tensor* read_optional(const Step& step, std::string_view name, NodeChain& chain) {
  return step.has(name) ? chain.read(step[name]) : nullptr;
}

ggml_tensor* repeated(ggml_tensor* tensor, const View& like, NodeChain& chain) {
  const Dims shape = like.with_rank(4).shape;
  return ggml_repeat_4d(chain.context(), tensor, shape[3], shape[2], shape[1], shape[0]);
}

/// The operand of a node that does not broadcast.
ggml_tensor* read_whole(const Step& step, std::string_view name, NodeChain& chain, int packed_axes = GGML_MAX_DIMS) {
  if (step[name].elements() != step["dst"].elements()) {
    throw Refusal(fmt::format("ggml's {} does not repeat its operand", step.kernel));
  }
  return chain.read_packed(step[name], packed_axes);
}

void fill(const Step& step, NodeChain& chain) {
  const View& dst = step["dst"];
  ggml_tensor* like = chain.leaf(View::dense(dst.type, dst.shape, dst.offset));
  chain.write(dst, new_fill(chain.context(), like, step.scalars.real("value")));
}

void repeat(const Step& step, NodeChain& chain) {
  chain.write(step["dst"], repeated(chain.read_packed(without_repeats(step["a"]), 1), step["dst"], chain));
}

void copy(const Step& step, NodeChain& chain) {
  chain.write_through(step["dst"], ggml_cpy(chain.context(), read_whole(step, "a", chain, 0), chain.leaf(step["dst"])));
}

void cast(const Step& step, NodeChain& chain) {
  chain.write(step["dst"], ggml_cast(chain.context(), read_whole(step, "a", chain, 0), type_of(step["dst"].type)));
}

void scale(const Step& step, NodeChain& chain) {
  chain.write(step["dst"], ggml_scale_bias(chain.context(), read_whole(step, "a", chain), step.scalars.real("scale", 1),
                                           step.scalars.real("bias", 0)));
}

void clamp(const Step& step, NodeChain& chain) {
  const bool is_input = !chain.was_written(step["a"]);
  ggml_tensor* node =
      ggml_clamp(chain.context(), read_whole(step, "a", chain), step.scalars.real("low"), step.scalars.real("high"));
  if (is_input && node->view_src != nullptr) throw Refusal("this ggml's clamp would overwrite an input");
  chain.write(step["dst"], node);
}

void sigmoid(const Step& step, NodeChain& chain) {
  chain.write(step["dst"], ggml_sigmoid(chain.context(), read_whole(step, "a", chain)));
}

/// ggml repeats only the second operand.
template <auto Function, bool Commutes>
void binary(const Step& step, NodeChain& chain) {
  const bool swap = Commutes && without_repeats(step["a"]).elements() < step["dst"].elements();
  ggml_tensor* first = read_whole(step, swap ? "b" : "a", chain, 1);
  ggml_tensor* second = chain.read_packed(without_repeats(step[swap ? "a" : "b"]), 1);
  if (first->type != type_of(step["dst"].type)) throw Refusal("ggml's result has the type of its first operand");
  chain.write(step["dst"], Function(chain.context(), first, second));
}

void silu_gate(const Step& step, NodeChain& chain) {
  ggml_tensor* gate = read_whole(step, "a", chain);
  chain.write(step["dst"], ggml_swiglu_split(chain.context(), gate, read_whole(step, "b", chain)));
}

void concat(const Step& step, NodeChain& chain) {
  ggml_tensor* first = chain.read(step["a"]);
  chain.write(step["dst"], ggml_concat(chain.context(), first, chain.read(step["b"]), 0));
}

void get_rows(const Step& step, NodeChain& chain) {
  const View table = in_pieces(without_repeats(step["src"]), step.scalars.integer("width"));
  ggml_tensor* index = chain.read_packed(as_matrix(step["index"]));
  // One table for all rows takes their indices as one list.
  if (table.shape[0] == 1) index = ggml_reshape_1d(chain.context(), index, ggml_nelements(index));
  chain.write(step["dst"], ggml_get_rows(chain.context(), chain.read(table), index));
}

void set_rows(const Step& step, NodeChain& chain) {
  if (!step["dst"].is_dense()) throw Refusal("ggml scatters only into a contiguous tensor here");
  ggml_tensor* canvas = chain.read(in_pieces(step["dst"], 1));
  ggml_tensor* values = chain.read(in_pieces(step["src"], 1));
  chain.write(step["dst"], ggml_set_rows(chain.context(), canvas, values, chain.read(as_matrix(step["index"]))));
}

void cumsum(const Step& step, NodeChain& chain) {
  chain.write(step["dst"], new_cumsum(chain.context(), chain.read_packed(step["src"])));
}

void rms_norm(const Step& step, NodeChain& chain) {
  ggml_tensor* node = ggml_rms_norm(chain.context(), chain.read_packed(step["src"], 1), step.scalars.real("eps"));
  if (step.has("weight")) node = ggml_mul(chain.context(), chain.run_aside(node), chain.read_packed(step["weight"], 1));
  chain.write(step["dst"], node);
}

void top_k(const Step& step, NodeChain& chain) {
  const int k = static_cast<int>(step["picks"].columns());
  chain.write(step["picks"], ggml_top_k(chain.context(), chain.read_packed(step["score"]), k));
}

void hc_post(const Step& step, NodeChain& chain) {
  ggml_tensor* node = new_hc_post(chain.context(), chain.read(step["x"]), chain.read(step["residual"]),
                                  chain.read(step["gate"]), read_optional(step, "comb", chain));
  // In a model the next block reads this too, so a fusion with the norm must still write it.
  ggml_set_output(node);
  chain.write(step["out"], node);
}

void ssm_scan(const Step& step, NodeChain& chain) {
  if (!step.has("ids")) throw Refusal("ggml's scan needs ids");
  const auto packed = [&](std::string_view name, int axes = GGML_MAX_DIMS) {
    return chain.read_packed(step[name], axes);
  };
  const View& snapshots = step["state_out"];
  ggml_tensor* node = chain.run_aside(new_ssm_scan(
      chain.context(),
      {packed("state"), packed("x", 2), packed("dt"), packed("A"), packed("B", 2), packed("C", 2), packed("ids")},
      snapshots.shape[0]));
  chain.redirect(step["y"], node);
  // A tensor has four axes, so snapshots and sequences share one.
  if (snapshots.is_dense()) {
    const Dims& shape = snapshots.shape;
    chain.redirect(snapshots.reshaped({shape[0] * shape[1], shape[2], shape[3], shape[4]}), node, step["y"].bytes());
  } else if (snapshots.shape[0] == 1) {
    chain.redirect(snapshots.select(0, 0), node, step["y"].bytes());
  } else {
    throw Refusal("ggml's scan writes its snapshots contiguously");
  }
}

void top_k_mask(const Step& step, NodeChain& chain) {
  chain.write(step["out"], new_top_k_mask(chain.context(), chain.read_packed(step["mask"], 1),
                                          chain.read(step["picks"]), read_optional(step, "score", chain),
                                          read_optional(step, "blocks", chain), read_optional(step, "extra", chain)));
}

/// ggml has no node that does nothing. This is the least that one can do.
void empty(const Step& /*step*/, NodeChain& chain) {
  ggml_tensor* value = chain.in_scratch(ggml_new_tensor_1d(chain.context(), GGML_TYPE_F32, 1));
  chain.run_aside(ggml_scale(chain.context(), value, 1));
}

void evict(const Step& step, NodeChain& chain) {
  constexpr int64_t kColumns = 16384;
  const int64_t rows = std::max<int64_t>(1, step["src"].bytes() / 4 / kColumns);
  const View matrix = View::dense(DType::f32, {rows, std::min(kColumns, step["src"].bytes() / 4)}, step["src"].offset);
  chain.run_aside(ggml_sum_rows(chain.context(), chain.leaf(matrix)));
}

const std::map<std::string_view, void (*)(const Step&, NodeChain&)> kTranslators = {
    {"add", binary<ggml_add, true>},
    {"cast", cast},
    {"clamp", clamp},
    {"concat", concat},
    {"copy", copy},
    {"cumsum", cumsum},
    {"empty", empty},
    {"evict", evict},
    {"fill", fill},
    {"get_rows", get_rows},
    {"hc_post", hc_post},
    {"mul", binary<ggml_mul, true>},
    {"repeat", repeat},
    {"rms_norm", rms_norm},
    {"scale", scale},
    {"set_rows", set_rows},
    {"sigmoid", sigmoid},
    {"silu_gate", silu_gate},
    {"ssm_scan", ssm_scan},
    {"sub", binary<ggml_sub, false>},
    {"top_k", top_k},
    {"top_k_mask", top_k_mask},
};

}  // namespace

void translate(const Step& step, NodeChain& chain) {
  if (step.on_host || step.kernel.ends_with("_simple")) throw OutsideDomain("this baseline is fusebench's own");
  const auto found = kTranslators.find(step.kernel);
  if (found == kTranslators.end()) {
    throw Refusal(fmt::format("ggml has no single op for {}; it fuses what it can of `unfused`", step.kernel));
  }
  found->second(step, chain);
}

}  // namespace fusebench::ggml
