#include "core/kernels/map_step.hpp"

#include <algorithm>

#include "core/kernels/host_math.hpp"

namespace fusebench {
namespace {

constexpr int kRank = 4;

std::optional<View> input_of(const Step& step, const char* name) {
  if (!step.has(name)) return std::nullopt;
  View view = step[name].with_rank(kRank);
  if (view.columns() == 1) view.stride.back() = 0;
  return view;
}

/// Whether `view` walks dst's axes `inner - 1` and `inner` as one.
bool can_merge(const View& view, const View& dst, int inner) {
  const int outer = inner - 1;
  if (dst.shape[outer] == 1 || (view.shape[outer] == 1 && view.shape[inner] == 1)) return true;
  if (view.shape[outer] != dst.shape[outer] || view.shape[inner] != dst.shape[inner]) return false;
  return view.shape[inner] == 1 || view.stride[outer] == view.stride[inner] * view.shape[inner];
}

void merge(View& view, int inner, bool outer_is_unused) {
  const int outer = inner - 1;
  if (!outer_is_unused && view.shape[outer] > 1) {
    if (view.shape[inner] == 1) view.stride[inner] = view.stride[outer];
    view.shape[inner] *= view.shape[outer];
  }
  view = view.select(outer, 0).with_rank(kRank);
}

}  // namespace

const std::map<std::string, int>& map_kernels() {
  using namespace host_math;
  static const std::map<std::string, int> kernels = {{"repeat", op_copy},
                                                     {"fill", op_fill},
                                                     {"copy", op_copy},
                                                     {"cast", op_cast},
                                                     {"scale", op_scale},
                                                     {"clamp", op_clamp},
                                                     {"sigmoid", op_sigmoid},
                                                     {"add", op_add},
                                                     {"sub", op_sub},
                                                     {"mul", op_mul},
                                                     {"silu_gate", op_silu_gate},
                                                     {"concat", op_concat},
                                                     {"div", op_div},
                                                     {"geglu", op_geglu},
                                                     {"reglu", op_reglu},
                                                     {"neg", op_neg},
                                                     {"abs", op_abs},
                                                     {"sgn", op_sgn},
                                                     {"sqr", op_sqr},
                                                     {"sqrt", op_sqrt},
                                                     {"exp", op_exp},
                                                     {"log", op_log},
                                                     {"sin", op_sin},
                                                     {"cos", op_cos},
                                                     {"silu", op_silu},
                                                     {"softplus", op_softplus},
                                                     {"tanh", op_tanh},
                                                     {"relu", op_relu},
                                                     {"gelu", op_gelu},
                                                     {"gelu_erf", op_gelu_erf}};
  return kernels;
}

MapStep::MapStep(const Step& step)
    : op(map_kernels().at(step.kernel)),
      dst(step["dst"].with_rank(kRank)),
      a(input_of(step, "a")),
      b(input_of(step, "b")),
      first(step.scalars.real("value", step.scalars.real("scale", step.scalars.real("low", 0)))),
      second(step.scalars.real("bias", step.scalars.real("high", 0))) {
  std::vector<View*> views = {&dst};
  if (a) views.push_back(&*a);
  if (b) views.push_back(&*b);
  // A merge shifts the outer axes inwards, so the same pair is tried again.
  int inner = op == host_math::op_concat ? kRank - 2 : kRank - 1;
  for (int attempts = inner; attempts > 0; --attempts) {
    if (!std::ranges::all_of(views, [&](const View* view) { return can_merge(*view, dst, inner); })) {
      --inner;
      continue;
    }
    const bool outer_is_unused = dst.shape[inner - 1] == 1;
    for (View* view : views) merge(*view, inner, outer_is_unused);
  }
}

}  // namespace fusebench
