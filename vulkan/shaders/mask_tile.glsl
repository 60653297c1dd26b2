// How a tile of a mask's row is written.
//
// Its kept cells are bits in shared memory. Every cell is then written exactly once, in 16-byte packs that are aligned
// in memory even where the row is not, and the mask is read only for packs that keep something.
#include "mask_row.glsl"

layout(constant_id = 30) const uint tile_capacity = 32;  // in packs
layout(constant_id = 31) const bool whole_packs = false;  // both the mask and the output have only whole, aligned ones
layout(constant_id = 32) const bool one_pack_each = false;  // a tile has no more packs than the workgroup has threads

const uint pack_cells = 16 / cell_size;

shared uint kept[tile_capacity * pack_cells / 32];

uint first_cell;  // may wrap below 0, as the cells before the row's start do
uint tile_packs;

uint misalignment(uint64_t address) { return whole_packs ? 0 : uint(address) % 16 / cell_size; }
uint lead() { return out_stride3 == 1 ? misalignment(out_row) : 0; }
uint packs_in_row() { return (lead() + n_kv + pack_cells - 1) / pack_cells; }
bool is_whole(uint cell) { return cell < n_kv && cell + pack_cells <= n_kv; }
uint kept_in(uint pack) { return kept[pack * pack_cells / 32] >> (pack * pack_cells % 32) & ((1 << pack_cells) - 1); }

// A barrier must come between each of opening, keeping and writing.
void open_tile(uint first_pack, uint end_pack) {
  first_cell = first_pack * pack_cells - lead();
  tile_packs = min(max(min(end_pack, packs_in_row()), first_pack) - first_pack, tile_capacity);
  for (uint word = gl_LocalInvocationIndex; word * 32 < tile_packs * pack_cells; word += threads) kept[word] = 0;
}

bool wants(uvec4 piece) {
  const uvec4 bits = piece - first_cell;
  return min(min(bits.x, bits.y), min(bits.z, bits.w)) < tile_packs * pack_cells;
}

void set_bits(uint first, uint run) {
  if (first < tile_packs * pack_cells) atomicOr(kept[first / 32], run << first % 32);
}

// Bits may be set for cells outside the row, which write_pack() ignores.
void keep(uvec4 piece) {
  const uvec4 bits = piece - first_cell;
  if (packed_blocks && bits.x % 4 == 0 && bits - bits.x == uvec4(0, 1, 2, 3)) {
    set_bits(bits.x, 0xf);
  } else {
    [[unroll]] for (uint i = 0; i < (packed_blocks ? 4 : 1); ++i) set_bits(bits[i], 1);
  }
}

// The mask under a pack, if it is wanted.
uvec4 read_pack(uint pack, bool is_wanted) {
  const uint cell = first_cell + pack * pack_cells;
  uvec4 cells = uvec4(0);
  if (!is_wanted) return cells;
  if (whole_packs || (mask_stride3 == 1 && misalignment(mask_row) == lead() && is_whole(cell))) {
    return U32x4(mask_row + along(cell, cell_size)).value;
  }
  // Clamped, not guarded: under a branch, each load would be waited for before the next is issued.
  [[unroll]] for (uint i = 0; i < pack_cells; ++i) {
    cells |= as_element(load_mask(min(cell + i, n_kv - 1)), i, cell_size);
  }
  return cells;
}

void write_pack(uint pack, uvec4 cells) {
  const uint cell = first_cell + pack * pack_cells;
  const uint kept_cells = kept_in(pack);
  // Word by word: some drivers miscompile vectors that are built from specialisation constants.
  [[unroll]] for (uint word = 0; word < 4; ++word) {
    const uint bits = kept_cells >> (word * pack_cells / 4);
    const uint keeps = cell_size == 2 ? (bits & 1) * 0xffff | (bits & 2) * 0x7fff8000 : (bits & 1) * ~0u;
    cells[word] = cells[word] & keeps | (cell_size == 2 ? minus_infinity * 0x10001 : minus_infinity) & ~keeps;
  }
  if (whole_packs || (out_stride3 == 1 && is_whole(cell))) {
    U32x4(out_row + along(cell, cell_size)).value = cells;
    return;
  }
  [[unroll]] for (uint i = 0; i < pack_cells; ++i) {
    if (cell + i < n_kv) store_out(cell + i, element_of(cells, i, cell_size));
  }
}

// With one pack each, a thread fetches its mask before it knows whether it will need it.
uvec4 read_own_pack() {
  return read_pack(gl_LocalInvocationIndex, one_pack_each && gl_LocalInvocationIndex < tile_packs);
}

void write_tile(uvec4 own_pack) {
  if (one_pack_each) {
    if (gl_LocalInvocationIndex < tile_packs) write_pack(gl_LocalInvocationIndex, own_pack);
    return;
  }
  const uint in_flight = whole_packs ? 4 : 2;
  for (uint first = gl_LocalInvocationIndex; first < tile_packs; first += in_flight * threads) {
    uvec4 cells[in_flight];
    [[unroll]] for (uint j = 0; j < in_flight; ++j) {
      const uint pack = first + j * threads;
      cells[j] = read_pack(pack, pack < tile_packs && kept_in(pack) != 0);
    }
    [[unroll]] for (uint j = 0; j < in_flight; ++j) {
      if (first + j * threads < tile_packs) write_pack(first + j * threads, cells[j]);
    }
  }
}
