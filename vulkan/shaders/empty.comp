#version 460
// The floor of any dispatch.
#include "common.glsl"

void main() {}
