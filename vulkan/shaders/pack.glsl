// Moves four floats at once, or only one where a view is misaligned or strided; the other three then read as 0.

vec4 load_pack(uint64_t tensor, uint64_t element, const uint width) {
  return width == 4 ? load4(tensor, element) : vec4(load(tensor, element), 0, 0, 0);
}

void store_pack(uint64_t tensor, uint64_t element, vec4 value, const uint width) {
  if (width == 4) {
    store4(tensor, element, value);
  } else {
    store(tensor, element, value.x);
  }
}
