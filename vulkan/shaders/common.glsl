// What all shaders share. Tensors are reached by device address, so no binding range limits their size.
// The host fills push constants and specialisation constants by name: see dispatch.hpp.
// What a model fixes (widths, inner strides) is specialised; what changes from call to call is pushed.

#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_shuffle : require

// Constant ids 0 to 9 are kept for this file.
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint threads = 1;
layout(constant_id = 2) const uint subgroup_size = 1;

layout(buffer_reference, std430, buffer_reference_align = 4) buffer F32 { float value; };
layout(buffer_reference, std430, buffer_reference_align = 16) buffer F32x4 { vec4 value; };
layout(buffer_reference, std430, buffer_reference_align = 4) buffer I32 { int value; };
layout(buffer_reference, std430, buffer_reference_align = 16) buffer I32x4 { ivec4 value; };
layout(buffer_reference, std430, buffer_reference_align = 2) buffer U16 { uint16_t value; };
layout(buffer_reference, std430, buffer_reference_align = 4) buffer U32 { uint value; };
layout(buffer_reference, std430, buffer_reference_align = 16) buffer U32x4 { uvec4 value; };

const uint type_f32 = 0, type_f16 = 1, type_i32 = 2;

// An offset in elements. Sizes and strides fit 32 bits; their products need not.
uint64_t along(uint index, uint stride) { return uint64_t(index) * stride; }

float load(uint64_t tensor, uint64_t element) { return F32(tensor + 4 * element).value; }
vec4 load4(uint64_t tensor, uint64_t element) { return F32x4(tensor + 4 * element).value; }
int load_int(uint64_t tensor, uint64_t element) { return I32(tensor + 4 * element).value; }
void store(uint64_t tensor, uint64_t element, float value) { F32(tensor + 4 * element).value = value; }
void store4(uint64_t tensor, uint64_t element, vec4 value) { F32x4(tensor + 4 * element).value = value; }

// A grid too long for one axis is folded into two, and its last line may overshoot: every shader checks its bounds.
uint group_index() { return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x; }

// Vulkan does not tie lanes to local invocation ids. In this numbering, neighbours share a subgroup.
uint thread_index() { return gl_SubgroupID * subgroup_size + gl_SubgroupInvocationID; }

// The sum over each aligned group of `lanes` lanes, a power of two up to the subgroup's size, in all of them.
float lane_sum(float value, const uint lanes) {
  [[unroll]] for (uint distance = 1; distance < lanes; distance *= 2) value += subgroupShuffleXor(value, distance);
  return value;
}

// Vulkan leaves overflow and division by more than 2^126 undefined, so the exponent is capped short of both.
float sigmoid(float v) { return 1.0 / (1.0 + exp(v < -87.0 ? 87.0 : -v)); }
float silu(float v) { return v * sigmoid(v); }
