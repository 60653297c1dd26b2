// Each of ggml's ops, as a call in a chain file.

#include <fmt/format.h>

#include <algorithm>

#include "adapters/ggml/import/chain_writer.hpp"
#include "adapters/ggml/import/idioms.hpp"
#include "core/text.hpp"

namespace fusebench::ggml {
namespace {

/// A larger table is an embedding, which belongs with the weights of the matrix products.
constexpr int64_t kMostTableElements = int64_t{1} << 24;

template <class... Arguments>
std::string call(std::string_view name, const Arguments&... arguments) {
  return fmt::format("{}({})", name, fmt::join(std::vector<std::string>{fmt::to_string(arguments)...}, ", "));
}

std::string own_name(const ChainWriter& writer) { return lower_case(writer.node().op); }
std::string quoted(const std::string& word) { return '"' + word + '"'; }

/// For a call whose result has the node's own shape.
template <class... Scalars>
void add_on_first(ChainWriter& writer, std::string_view name, const Scalars&... scalars) {
  writer.add_call(call(name, writer.operand(0, std::max(writer.node().rank(), writer.source(0).rank())), scalars...),
                  {writer.shape(std::max(writer.node().rank(), writer.source(0).rank()))});
}

void unary(ChainWriter& writer) {
  add_on_first(writer, own_name(writer));
  if (writer.node().op == "SQRT" || writer.node().op == "LOG") writer.require_values(0, Values::positive);
}

void with_eps(ChainWriter& writer) { add_on_first(writer, own_name(writer), writer.node().real(0)); }
void clamp(ChainWriter& writer) { add_on_first(writer, "clamp", writer.node().real(0), writer.node().real(1)); }
void top_k(ChainWriter& writer) { add_on_first(writer, "top_k", writer.shape().back().text()); }
void argsort(ChainWriter& writer) { add_on_first(writer, "argsort", quoted(writer.node().params[0] ? "desc" : "asc")); }
void repeat(ChainWriter& writer) { add_on_first(writer, "repeat", text_of(writer.shape())); }

void scale(ChainWriter& writer) {
  const ModelTensor& node = writer.node();
  node.real(1) == 0 ? add_on_first(writer, "scale", node.real(0))
                    : add_on_first(writer, "scale", node.real(0), node.real(1));
}

void soft_max(ChainWriter& writer) {
  if (writer.node().real(0) != 1 || writer.has_source(2)) throw Inexpressible("it has a scale, or sinks");
  unary(writer);
}

void fill(ChainWriter& writer) {
  writer.add_call(call("fill", text_of(writer.shape()), writer.node().real(0), quoted(writer.node().type)),
                  {writer.shape()});
}

void binary(ChainWriter& writer) {
  const std::string a = writer.operand(0), b = writer.operand(1);
  writer.add_call(call(own_name(writer), a, b), {writer.shape()});
  if (writer.node().op == "DIV") writer.require_values(1, Values::positive);
}

/// With one source, its rows hold the gate and then the value, or swapped the other way round.
void gated(ChainWriter& writer) {
  if (writer.has_source(1)) return binary(writer);
  std::array halves = {writer.window(0), writer.window(0)};
  for (Window& half : halves) half.shape.back() = writer.shape().back();
  Window& later = halves[writer.node().params[1] ? 0 : 1];
  later.offset = later.offset + later.shape.back();
  writer.add_call(call(own_name(writer), writer.operand(0, halves[0]), writer.operand(0, halves[1])), {writer.shape()});
}

/// ggml's result may have another shape, with as many elements.
void cont(ChainWriter& writer) {
  const bool converts = writer.node().type != writer.source(0).type;
  writer.add_call(
      converts ? call("cast", writer.operand(0), quoted(writer.node().type)) : call("cont", writer.operand(0)),
      {writer.window(0).shape});
}

void cpy(ChainWriter& writer) {
  if (!writer.has_source(1)) return cont(writer);
  const std::string from = writer.operand(0);
  writer.add_write(call("cpy", from, writer.operand(1)), 1, writer.shape());
}

void concat(ChainWriter& writer) {
  const int rank = writer.node().rank();
  const std::string first = writer.operand(0, rank);
  writer.add_call(call("concat", first, writer.operand(1, rank), rank - 1 - writer.node().params[0]), {writer.shape()});
}

void get_rows(ChainWriter& writer) {
  if (elements_of(writer.source(0).shape).decode > kMostTableElements) throw Inexpressible("its table is an embedding");
  const int rank = std::max({2, writer.source(0).rank(), writer.source(1).rank() + 1});
  const std::string table = writer.operand(0, rank);
  writer.add_call(call("get_rows", table, writer.operand(1, rank - 1)), {writer.shape(rank)});
  writer.require_below(1, writer.source(0).shape.end()[-2]);
}

/// Its sources are the rows, their indices and the destination.
void set_rows(ChainWriter& writer) {
  const int rank = std::max({2, writer.node().rank(), writer.source(0).rank()});
  const std::string rows = writer.operand(0, rank), index = writer.operand(1, rank - 1);
  if (!writer.has_source(2)) throw Inexpressible("this ggml does not name its destination");
  writer.add_write(call("set_rows", writer.operand(2, rank), rows, index), 2, writer.shape(rank));
  writer.require_below(1, writer.node().shape.end()[-2]);
}

void rope(ChainWriter& writer) {
  const ModelTensor& node = writer.node();
  const std::map<int, std::string> modes = {
      {0, "normal"}, {kNeox, "neox"}, {kSections, "mrope"}, {kInterleaved, "imrope"}};
  const int mode = node.params[2], rank = std::max(3, node.rank());
  if (!modes.contains(mode)) throw Inexpressible(fmt::format("its mode is {}", mode));
  const std::string source = writer.operand(0, rank), positions = writer.operand(1, 1);
  std::string keywords = fmt::format("base = {}", node.real(5));
  if (mode & kSections)
    keywords += fmt::format(", sections = [{}]", fmt::join(&node.params[11], &node.params[15], ", "));
  if (writer.has_source(2))
    keywords += ", freq_factors = " + writer.operand(2, 1), writer.require_values(2, Values::positive);
  if (node.real(6) != 1) keywords += fmt::format(", freq_scale = {}", node.real(6));
  if (node.real(8) != 1) keywords += fmt::format(", attn_factor = {}", node.real(8));
  if (node.real(7) != 0) {
    keywords += fmt::format(", ext_factor = {}, n_ctx_orig = {}, beta_fast = {}, beta_slow = {}", node.real(7),
                            node.params[4], node.real(9), node.real(10));
  }
  writer.add_call(call("rope", source, positions, node.params[1], quoted(modes.at(mode)), keywords),
                  {writer.shape(rank)});
}

std::string operands(ChainWriter& writer, std::initializer_list<int> ranks) {
  std::vector<std::string> all;
  for (const int rank : ranks) all.push_back(writer.operand(static_cast<int>(all.size()), rank));
  return fmt::to_string(fmt::join(all, ", "));
}

/// With no more axes than it needs: a reshape between it and the silu would stop upstream's fusion of the two.
void ssm_conv(ChainWriter& writer) {
  const int rank = std::max(2, writer.node().rank());
  writer.add_call(call("ssm_conv", operands(writer, {rank, 2})), {writer.shape(rank)});
}

/// Its result holds the output, and then so many snapshots of the state.
void add_recurrence(ChainWriter& writer, const std::string& arguments, const Shape& output, Shape state) {
  state.insert(state.begin(), (elements_of(writer.node().shape) - elements_of(output)) / elements_of(state));
  const std::string snapshots = state[0] == 1 ? "" : ", snapshots = " + state[0].text();
  writer.add_call(call(own_name(writer), arguments + snapshots), {output, state});
}

void ssm_scan(ChainWriter& writer) {
  Shape state = writer.source(0).shape;
  state[0] = writer.source(1).shape[0];
  add_recurrence(writer, operands(writer, {4, 4, 3, 2, 4, 4, 1}), writer.source(1).shape, state);
  writer.require_values(3, Values::negative);
  writer.require_below(6, writer.source(0).shape[0]);
}

/// ggml's beta has a last axis of 1, and its state any shape.
void gated_delta_net(ChainWriter& writer) {
  const Shape& out = writer.source(2).shape;
  const Shape state = {out[0], out[2], out[3], out[3]};
  Window beta = writer.window(4, 4), start = Window::dense(state);
  beta.shape.pop_back(), beta.strides.pop_back();
  start.offset = writer.window(5).offset;
  if (!writer.window(5).has_same_elements(start)) throw Inexpressible("its state is strided, or has several snapshots");
  std::string arguments = operands(writer, {4, 4, 4, 4});
  arguments += ", " + writer.operand(4, beta);
  add_recurrence(writer, arguments + ", " + writer.operand(5, start), out, state);
  writer.require_values(3, Values::negative), writer.require_values(4, Values::fraction);
}

void hc_comb(ChainWriter& writer) {
  writer.add_call(call("hc_comb", operands(writer, {2, 1, 1}), writer.node().real(0), writer.node().params[1]),
                  {writer.shape(3)});
}

void hc_post(ChainWriter& writer) {
  writer.add_call(call("hc_post", writer.has_source(3) ? operands(writer, {2, 3, 2, 3}) : operands(writer, {2, 3, 2})),
                  {writer.shape(3)});
}

void moe_route(ChainWriter& writer) {
  const ModelTensor& node = writer.node();
  std::string arguments =
      fmt::format("{}, k = {}, gating = {}, normalize = {}", writer.operand(0, 2), writer.shape().back().text(),
                  quoted(node.params[0] ? "sigmoid" : "softmax"), node.params[1]);
  if (node.real(2) != 1) arguments += fmt::format(", scale = {}", node.real(2));
  if (writer.has_source(1)) arguments += ", bias = " + writer.operand(1, 1);
  writer.add_call(call("moe_route", arguments), {writer.shape(2), writer.shape(2)}, "_weights");
}

using Rule = void (*)(ChainWriter&);

const std::pair<std::string_view, Rule> kRules[] = {
    {"ABS COS CUMSUM EXP GELU GELU_ERF LOG NEG RELU SGN SIGMOID SILU SIN SOFTPLUS SQR SQRT SUM_ROWS TANH", unary},
    {"ADD DIV MUL SUB", binary},
    {"GEGLU REGLU SWIGLU", gated},
    {"L2_NORM NORM RMS_NORM", with_eps},
    {"CONT DUP", cont},
    {"ARGSORT", argsort},
    {"CLAMP", clamp},
    {"CONCAT", concat},
    {"CPY", cpy},
    {"DSV4_HC_COMB", hc_comb},
    {"DSV4_HC_POST", hc_post},
    {"FILL", fill},
    {"GATED_DELTA_NET", gated_delta_net},
    {"GET_ROWS", get_rows},
    {kRouterOp, moe_route},
    {"REPEAT", repeat},
    {"ROPE", rope},
    {"SCALE", scale},
    {"SET_ROWS", set_rows},
    {"SOFT_MAX", soft_max},
    {"SSM_CONV", ssm_conv},
    {"SSM_SCAN", ssm_scan},
    {"TOP_K", top_k}};

}  // namespace

void write_call(ChainWriter& writer) {
  for (const auto& [ops, rule] : kRules) {
    if (std::ranges::count(split(ops, ' '), writer.node().op) > 0) return rule(writer);
  }
  throw Inexpressible("chain files have no call for it");
}

}  // namespace fusebench::ggml
