// Elements of 2 or 4 bytes, moved as bits so that NaN payloads and −0 survive. `size` is always a constant.

uint load_bits(uint64_t address, const uint size) { return size == 2 ? uint(U16(address).value) : U32(address).value; }

void store_bits(uint64_t address, uint bits, const uint size) {
  if (size == 2) {
    U16(address).value = uint16_t(bits);
  } else {
    U32(address).value = bits;
  }
}

// The i-th element of a 16-byte pack, and a pack that is 0 but for that element.
uint element_of(uvec4 pack, const uint i, const uint size) {
  return size == 2 ? pack[i / 2] >> (i % 2 * 16) & 0xffff : pack[i % 4];
}

uvec4 as_element(uint bits, const uint i, const uint size) {
  return mix(uvec4(0), uvec4(size == 2 ? bits << (i % 2 * 16) : bits), equal(uvec4(0, 1, 2, 3), uvec4(i * size / 4)));
}
