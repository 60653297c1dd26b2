// How a tile of a mask's row is written.
//
// Its kept cells are bits in shared memory. Every cell is then written exactly once, in 16-byte packs that are aligned
// in memory even where the row is not, and the mask is read only for packs that keep something.
#include "mask_row.glsl"

layout(constant_id = 30) const uint tile_capacity = 32;  // in packs
layout(constant_id = 31) const bool whole_packs = false;  // both the mask and the output have only whole, aligned ones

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

void keep(uint cell) {
  const uint bit = cell - first_cell;
  if (cell < n_kv && bit < tile_packs * pack_cells) atomicOr(kept[bit / 32], 1u << bit % 32);
}

// The mask under a pack. It is only sure to be read at the cells that `wanted` has bits for.
uvec4 read_pack(uint pack, uint wanted) {
  const uint cell = first_cell + pack * pack_cells;
  uvec4 cells = uvec4(0);
  if (wanted == 0) return cells;
  if (whole_packs || (mask_stride3 == 1 && misalignment(mask_row) == lead() && is_whole(cell))) {
    return U32x4(mask_row + along(cell, cell_size)).value;
  }
  [[unroll]] for (uint i = 0; i < pack_cells; ++i) {
    if ((wanted >> i & 1) != 0 && cell + i < n_kv) cells |= as_element(load_mask(cell + i), i, cell_size);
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

void write_tile() {
  const uint in_flight = whole_packs ? 4 : 1;
  for (uint first = gl_LocalInvocationIndex; first < tile_packs; first += in_flight * threads) {
    uvec4 cells[in_flight];
    [[unroll]] for (uint j = 0; j < in_flight; ++j) {
      const uint pack = first + j * threads;
      cells[j] = read_pack(pack, pack < tile_packs ? kept_in(pack) : 0);
    }
    [[unroll]] for (uint j = 0; j < in_flight; ++j) {
      if (first + j * threads < tile_packs) write_pack(first + j * threads, cells[j]);
    }
  }
}
