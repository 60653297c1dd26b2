// Each kernel of docs/kernels.md, as the ggml nodes that a model's graph would have.

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <string_view>

#include "adapters/ggml/node_chain.hpp"
#include "core/errors.hpp"
#include "core/registry.hpp"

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
  return chain.make("repeat_4d", tensor, shape[3], shape[2], shape[1], shape[0]);
}

/// The operand of a node that does not broadcast.
ggml_tensor* read_whole(const Step& step, std::string_view name, NodeChain& chain, int packed_axes = kAxes) {
  if (step[name].elements() != step["dst"].elements()) {
    throw Refusal(fmt::format("ggml's {} does not repeat its operand", step.kernel));
  }
  return chain.read_packed(step[name], packed_axes);
}

void fill(const Step& step, NodeChain& chain) {
  const View& dst = step["dst"];
  ggml_tensor* like = chain.leaf(View::dense(dst.type, dst.shape, dst.offset));
  chain.write(dst, chain.make("fill", like, step.scalars.real("value")));
}

void repeat(const Step& step, NodeChain& chain) {
  chain.write(step["dst"], repeated(chain.read_packed(without_repeats(step["a"]), 1), step["dst"], chain));
}

/// Snapshots of a state, as a model writes them to its cache: a view of [snapshots, sequences, all the rest]. Upstream
/// folds only such a copy into the recurrence before it.
void copy_states(const View& from, const View& to, NodeChain& chain) {
  if (!from.is_dense() || !to.is_dense()) throw Refusal("ggml's tensors have at most four axes");
  const Dims shape = {to.shape[0], to.shape[1], to.elements() / to.shape[0] / to.shape[1]};
  ggml_tensor* cache = chain.leaf(to.reshaped(shape));
  ggml_tensor* rows =
      chain.make("view_3d", cache, shape[2], shape[1], shape[0], fields(cache).nb[1], fields(cache).nb[2], 0);
  chain.write_through(to.reshaped(shape), chain.make("cpy", chain.read(from.reshaped(shape)), rows));
}

void copy(const Step& step, NodeChain& chain) {
  if (step.is_view) {
    ggml_tensor* source = chain.read_packed(step["a"]);
    const Fields own = fields(source);
    return chain.write(step["dst"], chain.make("view_4d", source, own.ne[0], own.ne[1], own.ne[2], own.ne[3], own.nb[1],
                                               own.nb[2], own.nb[3], 0));
  }
  if (step["dst"].rank() > kAxes) return copy_states(step["a"], step["dst"], chain);
  chain.write_through(step["dst"], chain.make("cpy", read_whole(step, "a", chain, 0), chain.leaf(step["dst"])));
}

void cast(const Step& step, NodeChain& chain) {
  chain.write(step["dst"], chain.make("cast", read_whole(step, "a", chain, 0), type_of(step["dst"].type)));
}

void scale(const Step& step, NodeChain& chain) {
  chain.write(step["dst"], chain.make("scale_bias", read_whole(step, "a", chain), step.scalars.real("scale", 1),
                                      step.scalars.real("bias", 0)));
}

void clamp(const Step& step, NodeChain& chain) {
  const bool is_input = !chain.was_written(step["a"]);
  ggml_tensor* node =
      chain.make("clamp", read_whole(step, "a", chain), step.scalars.real("low"), step.scalars.real("high"));
  if (is_input && fields(node).view_src != nullptr) throw Refusal("this ggml's clamp would overwrite an input");
  chain.write(step["dst"], node);
}

void unary(const Step& step, NodeChain& chain) {
  chain.write(step["dst"], chain.make(step.kernel, read_whole(step, "a", chain)));
}

/// ggml repeats only the second operand.
void binary(const Step& step, NodeChain& chain) {
  const bool commutes = step.kernel == "add" || step.kernel == "mul";
  const bool swap = commutes && without_repeats(step["a"]).elements() < step["dst"].elements();
  ggml_tensor* first = read_whole(step, swap ? "b" : "a", chain, 1);
  ggml_tensor* second = chain.read_packed(without_repeats(step[swap ? "a" : "b"]), 1);
  if (step[swap ? "b" : "a"].type != step["dst"].type) throw Refusal("ggml's result has the type of its first operand");
  chain.write(step["dst"], chain.make(step.kernel, first, second));
}

void gated(const Step& step, NodeChain& chain) {
  ggml_tensor* gate = read_whole(step, "a", chain);
  const std::string name = step.kernel == "silu_gate" ? "swiglu" : step.kernel;
  chain.write(step["dst"], chain.make(name + "_split", gate, read_whole(step, "b", chain)));
}

void concat(const Step& step, NodeChain& chain) {
  const int64_t rank = step["dst"].rank(), axis = (step.scalars.integer("axis") + rank) % rank;
  ggml_tensor* first = chain.read(step["a"]);
  chain.write(step["dst"], chain.make("concat", first, chain.read(step["b"]), static_cast<int>(rank - 1 - axis)));
}

void get_rows(const Step& step, NodeChain& chain) {
  const View table = in_pieces(without_repeats(step["src"]), step.scalars.integer("width"));
  ggml_tensor* index = chain.read_packed(as_matrix(step["index"]));
  // One table for all rows takes their indices as one list.
  if (table.shape[0] == 1) index = chain.make("reshape_1d", index, step["index"].elements());
  chain.write(step["dst"], chain.make("get_rows", chain.read(table), index));
}

void set_rows(const Step& step, NodeChain& chain) {
  if (!step["dst"].is_dense()) throw Refusal("ggml scatters only into a contiguous tensor here");
  ggml_tensor* canvas = chain.read(in_pieces(step["dst"], 1));
  ggml_tensor* values = chain.read(in_pieces(step["src"], 1));
  chain.write(step["dst"], chain.make("set_rows", canvas, values, chain.read(as_matrix(step["index"]))));
}

void top_k(const Step& step, NodeChain& chain) {
  const int k = static_cast<int>(step["picks"].columns());
  chain.write(step["picks"], chain.make("top_k", chain.read_packed(step["score"]), k));
}

/// The signature does not tell whether a build needs a comb, and one that does dereferences the null.
bool survives(const std::function<void()>& attempt) {
  const pid_t child = fork();
  if (child == 0) {
    for (const int signal : {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGTRAP}) std::signal(signal, [](int) { _exit(1); });
    try {
      attempt();
    } catch (const Refusal&) {
      _exit(1);
    }
    _exit(0);
  }
  int status = 1;
  while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status == 0;
}

void hc_post(const Step& step, NodeChain& chain) {
  ggml_tensor *x = chain.read(step["x"]), *residual = chain.read(step["residual"]), *gate = chain.read(step["gate"]),
              *comb = read_optional(step, "comb", chain);
  const auto construct = [&] { return chain.make("dsv4_hc_post", x, residual, gate, comb); };
  if (comb == nullptr && Context::can_make("dsv4_hc_post", x, residual, gate, comb)) {
    static const bool comb_is_optional = survives(construct);
    if (!comb_is_optional) throw Refusal("this ggml's ggml_dsv4_hc_post needs a comb");
  }
  ggml_tensor* node = construct();
  // In a model the next block reads this too, so a fusion with the norm must still write it.
  api().mark_output(node);
  chain.write(step["out"], node);
}

void top_k_mask(const Step& step, NodeChain& chain) {
  chain.write(step["out"], chain.make("top_k_mask", chain.read_packed(step["mask"], 1), chain.read(step["picks"]),
                                      read_optional(step, "score", chain), read_optional(step, "blocks", chain),
                                      read_optional(step, "extra", chain)));
}

/// ggml has no node that does nothing. This is the least that one can do.
void empty(const Step& /*step*/, NodeChain& chain) {
  ggml_tensor* value = chain.in_scratch(chain.make("new_tensor_4d", api().type_f32, 1, 1, 1, 1));
  chain.run_aside(chain.make("scale", value, 1.0));
}

void evict(const Step& step, NodeChain& chain) {
  constexpr int64_t kColumns = 16384;
  const int64_t rows = std::max<int64_t>(1, step["src"].bytes() / 4 / kColumns);
  const View matrix = View::dense(DType::f32, {rows, std::min(kColumns, step["src"].bytes() / 4)}, step["src"].offset);
  chain.run_aside(chain.make("sum_rows", chain.leaf(matrix)));
}

const Registration<Translator> kTranslators = {{"add", binary},
                                               {"sub", binary},
                                               {"mul", binary},
                                               {"div", binary},
                                               {"neg", unary},
                                               {"abs", unary},
                                               {"sgn", unary},
                                               {"sqr", unary},
                                               {"sqrt", unary},
                                               {"exp", unary},
                                               {"log", unary},
                                               {"sin", unary},
                                               {"cos", unary},
                                               {"sigmoid", unary},
                                               {"silu", unary},
                                               {"tanh", unary},
                                               {"relu", unary},
                                               {"gelu", unary},
                                               {"gelu_erf", unary},
                                               {"softplus", unary},
                                               {"silu_gate", gated},
                                               {"geglu", gated},
                                               {"reglu", gated},
                                               {"cast", cast},
                                               {"clamp", clamp},
                                               {"concat", concat},
                                               {"copy", copy},
                                               {"empty", empty},
                                               {"evict", evict},
                                               {"fill", fill},
                                               {"get_rows", get_rows},
                                               {"hc_post", hc_post},
                                               {"repeat", repeat},
                                               {"scale", scale},
                                               {"set_rows", set_rows},
                                               {"top_k", top_k},
                                               {"top_k_mask", top_k_mask}};

}  // namespace

void translate(const Step& step, NodeChain& chain) {
  if (step.on_host || step.kernel.ends_with("_simple")) throw OutsideDomain("this baseline is fusebench's own");
  const auto found = registry<Translator>().find(step.kernel);
  if (step.kernel == "generated") throw OutsideDomain("ggml makes its own fusions; it fuses what it can of `unfused`");
  if (found == registry<Translator>().end()) {
    throw Refusal(fmt::format("ggml has no single op for {}; it fuses what it can of `unfused`", step.kernel));
  }
  found->second(step, chain);
  if (!step.is_result) return;
  for (const Operand& output : step.outputs) chain.keep_result(output.view);
  // No fusion drops these results, and the mark would stop upstream's: the router's own, since it passes from a view to
  // the node beneath, and the one that joins a delta net to a copy.
  ggml_tensor* last = chain.nodes().back();
  if (step.kernel != "moe_route" && step.kernel != "gated_delta_net" && fields(last).op != std::string_view("CPY"))
    api().mark_output(last);
}

}  // namespace fusebench::ggml
