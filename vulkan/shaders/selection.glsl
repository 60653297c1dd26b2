// One workgroup finds the k largest scores of a row, exactly, by radix selection.
//
// Each score becomes a 64-bit key: its rank above, its inverted index below. Keys are then all distinct, and ties go
// to the lowest index with no further rule. Each pass counts the keys' next digit and narrows the range that holds the
// k-th. Once the keys at or above that range fit a shortlist in shared memory, the passes continue there. The counts
// say so beforehand, so the list cannot overflow: crowded scores only cost more passes over the row. Ordinary scores
// take two, and those passes bound the time.
//
// The includer declares score_row, score_stride3, choices and k, and defines take_pick().
#define Summand uint
#include "workgroup_scan.glsl"

layout(constant_id = 50) const uint shortlist_size = 1;
layout(constant_id = 51) const uint digit_bits = 1;  // four bins a thread
layout(constant_id = 52) const bool packed_scores = false;

const uint bins = 4 * threads;
const uint rank_of_minus_infinity = 0x007fffff;

// What a pass does with each key.
const uint count_first_digit = 0, count_digit = 1, add_to_shortlist = 2, take_picks = 3;

// The k-th key lies in [low, low + 2^open_bits), with `inside` keys in all; `above` keys lie higher.
struct Range {
  uint64_t low;
  uint open_bits, inside, above;
};

shared uint histogram[bins];  // from the highest digit down, so that a prefix sum counts the keys above
shared uint64_t shortlist[shortlist_size];
shared uint listed;
shared Range narrowed;

Range range;
bool has_shortlist;

// Called for each piece of each pick.
void take_pick(uint index, uint piece, bool live);

// Orders scores as unsigned integers, with NaN lowest and −0 equal to +0.
uint rank_of(uint bits) {
  const uint magnitude = bits & 0x7fffffff;
  return magnitude > 0x7f800000 ? 0 : bits > 0x80000000 ? ~bits : bits | 0x80000000;
}

bool is_settled() { return range.above + range.inside == k; }
bool fits_shortlist() { return range.above + range.inside <= shortlist_size; }
uint digit_shift() { return range.open_bits - min(range.open_bits, digit_bits); }

void take_key(uint64_t key, uint piece) { take_pick(~uint(key), piece, uint(key >> 32) > rank_of_minus_infinity); }

void visit_key(uint64_t key, const uint action, const uint pieces) {
  if (key < range.low) return;
  if (action == add_to_shortlist) {
    shortlist[atomicAdd(listed, 1)] = key;
  } else if (action == count_digit) {
    const uint64_t digit = (key - range.low) >> digit_shift();
    if (digit < 1u << (range.open_bits - digit_shift())) atomicAdd(histogram[bins - 1 - uint(digit)], 1);
  } else {
    for (uint piece = 0; piece < pieces; ++piece) take_key(key, piece);
  }
}

void visit_score(uint bits, uint index, const uint action, const uint pieces) {
  if (action == count_first_digit) {
    atomicAdd(histogram[bins - 1 - (rank_of(bits) >> (32 - digit_bits))], 1);
  } else {
    visit_key(packUint2x32(uvec2(~index, rank_of(bits))), action, pieces);
  }
}

// The passes that ordinary scores take, with several 16-byte loads in flight.
void scan_row_fast(const uint action) {
  const uint in_flight = 4;
  // Scores before the first 16-byte boundary, and after the last, are read singly.
  const uint lead = packed_scores ? min(choices, (0 - uint(score_row)) % 16 / 4) : choices;
  const uint packs = packed_scores ? (choices - lead) / 4 : 0;
  for (uint first = gl_LocalInvocationIndex; first < packs; first += in_flight * threads) {
    uvec4 held[in_flight];
    [[unroll]] for (uint j = 0; j < in_flight; ++j) {
      held[j] = U32x4(score_row + along(lead + 4 * min(first + j * threads, packs - 1), 4)).value;
    }
    [[unroll]] for (uint j = 0; j < in_flight; ++j) {
      const uint pack = first + j * threads;
      if (pack >= packs) continue;
      [[unroll]] for (uint i = 0; i < 4; ++i) visit_score(held[j][i], lead + 4 * pack + i, action, 0);
    }
  }
  for (uint single = gl_LocalInvocationIndex; single < choices - 4 * packs; single += threads) {
    const uint index = single < lead ? single : single + 4 * packs;
    visit_score(load_int(score_row, along(index, score_stride3)), index, action, 0);
  }
}

void scan_row(const uint action, const uint pieces) {
  for (uint index = gl_LocalInvocationIndex; index < choices; index += threads) {
    visit_score(load_int(score_row, along(index, score_stride3)), index, action, pieces);
  }
}

// Moves to the bin that holds the k-th key, and leaves the histogram clear.
void narrow() {
  barrier();
  const uint first = 4 * thread_index();
  uvec4 counts;
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    counts[i] = histogram[first + i];
    histogram[first + i] = 0;
  }
  uint above = range.above + sum_before(counts.x + counts.y + counts.z + counts.w);
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    if (above < k && above + counts[i] >= k) {
      narrowed = Range(range.low + (uint64_t(bins - 1 - first - i) << digit_shift()), digit_shift(), counts[i], above);
    }
    above += counts[i];
  }
  barrier();
  range = narrowed;
}

// The whole workgroup must call it. k must not exceed `choices`.
void select_picks() {
  range = Range(0, 64, choices, 0);
  [[unroll]] for (uint i = 0; i < 4; ++i) histogram[i * threads + gl_LocalInvocationIndex] = 0;
  if (gl_LocalInvocationIndex == 0) listed = 0;
  barrier();
  while (!is_settled() && !fits_shortlist()) {
    if (range.open_bits == 64) {
      scan_row_fast(count_first_digit);
    } else {
      scan_row(count_digit, 0);
    }
    narrow();
  }
  has_shortlist = fits_shortlist();
  if (has_shortlist) scan_row_fast(add_to_shortlist);
  barrier();
  while (!is_settled()) {
    for (uint j = gl_LocalInvocationIndex; j < listed; j += threads) visit_key(shortlist[j], count_digit, 0);
    narrow();
  }
}

// Shares out the picks.
void take_selected_picks(const uint pieces) {
  if (!has_shortlist) scan_row(take_picks, pieces);
  for (uint item = gl_LocalInvocationIndex; item < listed * pieces; item += threads) {
    if (shortlist[item / pieces] >= range.low) take_key(shortlist[item / pieces], item % pieces);
  }
}
