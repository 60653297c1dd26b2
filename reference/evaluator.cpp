#include "reference/evaluator.hpp"

#include <algorithm>
#include <numeric>

#include "core/kernel_spec.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "reference/primitive.hpp"
#include "reference/whole_op.hpp"

namespace fusebench {
namespace {

using namespace rounding;
using Shared = std::shared_ptr<Expected>;

/// Calls `visit(place in the view, place in what it views)`.
template <class Visit>
void for_each_place(const View& view, const Visit& visit) {
  parallel_for(view.rows(), view.columns(), [&](int64_t row) {
    const int64_t start = view.row_offset(row) / size_of(view.type);
    for (int64_t column = 0; column < view.columns(); ++column)
      visit(row * view.columns() + column, start + column * view.stride.back());
  });
}

Shared seen_through(Shared tensor, const std::vector<View>& views) {
  for (const View& view : views) {
    if (view.shape == tensor->shape && view.is_dense()) continue;
    const Shared picked = std::make_shared<Expected>(view.shape);
    for_each_place(view, [&](int64_t to, int64_t from) { set_element(*picked, to, element_of(*tensor, from)); });
    tensor = picked;
  }
  return tensor;
}

Expected from_exact(const HostTensor& tensor) {
  Expected result(tensor.shape);
  parallel_for(tensor.elements(), 1, [&](int64_t index) { set_element(result, index, {tensor.value(index), 0}); });
  return result;
}

/// To the nearest f16. A kernel that keeps more bits on the way is right too, so the value itself stays.
Bounded as_half(Bounded v) {
  constexpr double kOverflow = 65520, kSmallestNormal = 0x1p-14;
  if (!std::isfinite(v.value) || (v.error == 0 && half_to_float(float_to_half(static_cast<float>(v.value))) == v.value))
    return v;
  const double size = std::abs(v.value) + v.error;
  return size < kOverflow
             ? Bounded{v.value, v.error + std::ldexp(1.0, std::ilogb(std::max(size, kSmallestNormal)) - 11)}
             : kUnknown;
}

Bounded as_integer(Bounded v) {
  const double whole = std::trunc(v.value);
  if (!(std::abs(v.value) + v.error < 0x1p31)) return kUnknown;
  return {whole, std::max(std::trunc(v.value + v.error) - whole, whole - std::trunc(v.value - v.error))};
}

class Evaluator {
 public:
  Evaluator(const Graph& graph, const Tensors& inputs, Numerics numerics, const Tensors* seen)
      : graph_(graph), inputs_(inputs), numerics_(numerics), seen_(seen), values_(graph.tensors.size()) {}

  Expectations run() {
    const std::vector<int> last_uses = graph_.last_uses();
    for (int index = 0; index < std::ssize(graph_.nodes); ++index) {
      const Graph::Node& node = graph_.nodes[index];
      registry<PrimitiveRule>().contains(node.kernel) ? add_primitive(node) : add_whole_op(node);
      for (const auto& [name, ref] : node.inputs) {
        if (last_uses[ref.tensor] == index) values_[ref.tensor].reset();
      }
    }
    std::vector<Shared> outputs;
    outputs.reserve(graph_.outputs.size());
    for (const auto& [name, ref] : graph_.outputs) outputs.push_back(read(ref));
    values_.clear();
    Expectations expected;
    for (size_t index = 0; index < outputs.size(); ++index) {
      const Shared own = std::move(outputs[index]);
      Expected& output = expected[graph_.outputs[index].first] =
          own.use_count() == 1 ? std::move(*own) : Expected(*own);
      for (size_t axis = output.axes.size(); axis < output.shape.size(); ++axis)
        output.axes.push_back(axis + 1 == output.shape.size() ? "column"
                                                              : "axis-" + std::to_string(axis) + " position");
      output.has_softplus = has_softplus_;
      output.freedom = freedom_;
    }
    return expected;
  }

 private:
  Shared read(const Ref& ref) {
    Shared& value = values_[ref.tensor];
    if (!value) value = std::make_shared<Expected>(from_exact(inputs_.at(graph_.tensors[ref.tensor].name)));
    if (value->exact) *value = from_exact(*value->exact);
    return seen_through(value, ref.views);
  }

  template <class Change>
  static void change_each(Expected& tensor, const Change& change) {
    parallel_for(std::ssize(tensor.value), 1,
                 [&](int64_t index) { set_element(tensor, index, change(element_of(tensor, index))); });
  }

  /// A computed result is converted as it is made, and a second conversion would change nothing.
  bool is_converted(const Ref& ref) const {
    const int maker = graph_.tensors[ref.tensor].node;
    if (maker < 0) return false;
    const auto rule = registry<PrimitiveRule>().find(graph_.nodes[maker].kernel);
    return rule != registry<PrimitiveRule>().end() && !rule->second.only_moves;
  }

  void add_primitive(const Graph::Node& node) {
    const Graph::Tensor& tensor = graph_.tensors[node.result()];
    const PrimitiveRule& rule = registry<PrimitiveRule>().at(node.kernel);
    const bool has_short_type = numerics_.precision != Precision::f32 && (!rule.only_moves || node.kernel == "argsort");
    PrimitiveCall call{node.scalars, node.target ? node.target->shape() : tensor.shape, numerics_};
    for (const auto& [name, ref] : node.inputs) {
      Shared input = read(ref);
      if (has_short_type && ref.type() != DType::i32 && !is_converted(ref))
        input = std::make_shared<Expected>(converted(*input, numerics_.precision));
      call.inputs[name] = input;
    }
    if (node.target) call.inputs["dst"] = read(*node.target);
    if (node.kernel == "argsort") call.seen = seen_of(node.result());

    Expected result = rule.evaluate(call);
    has_softplus_ |= result.has_softplus;
    freedom_ = std::max(freedom_, result.freedom);
    if (has_short_type && !rule.only_moves) result = converted(std::move(result), numerics_.precision);
    const DType from = node.inputs.empty() ? DType::f32 : node.inputs[0].second.type();
    if (tensor.type == DType::f16 && (!rule.only_moves || from != DType::f16)) change_each(result, as_half);
    if (tensor.type == DType::i32 && from != DType::i32) change_each(result, as_integer);
    if (tensor.type == DType::f32 && from == DType::i32)
      change_each(result, [](Bounded v) {
        return Bounded{v.value, v.error + std::abs(v.value - static_cast<float>(v.value))};
      });
    values_[node.result()] =
        node.target ? written(*node.target, result) : std::make_shared<Expected>(std::move(result));
  }

  Shared written(const Ref& target, const Expected& part) {
    Shared whole = std::make_shared<Expected>(*read(graph_.whole(target.tensor)));
    for_each_place(target.views.front(),
                   [&](int64_t from, int64_t to) { set_element(*whole, to, element_of(part, from)); });
    return whole;
  }

  /// Where in `tensor` each element of `ref` comes from; null unless views and copies alone lead there.
  Shared places_in(int tensor, const Ref& ref) const {
    std::vector<View> views = ref.views;
    for (int source = ref.tensor; source != tensor;) {
      const int maker = graph_.tensors[source].node;
      if (maker < 0 || graph_.nodes[maker].kernel != "copy" || graph_.nodes[maker].target) return nullptr;
      const Ref& copied = graph_.nodes[maker]["a"];
      views.insert(views.begin(), copied.views.begin(), copied.views.end());
      source = copied.tensor;
    }
    const Shared places = std::make_shared<Expected>(graph_.tensors[tensor].shape);
    std::iota(places->value.begin(), places->value.end(), 0.0);
    std::ranges::fill(places->bound, 0.0F);
    return seen_through(places, views);
  }

  std::vector<double> seen_of(int tensor) const {
    std::vector<double> seen;
    for (const auto& [name, ref] : graph_.outputs) {
      const Shared places = seen_ && seen_->contains(name) ? places_in(tensor, ref) : nullptr;
      if (!places) continue;
      seen.resize(product(graph_.tensors[tensor].shape), NAN);
      for (int64_t index = 0; index < ref.elements(); ++index)
        seen[static_cast<size_t>(places->value[index])] = seen_->at(name).value(index);
    }
    return seen;
  }

  /// In its own type, as such a rule takes it. What that loses joins the error.
  void pass_to_whole_op(const std::string& name, const Ref& ref, Tensors& inputs, Tensors& errors) {
    const Graph::Tensor& tensor = graph_.tensors[ref.tensor];
    if (tensor.node < 0 && ref == graph_.whole(ref.tensor)) {
      inputs[name] = inputs_.at(tensor.name);
      return;
    }
    const Shared given = read(ref);
    HostTensor values(ref.type(), ref.shape()), error(DType::f32, ref.shape());
    parallel_for(ref.elements(), 1, [&](int64_t index) {
      const auto [value, bound] = element_of(*given, index);
      store_value(ref.type(), values.element(index), value);
      error.as<float>()[index] =
          static_cast<float>(bound + (std::isfinite(value) ? std::abs(values.value(index) - value) : 0));
    });
    inputs[name] = std::move(values);
    if (std::ranges::any_of(error.as<float>(), [](float one) { return one != 0; })) errors[name] = std::move(error);
  }

  void add_whole_op(const Graph::Node& node) {
    const KernelSpec& spec = *find_kernel(node.kernel);
    Tensors inputs, seen;
    Params scalars = node.scalars;
    WholeOpCall call{.scalars = scalars, .inputs = inputs, .numerics = numerics_, .seen = seen_ ? &seen : nullptr};
    for (const auto& [name, ref] : node.inputs) pass_to_whole_op(name, ref, inputs, call.errors);
    for (const auto& [name, tensor] : node.outputs) {
      const Dims& shape = graph_.tensors[tensor].shape;
      scalars.set(split(std::ranges::find(spec.outputs, name, &OperandSpec::name)->axes, ',').front(), shape.front());
      for (const auto& [output, ref] : graph_.outputs) {
        if (seen_ && ref.tensor == tensor && graph_.is_whole(ref) && seen_->contains(output))
          (seen[name] = seen_->at(output)).shape = shape;
      }
    }
    const bool has_open_index = std::ranges::any_of(spec.inputs, [&](const OperandSpec& input) {
      return !input.indexes.empty() && call.errors.contains(input.name);
    });
    Expectations results = registry<WholeOpRule>().at(spec.same_as.empty() ? node.kernel : spec.same_as)(call);
    for (const auto& [name, tensor] : node.outputs) {
      Expected& result = results.at(name);
      has_softplus_ |= result.has_softplus;
      freedom_ = std::max(freedom_, result.freedom);
      if (!call.is_exact() && !result.exact)
        change_each(result, [&](Bounded v) {
          return has_open_index || std::isnan(v.error) || std::isinf(v.error) ? kUnknown : v;
        });
      values_[tensor] = std::make_shared<Expected>(std::move(result));
    }
  }

  const Graph& graph_;
  const Tensors& inputs_;
  Numerics numerics_;
  const Tensors* seen_;
  std::vector<Shared> values_;
  bool has_softplus_ = false;
  Freedom freedom_ = Freedom::none;
};

}  // namespace

Expectations evaluate(const Graph& graph, const Tensors& inputs, Numerics numerics, const Tensors* seen) {
  return Evaluator(graph, inputs, numerics, seen).run();
}

}  // namespace fusebench
