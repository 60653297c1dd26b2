// What each backend's map kernel does to one element, in what C++, CUDA and GLSL have in common. Users' shaders see
// these numbers, so new ones go last.
#include "activations.inc"

const int op_fill = 0, op_copy = 1, op_cast = 2, op_scale = 3, op_clamp = 4, op_sigmoid = 5, op_add = 6, op_sub = 7,
          op_mul = 8, op_silu_gate = 9, op_concat = 10, op_div = 11, op_geglu = 12, op_reglu = 13, op_neg = 14,
          op_abs = 15, op_sgn = 16, op_sqr = 17, op_sqrt = 18, op_exp = 19, op_log = 20, op_sin = 21, op_cos = 22,
          op_silu = 23, op_softplus = 24, op_tanh = 25, op_relu = 26, op_gelu = 27, op_gelu_erf = 28, n_map_ops = 29;

FUNCTION bool has_two_inputs(int op) { return op >= op_add && op <= op_reglu; }

FUNCTION float map_value(int op, float a, float b, float first, float second) {
  switch (op) {
    case op_fill: return first;
    case op_scale: return a * first + second;
    case op_clamp: return min(max(a, first), second);
    case op_sigmoid: return sigmoid(a);
    case op_add: return a + b;
    case op_sub: return a - b;
    case op_mul: return a * b;
    case op_silu_gate: return swiglu(a, b);
    case op_div: return divide(a, b);
    case op_geglu: return geglu(a, b);
    case op_reglu: return reglu(a, b);
    case op_neg: return neg(a);
    case op_abs: return abs(a);
    case op_sgn: return sgn(a);
    case op_sqr: return sqr(a);
    case op_sqrt: return sqrt(a);
    case op_exp: return fast_exp(a);
    case op_log: return log(a);
    case op_sin: return sine(a);
    case op_cos: return cosine(a);
    case op_silu: return silu(a);
    case op_softplus: return soft_plus(a);
    case op_tanh: return bounded_tanh(a);
    case op_relu: return relu(a);
    case op_gelu: return gelu(a);
    case op_gelu_erf: return gelu_erf(a);
  }
  return a;
}
