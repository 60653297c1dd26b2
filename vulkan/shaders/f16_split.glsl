// Products at f32 accuracy on f16 cooperative matrices.
//
// Values are scaled by a power of two, so that the largest nearly fills f16's range, and split as high + low / 2048.
// That keeps 22 bits of each, down to 2^-28 of the largest.

#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require

// Constant ids from 90 are kept for this file.
layout(constant_id = 90) const uint side = 16;

#define Tile coopmat<float, gl_ScopeSubgroup, side, side, gl_MatrixUseAccumulator>
#define LeftTile coopmat<float16_t, gl_ScopeSubgroup, side, side, gl_MatrixUseA>
#define RightTile coopmat<float16_t, gl_ScopeSubgroup, side, side, gl_MatrixUseB>

const int by_rows = gl_CooperativeMatrixLayoutRowMajor, by_columns = gl_CooperativeMatrixLayoutColumnMajor;

const float low_gain = 2048.0;
const int top_exponent = 14;  // of the largest value, once scaled

float power_of_two(int exponent) { return intBitsToFloat((exponent + 127) << 23); }

// The scale for values whose largest has this exponent.
float factor_of(int exponent) { return power_of_two(top_exponent - exponent); }

// That of the whole subgroup's largest size; 128 if any is not finite.
int exponent_of(vec4 sizes) {
  const uvec4 bits = floatBitsToUint(sizes) & 0x7f800000;
  return int(subgroupMax(max(max(bits.x, bits.y), max(bits.z, bits.w))) >> 23) - 127;
}

// Two high parts, and their low ones. It rounds by bits, since compilers drop a conversion to f16 and back.
uvec2 split(vec2 scaled) {
  const vec2 high = uintBitsToFloat((floatBitsToUint(scaled) + 0x1000) & 0xffffe000);
  return uvec2(packHalf2x16(high), packHalf2x16((scaled - high) * low_gain));
}

// Four high parts, and their low ones.
uvec4 split(vec4 scaled) { return uvec4(split(scaled.xy), split(scaled.zw)).xzyw; }

struct Left {
  LeftTile high, low;
};

// A sum of products.
struct Product {
  Tile high, low;
};

Product zero_product() { return Product(Tile(0.0), Tile(0.0)); }

// For a right operand that f16 holds as it is.
void multiply_add(inout Product sum, Left left, RightTile right) {
  sum.high = coopMatMulAdd(left.high, right, sum.high);
  sum.low = coopMatMulAdd(left.low, right, sum.low);
}

float value_of(Product sum, int i) { return fma(sum.low[i], 1.0 / low_gain, sum.high[i]); }
