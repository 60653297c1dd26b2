// Most calls are their kernel's declaration, read as a signature. The rest are views, or say their result's shape.
#include "cases/chain_file/calls.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/kernel_spec.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

using Node = Graph::Node;

/// Ranking every score against every other is the quicker way up to here.
constexpr int64_t kMostRankedScores = 1024;

View dense_like(const Ref& ref) { return View::dense(ref.type(), ref.shape()); }
Ref with_rank(const Ref& ref, int rank) {
  return ref.rank() < rank ? ref.reshaped(dense_like(ref).with_rank(rank).shape) : ref;
}

Dims with_columns(Dims shape, int64_t columns) {
  shape.back() = columns;
  return shape;
}

void require_repeats(const std::string& call, const Dims& part, const Dims& whole) {
  Dims padded = whole;
  if (part.size() > whole.size()) padded.insert(padded.begin(), part.size() - whole.size(), 1);
  if (std::equal(part.rbegin(), part.rend(), padded.rbegin(), [](int64_t size, int64_t of) { return of % size == 0; }))
    return;
  throw UsageError(
      fmt::format("{} cannot repeat the shape {} to fill {}: each size must divide the one that it lies under", call,
                  format_dims(part), format_dims(whole)));
}

Node node_from_declaration(const std::string& kernel, Arguments& arguments) {
  const KernelSpec& spec = *find_kernel(kernel);
  Node node{kernel};
  const auto is_due = [&](const OperandSpec& input) {
    return !input.is_optional && !arguments.has_keyword(input.name);
  };
  int64_t spare = static_cast<int64_t>(arguments.positional_tensors()) - std::ranges::count_if(spec.inputs, is_due);
  for (const OperandSpec& input : spec.inputs) {
    if (input.is_optional && !arguments.has_keyword(input.name) && spare-- <= 0) continue;
    const std::optional<Ref> ref =
        input.is_optional ? arguments.optional_tensor(input.name) : arguments.tensor(input.name);
    const bool has_fixed_rank = input.axes != "*" && !input.axes.starts_with("...");
    if (ref)
      node.inputs.emplace_back(input.name,
                               has_fixed_rank ? with_rank(*ref, std::ranges::count(input.axes, ',') + 1) : *ref);
  }
  for (const ScalarSpec& scalar : spec.scalars) {
    // rope's come as one list, and scale's factor may go by ggml's name.
    if (scalar.name.starts_with("section")) continue;
    const std::string name = scalar.name == "scale" && arguments.has_keyword("s") ? "s" : scalar.name;
    const Expression* given = scalar.fallback ? arguments.other(name) : &arguments.required(name);
    if (!given) continue;
    if (scalar.kind == ScalarSpec::Kind::real) arguments.set_real(node, scalar.name, *given);
    if (scalar.kind == ScalarSpec::Kind::whole) node.scalars.set(scalar.name, arguments.whole(*given));
    if (scalar.kind == ScalarSpec::Kind::word)
      node.scalars.set(scalar.name, arguments.word(*given, name, scalar.words));
  }
  return node;
}

/// A size that only the outputs have is a further argument, and 1 unless it is given.
std::vector<Ref> add_as_declared(const Node& node, Arguments& arguments, GraphBuilder& builder) {
  const KernelSpec& spec = *find_kernel(node.kernel);
  Letters letters(spec, builder.graph.step_of(node));
  std::vector<Operand> results;
  for (const OperandSpec& output : spec.outputs) {
    for (const std::string& letter : split(output.axes, ',')) {
      if (node.scalars.has(letter)) letters.set(letter, node.scalars.integer(letter));
      if (!letters.has(letter)) letters.set(letter, arguments.has_keyword(letter) ? arguments.whole(letter) : 1);
    }
    results.push_back({output.name,
                       {output.types == Types::i32 ? DType::i32 : node.inputs[0].second.type(),
                        0,
                        letters.shape_of(output.axes),
                        {}}});
  }
  for (const OperandSpec& input : spec.inputs) {
    if (!input.indexes.empty() && node.find(input.name))
      builder.require_indices(node[input.name], letters.shape_of(input.indexes)[0]);
    if (input.name == "b" && node.find("a")) require_repeats(arguments.call(), node["b"].shape(), node["a"].shape());
  }
  std::vector<Ref> refs = builder.add(node, results);
  for (size_t index = 0; index < refs.size(); ++index) {
    if (const std::string& letter = spec.outputs[index].indexes; !letter.empty())
      builder.set_range(refs[index], {0, letters.shape_of(letter)[0] - 1});
  }
  return refs;
}

Ref slice(Arguments& arguments, GraphBuilder& builder) {
  const Ref a = arguments.tensor("a");
  const int axis = arguments.axis(arguments.required("axis"), a.rank());
  const int64_t given = arguments.whole("start"), count = arguments.whole("count"), size = a.shape()[axis];
  const int64_t start = given < 0 ? given + size : given;
  if (start < 0 || count < 1 || start + count > size)
    throw UsageError(fmt::format("a slice of {} from {} does not fit axis {} of the shape {}", count, given, axis,
                                 format_dims(a.shape())));
  return builder.viewed(a, dense_like(a).slice(axis, start, count));
}

Ref reshape(Arguments& arguments, GraphBuilder& builder) {
  const Ref a = arguments.tensor("a");
  Dims shape = arguments.list("shape");
  const auto free = std::ranges::find(shape, -1);
  if (free != shape.end()) *free = 1;
  require_usable_shape(shape);
  if (free != shape.end()) *free = std::max<int64_t>(a.elements() / product(shape), 1);
  if (product(shape) != a.elements()) {
    throw UsageError(fmt::format("the shape {} has {} elements, so it cannot be reshaped to {}", format_dims(a.shape()),
                                 a.elements(), format_dims(shape)));
  }
  require_usable_shape(shape);
  return builder.viewed(a, View::dense(a.type(), shape));
}

Ref permute(Arguments& arguments, GraphBuilder& builder) {
  const Ref a = arguments.tensor("a");
  const Dims given = arguments.list("axes");
  Dims order = given, all(a.rank());
  for (int64_t& axis : order) axis += axis < 0 ? a.rank() : 0;
  std::iota(all.begin(), all.end(), 0);
  if (order.size() != all.size() || !std::ranges::is_permutation(order, all))
    throw UsageError(fmt::format("permute must name each of the {} axes once, not {}", a.rank(), format_dims(given)));
  const View before = dense_like(a);
  View after = before;
  for (int axis = 0; axis < a.rank(); ++axis)
    after.shape[axis] = before.shape[order[axis]], after.stride[axis] = before.stride[order[axis]];
  return builder.viewed(a, after);
}

Ref view(Arguments& arguments, GraphBuilder& builder) {
  const Ref a = arguments.tensor("a");
  View result{a.type(), 0, arguments.list("shape"), arguments.list("strides")};
  const Expression* offset = arguments.other("offset");
  result.offset = offset ? arguments.whole(*offset) * size_of(a.type()) : 0;
  require_usable_shape(result.shape);
  if (result.stride.size() != result.shape.size() || std::ranges::min(result.stride) < 0 || result.offset < 0)
    throw UsageError("a view needs a stride for each axis, and neither they nor its offset may be negative");
  auto last = static_cast<double>(result.offset) / size_of(a.type());
  for (int axis = 0; axis < result.rank(); ++axis)
    last += static_cast<double>(result.shape[axis] - 1) * static_cast<double>(result.stride[axis]);
  if (last >= static_cast<double>(a.elements()))
    throw UsageError(fmt::format("the view reaches element {}, outside its tensor of {} elements", last, a.elements()));
  return builder.viewed(a, result);
}

DType type_from(Arguments& arguments, const Expression& expression) {
  const std::string name = arguments.word(expression, "type", {"f32", "f16", "i32"});
  return name == "f32" ? DType::f32 : name == "f16" ? DType::f16 : DType::i32;
}

Ref cont(Arguments& arguments, GraphBuilder& builder) { return builder.copy_of(arguments.tensor("a")); }

Ref cast(Arguments& arguments, GraphBuilder& builder) {
  const Ref a = arguments.tensor("a");
  const DType type = type_from(arguments, arguments.required("type"));
  return builder.add({type == a.type() ? "copy" : "cast", {{"a", a}}}, type, a.shape());
}

Ref concat(Arguments& arguments, GraphBuilder& builder) {
  const Ref first = arguments.tensor("a"), second = arguments.tensor("b");
  const Ref a = with_rank(first, second.rank()), b = with_rank(second, first.rank());
  const int axis = arguments.axis(arguments.required("axis"), a.rank());
  Dims shape = a.shape();
  shape[axis] += b.shape()[axis];
  return builder.add({"concat", {{"a", a}, {"b", b}}, {}, {{"axis", int64_t{axis}}}}, a.type(), shape);
}

Ref repeat(Arguments& arguments, GraphBuilder& builder) {
  const Ref a = arguments.tensor("a");
  const Dims shape = arguments.list("shape");
  require_usable_shape(shape);
  require_repeats("repeat", a.shape(), shape);
  return builder.add({"repeat", {{"a", a}}}, a.type(), shape);
}

Ref fill(Arguments& arguments, GraphBuilder& builder) {
  const Dims shape = arguments.list("shape");
  Node node{"fill"};
  arguments.set_real(node, "value", arguments.required("value"));
  const Expression* type = arguments.other("type");
  return builder.add(node, type ? type_from(arguments, *type) : DType::f32, shape);
}

Ref as_matrix(const Ref& ref) { return ref.reshaped({ref.shape()[0], ref.elements() / ref.shape()[0]}); }

/// Where ggml would find no batches in the leading axes, a list of indices picks along the first.
Ref get_rows(Arguments& arguments, GraphBuilder& builder) {
  const Ref given = arguments.tensor("table"), index = arguments.tensor("index");
  if (given.rank() < 2)
    throw UsageError(
        fmt::format("the table's shape is {}, but must be [..., rows, columns]", format_dims(given.shape())));
  const bool has_deep_rows = index.rank() == 1 && given.elements() > given.shape().back() * given.shape().end()[-2];
  const Ref table = has_deep_rows ? as_matrix(given) : given;
  builder.require_indices(index, table.shape().end()[-2]);
  Dims shape = index.shape();
  shape.push_back(table.shape().back());
  Ref rows = builder.add({"gather_rows", {{"table", table}, {"index", index}}},
                         table.type() == DType::i32 ? DType::i32 : DType::f32, shape);
  if (!has_deep_rows) return rows;
  shape = given.shape();
  shape[0] = index.elements();
  return rows.reshaped(shape);
}

Ref set_rows(Arguments& arguments, GraphBuilder& builder) {
  Ref dst = arguments.tensor("dst");
  const Ref a = with_rank(arguments.tensor("a"), std::max(dst.rank(), 2)), index = arguments.tensor("index");
  if (dst.rank() < 2)
    throw UsageError(
        fmt::format("the destination's shape is {}, but must be [..., rows, columns]", format_dims(dst.shape())));
  const bool has_batches =
      std::equal(a.shape().begin(), a.shape().end() - 2, dst.shape().begin(), dst.shape().end() - 2) &&
      a.shape().back() == dst.shape().back() && a.shape().end()[-2] == index.shape().back();
  const bool has_deep_rows = !has_batches && index.shape() == Dims{a.shape()[0]};
  const Ref target = has_deep_rows ? as_matrix(dst) : dst;
  builder.require_indices(index, target.shape().end()[-2], true);
  builder.add_write({"scatter_rows", {{"src", has_deep_rows ? as_matrix(a) : a}, {"index", index}}}, target);
  return dst;
}

Ref cpy(Arguments& arguments, GraphBuilder& builder) {
  const Ref a = arguments.tensor("a"), dst = arguments.tensor("dst");
  if (a.elements() != dst.elements()) {
    throw UsageError(fmt::format("cpy's shapes {} and {} must have as many elements", format_dims(a.shape()),
                                 format_dims(dst.shape())));
  }
  return builder.add_write({"copy", {{"a", a.reshaped(dst.shape())}}}, dst);
}

Ref ranked(Node node, int64_t count, GraphBuilder& builder) {
  const Dims shape = node["src"].shape();
  Ref order = builder.add(std::move(node), DType::i32, with_columns(shape, count));
  builder.set_range(order, {0, shape.back() - 1});
  return order;
}

Ref argsort(Arguments& arguments, GraphBuilder& builder) {
  const Ref a = arguments.tensor("a");
  const Expression* order = arguments.other("order");
  return ranked(
      {"argsort", {{"src", a}}, {}, {{"order", order ? arguments.word(*order, "order", {"asc", "desc"}) : "asc"}}},
      a.shape().back(), builder);
}

Ref top_k(Arguments& arguments, GraphBuilder& builder) {
  const Ref a = arguments.tensor("a");
  const int64_t k = arguments.whole("k"), columns = a.shape().back();
  if (k < 1) throw UsageError(fmt::format("top_k's k is {}, but must be at least 1", k));
  // Until the chain's outputs are known, this only marks the call as a top_k.
  Node node{"argsort", {{"src", a}}, {}, {{"order", "desc"}, {"any_order", 1}}};
  if (columns > kMostRankedScores && k < columns && a.type() == DType::f32 && a.rank() <= 4) {
    const Ref scores = with_rank(a, 4);
    const Ref picks = builder.add({"top_k", {{"score", scores}}},
                                  {{"picks", {DType::i32, 0, with_columns(scores.shape(), k), {}}}})[0];
    node.inputs.emplace_back("among", picks.reshaped(with_columns(a.shape(), k)));
  }
  return ranked(node, k, builder);
}

Ref swiglu(Arguments& arguments, GraphBuilder& builder) {
  return add_as_declared(node_from_declaration("silu_gate", arguments), arguments, builder)[0];
}

Ref ssm_conv(Arguments& arguments, GraphBuilder& builder) {
  const Node node = node_from_declaration("ssm_conv", arguments);
  Letters letters(*find_kernel("ssm_conv"), builder.graph.step_of(node));
  const int64_t length = node["src"].shape().back(), taps = node["weight"].shape().back();
  if (taps > length)
    throw UsageError(fmt::format("ssm_conv's rows have {} elements, fewer than its {} taps", length, taps));
  letters.set("T", length - taps + 1);
  return builder.add(node, DType::f32, letters.shape_of("...,T,C"));
}

/// One head may come without its axis, and the four position axes as one list.
Ref rope(Arguments& arguments, GraphBuilder& builder) {
  const Dims sections = arguments.has_keyword("sections") ? arguments.list("sections") : Dims();
  if (sections.size() > 4) throw UsageError("rope's sections must be [t, h, w, e]");
  Node node = node_from_declaration("rope", arguments);
  for (size_t axis = 0; axis < sections.size(); ++axis)
    node.scalars.set(fmt::format("section{}", axis), sections[axis]);
  Ref &source = node.inputs[0].second, &positions = node.inputs[1].second;
  const Dims shape = source.shape();
  if (source.rank() < 3) source = source.reshaped({source.elements() / shape.back(), 1, shape.back()});
  if (const int64_t tokens = source.shape().end()[-3];
      node.scalars.text("mode").ends_with("mrope") && positions.shape() == Dims{4 * tokens})
    positions = positions.reshaped({4, tokens});
  return add_as_declared(node, arguments, builder)[0].reshaped(shape);
}

const std::map<std::string, Ref (*)(Arguments&, GraphBuilder&)> kOwnCalls = {
    {"slice", slice},       {"reshape", reshape}, {"permute", permute}, {"view", view},   {"cont", cont},
    {"cast", cast},         {"concat", concat},   {"repeat", repeat},   {"fill", fill},   {"get_rows", get_rows},
    {"set_rows", set_rows}, {"cpy", cpy},         {"argsort", argsort}, {"top_k", top_k}, {"swiglu", swiglu},
    {"ssm_conv", ssm_conv}, {"rope", rope}};

}  // namespace

void require_known_call(const std::string& name) {
  if (const KernelSpec* spec = find_kernel(name); kOwnCalls.contains(name) || (spec && spec->is_call)) return;
  std::vector<std::string> known;
  known.reserve(kOwnCalls.size());
  for (const auto& [call, function] : kOwnCalls) known.push_back(call);
  for (const auto& [kernel, spec] : registry<KernelSpec>()) {
    if (spec.is_call) known.push_back(kernel);
  }
  const std::string hint = did_you_mean(name, known);
  throw UsageError(
      fmt::format("unknown call '{}'{}", name, hint.empty() ? "; docs/chain-files.md lists the calls" : hint));
}

std::vector<Ref> add_call(Arguments& arguments, GraphBuilder& builder) {
  const auto own = kOwnCalls.find(arguments.call());
  std::vector<Ref> results =
      own != kOwnCalls.end() ? std::vector{own->second(arguments, builder)}
                             : add_as_declared(node_from_declaration(arguments.call(), arguments), arguments, builder);
  arguments.require_all_taken();
  return results;
}

}  // namespace fusebench
