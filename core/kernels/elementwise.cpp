// The kernels that make each element of `dst` from one element of each input.
#include <fmt/format.h>

#include <algorithm>

#include "core/errors.hpp"
#include "core/kernel_spec.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

constexpr int kMapRank = 4;

/// Along the other axes the kernels repeat by modulo, whatever the sizes.
void require_fills(const Step& step, const char* name) {
  if (step["dst"].columns() % step[name].columns() == 0) return;
  throw UsageError(fmt::format("{} cannot repeat the shape {} to fill {}", step.kernel, format_dims(step[name].shape),
                               format_dims(step["dst"].shape)));
}

/// The map kernels repeat a row only as a whole, and convert no type on the way.
bool fits_map(const Step& step) {
  const View& dst = step["dst"];
  return dst.rank() <= kMapRank && std::ranges::all_of(step.inputs, [&](const Operand& input) {
           const View& view = input.view;
           return view.rank() <= kMapRank && view.type == dst.type &&
                  (view.columns() == 1 || view.columns() == dst.columns());
         });
}

bool fits_f32_map(const Step& step) { return step["dst"].type == DType::f32 && fits_map(step); }

KernelSpec unary(std::string does, std::vector<ScalarSpec> scalars = {}) {
  return {.does = std::move(does),
          .inputs = {{"a", "...", Types::floats}},
          .outputs = {{"dst", "...", Types::floats}},
          .scalars = std::move(scalars),
          .is_built_in = fits_f32_map};
}

KernelSpec binary(std::string does, bool (*is_built_in)(const Step&) = fits_f32_map) {
  return {.does = std::move(does) + ", with b repeated to fill a",
          .inputs = {{"a", "...", Types::floats}, {"b", "*", Types::floats}},
          .outputs = {{"dst", "...", Types::floats}},
          .check = [](const Step& step) { require_fills(step, "b"); },
          .is_built_in = is_built_in};
}

KernelSpec gated(std::string does) {
  KernelSpec spec = unary(std::move(does));
  spec.inputs.push_back({"b", "...", Types::floats});
  return spec;
}

KernelSpec move(std::string does, bool (*is_built_in)(const Step&)) {
  return {.does = std::move(does),
          .inputs = {{"a", "...", Types::any}},
          .outputs = {{"dst", "...", Types::any}},
          .is_call = false,
          .is_built_in = is_built_in};
}

bool is_cast_of_words(const Step& step) {
  const auto [narrow, wide] = std::minmax(step["a"].type, step["dst"].type);
  return narrow == DType::f32 && wide == DType::i32 && step["dst"].rank() <= kMapRank;
}

int concat_axis(const Step& step) {
  const int64_t axis = step.scalars.integer("axis");
  return static_cast<int>(axis < 0 ? axis + step["dst"].rank() : axis);
}

void check_concat(const Step& step) {
  const View &a = step["a"], &b = step["b"], &dst = step["dst"];
  bool fits = a.rank() == dst.rank() && b.rank() == dst.rank();
  for (int axis = 0; fits && axis < dst.rank(); ++axis) {
    fits = axis == concat_axis(step) ? a.shape[axis] + b.shape[axis] == dst.shape[axis]
                                     : a.shape[axis] == dst.shape[axis] && b.shape[axis] == dst.shape[axis];
  }
  if (!fits) {
    throw UsageError(fmt::format("concat's shapes {} and {} may differ only along axis {}", format_dims(a.shape),
                                 format_dims(b.shape), step.scalars.integer("axis")));
  }
  if (a.type != b.type || a.type != dst.type)
    throw UsageError(fmt::format("concat's types differ: {} and {}; cast one", name_of(a.type), name_of(b.type)));
}

const Registration<KernelSpec> kKernels = {
    {"add", binary("a + b", fits_map)},
    {"sub", binary("a − b")},
    {"mul", binary("a·b")},
    {"div", binary("a / b")},
    {"scale", unary("a·scale + bias", {{"scale"}, {"bias", ScalarSpec::Kind::real, 0.0}})},
    {"clamp", unary("min(max(a, low), high)", {{"low"}, {"high"}})},
    {"neg", unary("−a")},
    {"abs", unary("a without its sign")},
    {"sgn", unary("−1, 0 or 1")},
    {"sqr", unary("a²")},
    {"sqrt", unary("√a")},
    {"exp", unary("eᵃ")},
    {"log", unary("ln a")},
    {"sin", unary("sin a")},
    {"cos", unary("cos a")},
    {"sigmoid", unary("σ(a)")},
    {"silu", unary("a·σ(a)")},
    {"softplus", unary("ln(1 + eᵃ)")},
    {"tanh", unary("tanh a")},
    {"relu", unary("max(a, 0)")},
    {"gelu", unary("GELU, in its tanh form")},
    {"gelu_erf", unary("GELU, with erf")},
    {"silu_gate", gated("silu(a)·b")},
    {"geglu", gated("gelu(a)·b")},
    {"reglu", gated("relu(a)·b")},
    {"copy", move("a, in dst's type", fits_map)},
    {"cast", move("a, in dst's type", is_cast_of_words)},
    {"repeat",
     {.does = "a, repeated to fill dst",
      .inputs = {{"a", "*", Types::any}},
      .outputs = {{"dst", "*", Types::any}},
      .check = [](const Step& step) { require_fills(step, "a"); },
      .is_built_in = fits_map}},
    {"fill",
     {.does = "value",
      .inputs = {},
      .outputs = {{"dst", "*", Types::floats}},
      .scalars = {{"value"}},
      .is_built_in = fits_map}},
    {"concat",
     {.does = "a, then b, along the axis",
      .inputs = {{"a", "*", Types::any}, {"b", "*", Types::any}},
      .outputs = {{"dst", "*", Types::any}},
      .scalars = {{"axis", ScalarSpec::Kind::whole, -1}},
      .check = check_concat,
      .is_built_in =
          [](const Step& step) {
            const View& dst = step["dst"];
            return dst.type != DType::f16 && dst.rank() <= kMapRank && concat_axis(step) == dst.rank() - 1;
          }}},
};

}  // namespace
}  // namespace fusebench
