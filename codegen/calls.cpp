// What each fusable kernel computes for one element of its result.
#include <numbers>
#include <numeric>

#include "codegen/expander.hpp"
#include "core/kernels/rope.hpp"
#include "core/registry.hpp"

namespace fusebench::codegen {
namespace {

using Kind = Term::Kind;
using Node = Graph::Node;
using Result = std::optional<int>;

Rule mapped(const std::string& function) {
  return [function](Expander& in, const Node& node, const Coordinates& at) {
    std::vector<int> operands;
    operands.reserve(node.inputs.size());
    for (const char* name : {"a", "b"}) {
      if (node.find(name)) operands.push_back(in.read_repeated(node[name], at));
    }
    return in.terms().apply(function, operands);
  };
}

Result moved(Expander& in, const Node& node, const Coordinates& at) {
  return in.read_repeated(node.inputs[0].second, at);
}
Result scattered(Expander& in, const Node& node, const Coordinates& at) { return in.read(node["src"], at); }
Result fill(Expander& in, const Node& node, const Coordinates& /*at*/) { return in.scalar(node, "value"); }

Result scale(Expander& in, const Node& node, const Coordinates& at) {
  const int scaled = in.terms().apply("*", {in.read_repeated(node["a"], at), in.scalar(node, "scale")});
  const int bias = in.scalar(node, "bias");
  return bias == in.terms().constant(0) ? scaled : in.terms().apply("+", {scaled, bias});
}

Result clamp(Expander& in, const Node& node, const Coordinates& at) {
  const int raised = in.terms().apply("max", {in.read_repeated(node["a"], at), in.scalar(node, "low")});
  return in.terms().apply("min", {raised, in.scalar(node, "high")});
}

/// Both parts are read, each at a coordinate that is wrapped into its range.
Result concat(Expander& in, const Node& node, const Coordinates& at) {
  const int64_t axis = (node.scalars.integer("axis") + std::ssize(at)) % std::ssize(at);
  const int64_t first = node["a"].shape()[axis], second = node["b"].shape()[axis];
  Coordinates in_second = at;
  in_second[axis] = at[axis] + (second - first % second) % second;
  return in.choose(
      at[axis], first, [&] { return in.read_repeated(node["a"], at); },
      [&] { return in.read_repeated(node["b"], in_second); });
}

Result gather_rows(Expander& in, const Node& node, const Coordinates& at) {
  const Ref& table = node["table"];
  Coordinates in_table = at;
  const int row = in.read(node["index"], Coordinates(at.begin(), at.end() - 1));
  in_table.end()[-2] = in.terms().as_index(row, table.shape().end()[-2]);
  return in.read_repeated(table, in_table);
}

/// The row of `src` under one element of the result.
class Row {
 public:
  Row(Expander& in, const Node& node, const Coordinates& at, Expander::Loop loop)
      : in_(in), source_(node["src"]), at_(at), loop_(std::move(loop)) {}

  int own() const { return in_.read(source_, at_); }
  /// The element under the loop's variable.
  int each() const { return in_.read(source_, with_last(at_, loop_.index)); }
  int reduce(Kind kind, int body) const { return in_.reduce(kind, loop_, body); }
  int mean(int body) const {
    return in_.terms().apply(
        "*", {reduce(Kind::sum, body), in_.terms().constant(1.0 / static_cast<double>(source_.shape().back()))});
  }

 private:
  Expander& in_;
  const Ref& source_;
  const Coordinates& at_;
  Expander::Loop loop_;
};

Rule along_row(int (*rule)(Expander&, const Node&, const Row&)) {
  return [rule](Expander& in, const Node& node, const Coordinates& at) -> Result {
    const std::optional<Expander::Loop> loop = in.loop_along(node["src"], at);
    if (!loop) return std::nullopt;
    const int result = rule(in, node, Row(in, node, at, *loop));
    return node.find("weight") ? in.terms().apply("*", {result, in.read_repeated(node["weight"], at)}) : result;
  };
}

int over_rms(Expander& in, const Node& node, const Row& row, int own, int each) {
  Terms& terms = in.terms();
  const int variance = terms.apply("+", {row.mean(terms.apply("sqr", {each})), in.scalar(node, "eps")});
  const int factor = terms.apply("inversesqrt", {variance});
  terms.name_unnamed(factor, "inverse_rms");
  return terms.apply("*", {own, factor});
}

int rms_norm(Expander& in, const Node& node, const Row& row) {
  const int each = row.each();
  return over_rms(in, node, row, row.own(), each);
}

int norm(Expander& in, const Node& node, const Row& row) {
  const int mean = row.mean(row.each());
  in.terms().name_unnamed(mean, "mean");
  const int each = in.terms().apply("-", {row.each(), mean});
  return over_rms(in, node, row, in.terms().apply("-", {row.own(), mean}), each);
}

int l2_norm(Expander& in, const Node& node, const Row& row) {
  Terms& terms = in.terms();
  const int length = terms.apply("sqrt", {row.reduce(Kind::sum, terms.apply("sqr", {row.each()}))});
  return terms.apply(
      "*",
      {row.own(), terms.apply("divide", {terms.constant(1), terms.apply("max", {length, in.scalar(node, "eps")})})});
}

int soft_max(Expander& in, const Node& /*node*/, const Row& row) {
  Terms& terms = in.terms();
  const int largest = row.reduce(Kind::max, row.each());
  const auto weight = [&](int value) { return terms.apply("fast_exp", {terms.apply("-", {value, largest})}); };
  const int share = terms.apply("divide", {terms.constant(1), row.reduce(Kind::sum, weight(row.each()))});
  return terms.apply("*", {weight(row.own()), share});
}

int sum_rows(Expander& /*in*/, const Node& /*node*/, const Row& row) { return row.reduce(Kind::sum, row.each()); }

Result cumsum(Expander& in, const Node& node, const Coordinates& at) {
  const std::optional<Expander::Loop> loop = in.own_column(node["src"], at);
  return loop ? Result(in.reduce(Kind::prefix_sum, *loop, in.read(node["src"], at))) : std::nullopt;
}

Result ssm_conv(Expander& in, const Node& node, const Coordinates& at) {
  const Expander::Loop tap = in.serial_loop(node["weight"].shape().back(), at);
  Coordinates in_source = with_last(at, at.end()[-2] + tap.index);
  in_source.end()[-2] = at.back();
  return in.reduce(
      Kind::sum, tap,
      in.terms().apply("*", {in.read(node["src"], in_source), in.read(node["weight"], {at.back(), tap.index})}));
}

int rope_position(Expander& in, const Node& node, const RopeAngles& angles, const Index& token, const Index& pair) {
  const auto on_axis = [&](int64_t axis) {
    const int position = in.read(node["pos"], angles.has_sections ? Coordinates{axis, token} : Coordinates{token});
    return in.terms().converted(position, DType::f32);
  };
  if (!angles.has_sections) return on_axis(0);
  const Index sector = in.indices().modulo(pair, std::reduce(angles.sections.begin(), angles.sections.end()));
  const std::function<int(int64_t)> from_axis = [&](int64_t axis) {
    if (!angles.interleaves) {
      const int64_t end = std::reduce(angles.sections.begin(), angles.sections.begin() + axis + 1);
      return axis == 3 ? on_axis(3)
                       : in.choose(
                             sector, end, [&] { return on_axis(axis); }, [&] { return from_axis(axis + 1); });
    }
    const auto own = [&] {
      return in.choose(
          sector, 3 * angles.sections[axis], [&] { return on_axis(axis); }, [&] { return on_axis(3); });
    };
    return axis == 2 ? own()
                     : in.choose(in.indices().modulo(sector, 3), axis + 1, own, [&] { return from_axis(axis + 1); });
  };
  return from_axis(0);
}

int rope_frequency(Expander& in, const Node& node, const RopeAngles& angles, const Index& pair) {
  Terms& terms = in.terms();
  const auto linear = [&](int value, double factor, double bias) {
    return terms.apply("+", {terms.apply("*", {value, terms.constant(factor)}), terms.constant(bias)});
  };
  const int place = terms.position(pair);
  int frequency =
      terms.apply("fast_exp", {terms.apply("*", {place, terms.constant(angles.log2_step * std::numbers::ln2)})});
  if (node.find("freq_factors")) frequency = terms.apply("divide", {frequency, in.read(node["freq_factors"], {pair})});
  if (angles.ext_factor == 0)
    return angles.freq_scale == 1 ? frequency : terms.apply("*", {frequency, terms.constant(angles.freq_scale)});
  const int left = terms.apply("-", {terms.constant(angles.ramp_start), place});
  const int ramp =
      terms.apply("min", {terms.apply("relu", {linear(left, 1 / angles.ramp_length, 1)}), terms.constant(1)});
  return terms.apply("*", {frequency, linear(ramp, angles.ext_factor * (1 - angles.freq_scale), angles.freq_scale)});
}

Result rope(Expander& in, const Node& node, const Coordinates& at) {
  const RopeAngles angles(node.scalars);
  Terms& terms = in.terms();
  IndexSpace& indices = in.indices();
  const int own = in.read(node["src"], at);
  const auto rotated = [&] {
    const int64_t distance = angles.pairs_are_adjacent ? 1 : angles.pairs;
    const Index column = indices.modulo(at.back(), 2 * angles.pairs);
    const Index pair = angles.pairs_are_adjacent ? indices.divide(column, 2) : indices.modulo(column, angles.pairs);
    const Index partner =
        indices.divide(column, 2 * distance) * (2 * distance) + indices.modulo(column + distance, 2 * distance);
    const int angle =
        terms.apply("*", {rope_position(in, node, angles, at.end()[-3], pair), rope_frequency(in, node, angles, pair)});
    terms.name_unnamed(angle, "angle");
    const int sine = terms.apply("sine", {angle});
    const int signed_sine = in.choose(
        indices.modulo(column, 2 * distance), distance, [&] { return terms.apply("neg", {sine}); },
        [&] { return sine; });
    const int sum = terms.apply("+", {terms.apply("*", {own, terms.apply("cosine", {angle})}),
                                      terms.apply("*", {in.read(node["src"], with_last(at, partner)), signed_sine})});
    return angles.magnitude == 1 ? sum : terms.apply("*", {sum, terms.constant(angles.magnitude)});
  };
  return in.choose(at.back(), 2 * angles.pairs, rotated, [&] { return own; });
}

const Registration<Rule> kRules = {{"add", mapped("+")},
                                   {"sub", mapped("-")},
                                   {"mul", mapped("*")},
                                   {"div", mapped("divide")},
                                   {"neg", mapped("neg")},
                                   {"abs", mapped("abs")},
                                   {"sgn", mapped("sgn")},
                                   {"sqr", mapped("sqr")},
                                   {"sqrt", mapped("sqrt")},
                                   {"exp", mapped("fast_exp")},
                                   {"log", mapped("log")},
                                   {"sin", mapped("sine")},
                                   {"cos", mapped("cosine")},
                                   {"sigmoid", mapped("sigmoid")},
                                   {"silu", mapped("silu")},
                                   {"softplus", mapped("soft_plus")},
                                   {"tanh", mapped("bounded_tanh")},
                                   {"relu", mapped("relu")},
                                   {"gelu", mapped("gelu")},
                                   {"gelu_erf", mapped("gelu_erf")},
                                   {"silu_gate", mapped("swiglu")},
                                   {"geglu", mapped("geglu")},
                                   {"reglu", mapped("reglu")},
                                   {"scale", scale},
                                   {"clamp", clamp},
                                   {"copy", moved},
                                   {"cast", moved},
                                   {"repeat", moved},
                                   {"fill", fill},
                                   {"concat", concat},
                                   {"gather_rows", gather_rows},
                                   {"scatter_rows", scattered},
                                   {"rms_norm", along_row(rms_norm)},
                                   {"norm", along_row(norm)},
                                   {"l2_norm", along_row(l2_norm)},
                                   {"soft_max", along_row(soft_max)},
                                   {"sum_rows", along_row(sum_rows)},
                                   {"cumsum", cumsum},
                                   {"ssm_conv", ssm_conv},
                                   {"rope", rope}};

}  // namespace
}  // namespace fusebench::codegen
