// The element-wise functions, in what C++, CUDA and GLSL have in common. The includer defines FUNCTION, fast_exp,
// divide and sigmoid. Generated kernels quote the paragraphs that they need, so each holds one definition.

FUNCTION float neg(float v) { return -v; }

FUNCTION float sqr(float v) { return v * v; }

FUNCTION float sgn(float v) { return v > 0.0f ? 1.0f : v < 0.0f ? -1.0f : 0.0f; }

FUNCTION float relu(float v) { return max(v, 0.0f); }

// Vulkan's own tanh is a quotient of exponentials, which may overflow.
FUNCTION float bounded_tanh(float v) { return 2.0f * sigmoid(2.0f * v) - 1.0f; }

// log(1 + e) is 2 atanh(e / (2 + e)), whose series keeps a small e.
FUNCTION float soft_plus(float v) {
  const float e = fast_exp(-min(abs(v), 100.0f));
  const float s = divide(e, 2.0f + e), q = s * s;
  const float tail = 1.0f / 9 + q * (1.0f / 11 + q * (1.0f / 13));
  return max(v, 0.0f) + 2.0f * s * (1.0f + q * (1.0f / 3 + q * (1.0f / 5 + q * (1.0f / 7 + q * tail))));
}

FUNCTION float gelu(float v) { return v * sigmoid(1.5957691216f * v * (1.0f + 0.044715f * v * v)); }

// With erfc from Abramowitz and Stegun's formula 7.1.26.
FUNCTION float gelu_erf(float v) {
  const float z = min(abs(v) * 0.7071067812f, 10.0f);
  const float t = divide(1.0f, 1.0f + 0.3275911f * z);
  const float series = 0.254829592f + t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f)));
  const float tail = 0.5f * t * series * fast_exp(-z * z);
  return v * (v < 0.0f ? tail : 1.0f - tail);
}

// An angle as a part of a turn, from -1/2 to 1/2.
FUNCTION float in_turns(float angle) {
  const float turns = angle * 0.1591549431f;
  return turns - roundEven(turns);
}

// For a quarter turn either way. Vulkan promises only 11 bits of its own sine.
FUNCTION float sine_of_turns(float turns) {
  const float x = 6.2831853072f * turns, q = x * x;
  const float tail = 1.0f / 362880 - q * (1.0f / 39916800);
  return x * (1.0f + q * (-1.0f / 6 + q * (1.0f / 120 + q * (-1.0f / 5040 + q * tail))));
}

FUNCTION float sine(float angle) {
  const float turns = in_turns(angle);
  return sine_of_turns(turns > 0.25f ? 0.5f - turns : turns < -0.25f ? -0.5f - turns : turns);
}

FUNCTION float cosine(float angle) { return sine_of_turns(0.25f - abs(in_turns(angle))); }

FUNCTION float swiglu(float gate, float v) { return silu(gate) * v; }

FUNCTION float geglu(float gate, float v) { return gelu(gate) * v; }

FUNCTION float reglu(float gate, float v) { return relu(gate) * v; }
