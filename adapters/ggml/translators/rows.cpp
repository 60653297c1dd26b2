// The calls of chain files that work along rows, or move them, as ggml nodes.

#include <algorithm>
#include <array>

#include "adapters/ggml/node_chain.hpp"
#include "core/errors.hpp"
#include "core/kernels/rope.hpp"
#include "core/registry.hpp"

namespace fusebench::ggml {
namespace {

ggml_tensor* as_list(ggml_tensor* tensor, const View& view, NodeChain& chain) {
  return fields(tensor).ne[0] == view.elements() ? tensor : chain.make("reshape_1d", tensor, view.elements());
}

/// Several of ggml's kernels abort on an f16 row that their backend says it supports.
ggml_tensor* read_f32_rows(const Step& step, NodeChain& chain, int packed_axes = kAxes) {
  if (step["src"].type != DType::f32) throw Refusal("ggml's " + step.kernel + " takes only f32");
  return chain.read_packed(step["src"], packed_axes);
}

void with_eps(const Step& step, NodeChain& chain) {
  chain.write(step["dst"], chain.make(step.kernel, read_f32_rows(step, chain, 1), step.scalars.real("eps")));
}

void along_rows(const Step& step, NodeChain& chain) {
  chain.write(step["dst"], chain.make(step.kernel, read_f32_rows(step, chain)));
}

void rms_norm(const Step& step, NodeChain& chain) {
  ggml_tensor* node = chain.make("rms_norm", read_f32_rows(step, chain, 1), step.scalars.real("eps"));
  if (step.has("weight")) node = chain.make("mul", chain.run_aside(node), chain.read_packed(step["weight"], 1));
  chain.write(step["dst"], node);
}

void argsort(const Step& step, NodeChain& chain) {
  const View& dst = step["dst"];
  if (step.scalars.integer("any_order") != 0) {
    return chain.write(dst, step.has("among")
                                ? chain.make("cont", chain.read(step["among"]))
                                : chain.make("top_k", read_f32_rows(step, chain), static_cast<int>(dst.columns())));
  }
  const int order = step.scalars.text("order") == "asc" ? api().ascending : api().descending;
  ggml_tensor* all = chain.make("argsort", read_f32_rows(step, chain), order);
  if (dst.columns() == fields(all).ne[0]) return chain.write(dst, all);
  chain.write(dst, chain.make("cont", chain.make("view_4d", chain.run_aside(all), dst.columns(), fields(all).ne[1],
                                                 fields(all).ne[2], fields(all).ne[3], fields(all).nb[1],
                                                 fields(all).nb[2], fields(all).nb[3], 0)));
}

void gather_rows(const Step& step, NodeChain& chain) {
  ggml_tensor* table = chain.read_packed(step["table"], 1);
  ggml_tensor* index = chain.read_packed(step["index"]);
  // One table for all rows takes their indices as one list.
  if (fields(table).ne[2] * fields(table).ne[3] == 1) index = as_list(index, step["index"], chain);
  chain.write(step["dst"], chain.make("get_rows", table, index));
}

void scatter_rows(const Step& step, NodeChain& chain) {
  ggml_tensor* rows = chain.read_packed(step["src"], 1);
  ggml_tensor* index =
      chain.was_written(step["index"]) ? chain.read_packed(step["index"], 1) : chain.read_as_i64(step["index"]);
  if (step["src"].type != DType::f32 && step["src"].type != step["dst"].type)
    throw Refusal("ggml's set_rows converts only from f32");
  chain.write_through(step["dst"], chain.make("set_rows", chain.read(step["dst"]), rows, index));
}

void ssm_conv(const Step& step, NodeChain& chain) {
  ggml_tensor* source = chain.read_packed(step["src"]);
  chain.write(step["dst"], chain.make("ssm_conv", source, chain.read_packed(step["weight"])));
}

void rope(const Step& step, NodeChain& chain) {
  const Params& scalars = step.scalars;
  const RopeAngles angles(scalars);
  ggml_tensor* source = chain.read_packed(step["src"], 1);
  ggml_tensor* positions =
      chain.read_packed(step["pos"].is_dense() ? step["pos"].reshaped({step["pos"].elements()}) : step["pos"]);
  positions = as_list(positions, step["pos"], chain);
  ggml_tensor* factors = step.has("freq_factors") ? chain.read_packed(step["freq_factors"]) : nullptr;
  const auto node_from = [&](const char* name, auto... mode) {
    return chain.make(name, source, positions, factors, static_cast<int>(2 * angles.pairs), mode...,
                      static_cast<int>(scalars.integer("n_ctx_orig")), scalars.real("base"), scalars.real("freq_scale"),
                      scalars.real("ext_factor"), scalars.real("attn_factor"), scalars.real("beta_fast"),
                      scalars.real("beta_slow"));
  };
  std::array<int, 4> sections{};
  std::ranges::copy(angles.sections, sections.begin());
  chain.write(step["dst"], angles.has_sections
                               ? node_from("rope_multi", sections.data(), angles.interleaves ? kInterleaved : kSections)
                               : node_from("rope_ext", angles.pairs_are_adjacent ? 0 : kNeox));
}

const Registration<Translator> kTranslators = {
    {"rms_norm", rms_norm},         {"norm", with_eps},     {"l2_norm", with_eps}, {"soft_max", along_rows},
    {"sum_rows", along_rows},       {"cumsum", along_rows}, {"argsort", argsort},  {"gather_rows", gather_rows},
    {"scatter_rows", scatter_rows}, {"ssm_conv", ssm_conv}, {"rope", rope}};

}  // namespace
}  // namespace fusebench::ggml
