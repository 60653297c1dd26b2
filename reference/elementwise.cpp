// The element-wise calls. Each allows for its operands' errors in full, and for the usual ways to compute it on a GPU.
#include <numbers>

#include "core/parallel.hpp"
#include "reference/primitive.hpp"

namespace fusebench {
namespace {

using namespace rounding;

/// Of a result near 1, from a sum such as 1 + tanh or 1 + erf.
constexpr double kNearOne = 16 * kU;
/// Vulkan's may be the reciprocal of its inverse root.
constexpr double kRoot = 10 * kU;

/// In the terms' sizes, and twice over, so that a kernel may add several in another order.
Bounded sum(Bounded a, Bounded b) {
  const double error = a.error + b.error;
  return {a.value + b.value, error + 2 * kU * (std::abs(a.value) + std::abs(b.value) + error) + kFlush};
}

Bounded product(Bounded a, Bounded b) {
  const double error = std::abs(a.value) * b.error + (std::abs(b.value) + b.error) * a.error;
  return {a.value * b.value, error + kU * (std::abs(a.value * b.value) + error) + kFlush};
}

Bounded quotient(Bounded a, Bounded b) {
  const double least = std::abs(b.value) - b.error, value = a.value / b.value;
  if (least < kFlush || std::abs(b.value) + b.error > 1 / kFlush) return {NAN, HUGE_VAL};
  const double error = (a.error + std::abs(value) * b.error) / least;
  return {value, error + kDivision * (std::abs(value) + error) + kFlush};
}

Bounded negated(Bounded a) { return {-a.value, a.error}; }

/// `exact(v)` is a monotonic function, with the error of computing it at an exact v.
template <class Exact>
Bounded through(Bounded a, const Exact& exact) {
  Bounded result = exact(a.value);
  if (a.error == 0) return result;
  for (const double end : {a.value - a.error, a.value + a.error}) {
    const Bounded there = exact(end);
    if (!(std::abs(there.value - result.value) + there.error <= result.error))
      result.error = std::abs(there.value - result.value) + there.error;
    if (std::isnan(result.error)) break;
  }
  return result;
}

Bounded logistic(Bounded a) {
  return through(a, [](double v) { return sigmoid({v, 0}); });
}
Bounded silu(Bounded a) { return product(a, logistic(a)); }
Bounded rectified(Bounded a) {
  return through(a, [](double v) { return Bounded{v < 0 ? 0 : v, 0}; });
}

Bounded gelu(Bounded a) {
  return product(a, through(a, [](double v) {
                   const double inner = 2 * std::sqrt(2 / std::numbers::pi) * v * (1 + 0.044715 * v * v);
                   const Bounded share = sigmoid({inner, 6 * kU * std::abs(inner)});
                   return Bounded{share.value, share.error + kNearOne / 2};
                 }));
}

Bounded gelu_erf(Bounded a) {
  return product(a, through(a, [](double v) { return Bounded{std::erfc(-v / std::numbers::sqrt2) / 2, kNearOne}; }));
}

Bounded hyperbolic_tangent(Bounded a) {
  return through(a, [](double v) {
    const double value = std::tanh(v);
    return Bounded{value, (1 - value * value) / 2 * exp_error(2 * v) + kNearOne};
  });
}

Bounded exponential(Bounded a) {
  return through(a, [](double v) { return Bounded{std::exp(v), std::exp(v) * exp_error(v) + 2 * kFlush}; });
}

Bounded logarithm(Bounded a) {
  return through(a, [](double v) {
    return Bounded{v < kFlush ? NAN : std::log(v), 6 * kU * std::abs(std::log(v)) + kLogNearOne};
  });
}

/// A square that was rounded cannot turn negative, though its bound reaches below zero.
Bounded root(Bounded a) {
  if (a.value < 0 || (a.error > a.value && a.error > 4 * kFlush)) return {NAN, HUGE_VAL};
  return through(a, [](double v) { return Bounded{std::sqrt(std::max(v, 0.0)), kRoot * std::sqrt(std::abs(v))}; });
}

Bounded sign(Bounded a) {
  return through(a, [](double v) { return Bounded{v > 0 ? 1.0 : v < 0 ? -1.0 : v, 0}; });
}

/// What an infinite operand does: the result is undefined, or is as IEEE 754 says; for a product, if no factor may be
/// 0.
enum class Infinity { undefined, kept, kept_by_nonzero };

struct Operands {
  Bounded a, b;
  double first, second;  // scale and bias, or low and high
  SoftplusLoss softplus;
};

Bounded with_flush(Bounded v) {
  return v.value != 0 && std::abs(v.value) < kFlush ? Bounded{v.value, v.error + std::abs(v.value)} : v;
}

Bounded judged(Bounded result, const Operands& in, Infinity infinity) {
  if (std::isinf(in.a.error) || std::isinf(in.b.error) || std::isnan(in.a.value) || std::isnan(in.b.value))
    return kUnknown;
  if (std::isfinite(in.a.value) && std::isfinite(in.b.value) &&
      (std::isfinite(in.second) || std::isfinite(result.value)))
    return settled(result);
  const auto may_be_zero = [](Bounded v) { return std::abs(v.value) <= v.error; };
  if (infinity == Infinity::undefined || std::isnan(result.value) ||
      (infinity == Infinity::kept_by_nonzero && (may_be_zero(in.a) || may_be_zero(in.b))))
    return kUnknown;
  return {result.value, std::isinf(result.value) ? 0 : 2 * kNearOne * std::abs(result.value) + 4 * kFlush};
}

PrimitiveRule rule(Bounded (*function)(const Operands&), Infinity infinity = Infinity::undefined,
                   bool is_softplus = false) {
  return {[=](const PrimitiveCall& call) {
    const Expected& a = call["a"];
    const Expected* b = call.inputs.contains("b") ? &call["b"] : nullptr;
    const Params& scalars = call.scalars;
    const Operands usual{{},
                         {1, 0},
                         scalars.real("scale", scalars.real("low", 0)),
                         scalars.real("bias", scalars.real("high", 0)),
                         call.numerics.softplus};
    Expected result(call.shape);
    result.has_softplus = is_softplus;
    const int64_t columns = call.shape.back();
    parallel_pieces(fusebench::product(call.shape), 4, [&](int64_t begin, int64_t end) {
      Operands in = usual;
      for (int64_t row = begin / columns; row * columns < end; ++row) {
        const int64_t width = b ? b->shape.back() : 1, b_start = b ? row_under(b->shape, call.shape, row) * width : 0;
        for (int64_t index = std::max(begin, row * columns); index < std::min(end, (row + 1) * columns); ++index) {
          const int64_t column = index - row * columns;
          in.a = with_flush(element_of(a, index));
          if (b) in.b = with_flush(element_of(*b, b_start + (width == columns ? column : column % width)));
          set_element(result, index, judged(function(in), in, infinity));
        }
      }
    });
    return result;
  }};
}

template <Bounded (*Function)(Bounded)>
Bounded unary(const Operands& in) {
  return Function(in.a);
}

template <Bounded (*Function)(Bounded)>
Bounded gated(const Operands& in) {
  return product(Function(in.a), in.b);
}

/// A kernel may divide by the factor's reciprocal instead, which is the same only for a power of two.
Bounded scaled(const Operands& in) {
  const double size = std::abs(in.first);
  const bool is_exact = size == 0 || std::isinf(size) || size == std::ldexp(1.0, std::ilogb(size));
  const Bounded times = product(in.a, {in.first, is_exact ? 0 : kDivision * size});
  return in.second == 0 ? times : sum(times, rounded(in.second));
}

Bounded clamped(const Operands& in) {
  return through(in.a, [&](double v) { return Bounded{std::min(std::max(v, in.first), in.second), 0}; });
}

Bounded smoothed(const Operands& in) {
  return through(in.a, [&](double v) { return softplus({v, 0}, in.softplus); });
}

constexpr Infinity kKept = Infinity::kept;

const Registration<PrimitiveRule> kRules = {
    {"add", rule([](const Operands& in) { return sum(in.a, in.b); }, kKept)},
    {"sub", rule([](const Operands& in) { return sum(in.a, negated(in.b)); }, kKept)},
    {"mul", rule([](const Operands& in) { return product(in.a, in.b); }, Infinity::kept_by_nonzero)},
    {"div", rule([](const Operands& in) { return quotient(in.a, in.b); }, Infinity::kept_by_nonzero)},
    {"scale", rule(scaled, kKept)},
    {"clamp", rule(clamped, kKept)},
    {"neg", rule(unary<negated>, kKept)},
    {"abs", rule(
                [](const Operands& in) {
                  return Bounded{std::abs(in.a.value), in.a.error};
                },
                kKept)},
    {"sgn", rule(unary<sign>, kKept)},
    {"sqr", rule([](const Operands& in) { return product(in.a, in.a); }, kKept)},
    {"sqrt", rule(unary<root>)},
    {"exp", rule(unary<exponential>, kKept)},
    {"log", rule(unary<logarithm>)},
    {"sin", rule([](const Operands& in) {
       return Bounded{std::sin(in.a.value), sine_error(in.a)};
     })},
    {"cos", rule([](const Operands& in) {
       return Bounded{std::cos(in.a.value), sine_error(in.a)};
     })},
    {"sigmoid", rule(unary<logistic>, kKept)},
    {"silu", rule(unary<silu>)},
    {"softplus", rule(smoothed, Infinity::undefined, true)},
    {"tanh", rule(unary<hyperbolic_tangent>, kKept)},
    {"relu", rule(unary<rectified>, kKept)},
    {"gelu", rule(unary<gelu>)},
    {"gelu_erf", rule(unary<gelu_erf>)},
    {"silu_gate", rule(gated<silu>)},
    {"geglu", rule(gated<gelu>)},
    {"reglu", rule(gated<rectified>)},
};

}  // namespace
}  // namespace fusebench
