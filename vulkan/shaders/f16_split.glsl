// Products at f32 accuracy on f16 cooperative matrices.
//
// Values are scaled by a power of two, so that the largest nearly fills f16's range, and split as high + low / 2048.
// That keeps 22 bits of each, down to 2^-28 of the largest: f16_bands.glsl reaches further.
//
// A tile of sums becomes a left operand in its registers, so the two must share a layout: see matrix_side() in device.cpp.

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
const int split_depth = 28;   // from there to f16's least normal number

float power_of_two(int exponent) { return intBitsToFloat((exponent + 127) << 23); }

// For values whose largest has this exponent: their scale, and the least that keeps its bits.
float factor_of(int exponent) { return power_of_two(top_exponent - exponent); }
float floor_of(int exponent) { return power_of_two(exponent - split_depth); }

// The sizes of one lane's values.
struct Range {
  vec4 totals;  // sums bound the largest as maxima would, but do not drop a NaN
  uint least;   // as a rank
};

// Orders sizes, with zero last: it splits exactly at any scale.
uint rank_of(float value) { return 2 * floatBitsToUint(value) - 1; }

Range empty_range() { return Range(vec4(0.0), ~0u); }

void include(inout Range range, vec4 values) {
  range.totals += abs(values);
  [[unroll]] for (uint i = 0; i < 4; ++i) range.least = min(range.least, rank_of(values[i]));
}

void include(inout Range range, Tile tile) {
  [[unroll]] for (int i = 0; i < tile.length(); i += 4) include(range, vec4(tile[i], tile[i + 1], tile[i + 2], tile[i + 3]));
}

// That of the whole subgroup's largest value, or a little more; 128 if any is not finite.
int exponent_of(Range range) {
  const uvec4 bits = floatBitsToUint(range.totals) & 0x7f800000;
  return int(subgroupMax(max(max(bits.x, bits.y), max(bits.z, bits.w))) >> 23) - 127;
}

bool reaches_below(Range range, int exponent) { return range.least < rank_of(floor_of(exponent)); }

struct Left {
  LeftTile high, low;
};

struct Right {
  RightTile high, low;
};

// Two high parts, and their low ones. It rounds by bits, since compilers drop a conversion to f16 and back.
uvec2 split(vec2 scaled) {
  const vec2 high = uintBitsToFloat((floatBitsToUint(scaled) + 0x1000) & 0xffffe000);
  return uvec2(packHalf2x16(high), packHalf2x16((scaled - high) * low_gain));
}

// Four high parts, and their low ones.
uvec4 split(vec4 scaled) { return uvec4(split(scaled.xy), split(scaled.zw)).xzyw; }

Left split(Tile tile, int exponent) {
  Left parts;
  [[unroll]] for (int i = 0; i < tile.length(); i += 2) {
    const uvec2 pair = split(vec2(tile[i], tile[i + 1]) * factor_of(exponent));
    const f16vec2 high = unpackFloat2x16(pair.x), low = unpackFloat2x16(pair.y);
    parts.high[i] = high.x, parts.high[i + 1] = high.y;
    parts.low[i] = low.x, parts.low[i + 1] = low.y;
  }
  return parts;
}

Tile joined(Left parts) {
  Tile tile;
  [[unroll]] for (int i = 0; i < tile.length(); ++i) tile[i] = fma(float(parts.low[i]), 1.0 / low_gain, float(parts.high[i]));
  return tile;
}

// A sum of products. That of two low parts is too small to matter.
struct Product {
  Tile high, low;
};

Product zero_product() { return Product(Tile(0.0), Tile(0.0)); }

void multiply_add(inout Product sum, Left left, Right right) {
  sum.low = coopMatMulAdd(left.high, right.low, sum.low);
  sum.high = coopMatMulAdd(left.high, right.high, sum.high);
  sum.low = coopMatMulAdd(left.low, right.high, sum.low);
}

// For a right operand that f16 holds as it is.
void multiply_add(inout Product sum, Left left, RightTile right) {
  sum.high = coopMatMulAdd(left.high, right, sum.high);
  sum.low = coopMatMulAdd(left.low, right, sum.low);
}

float value_of(Product sum, int i) { return fma(sum.low[i], 1.0 / low_gain, sum.high[i]); }

void add_product(inout Tile tile, Product sum, float unit) {
  [[unroll]] for (int i = 0; i < tile.length(); ++i) tile[i] = fma(value_of(sum, i), unit, tile[i]);
}
