// Arithmetic that several of the hand-written shaders share.

uint64_t offset_of(uvec4 at, uvec4 stride) {
  return along(at[0], stride[0]) + along(at[1], stride[1]) + along(at[2], stride[2]) + along(at[3], stride[3]);
}

// log(1 + e^v), as max(v, 0) + 2 atanh(e / (2 + e)) with e = e^-|v|: nothing overflows, and small results keep their
// digits, which GLSL's log would lose. The series' argument is at most 1/3, so seven terms reach f32's precision.
float softplus(float v) {
  const float e = exp(-abs(v));
  const float s = e / (2.0 + e), q = s * s;
  const float tail = 2.0 / 7 + q * (2.0 / 9 + q * (2.0 / 11 + q * (2.0 / 13)));
  return max(v, 0.0) + s * (2.0 + q * (2.0 / 3 + q * (2.0 / 5 + q * tail)));
}

// sum + dot(a, b) in four instructions, not five.
float add_dot(float sum, vec4 a, vec4 b) { return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum)))); }

float load_half(uint64_t tensor, uint64_t element) { return unpackHalf2x16(uint(U16(tensor + 2 * element).value)).x; }
