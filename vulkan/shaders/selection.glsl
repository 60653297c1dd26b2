// One workgroup finds the k largest scores of a row, exactly.
//
// It narrows a range that holds the k-th key: each pass counts the keys' next digit, and moves to the k-th key's bin.
// To spare the row that work, a first reading only finds the maxima of four groups of scores a thread. The k-th of
// those cannot be above the k-th score, and is usually just below it. A second reading shortlists the scores that
// reach it, and the passes run on the shortlist. If crowded scores are too many for the list, passes run on the row
// until they fit. So the worst scores only cost time, and ordinary ones cost a few instructions each.
//
// The includer declares k and what score_row.glsl needs, and defines take_pick().
#include "score_row.glsl"
#define Summand uint
#include "workgroup_scan.glsl"

layout(constant_id = 51) const uint digit_bits = 1;

// The bins of a pass, the groups of the first reading and the places in the shortlist.
const uint bins = 4 * threads;

// What a pass does with each key.
const uint count_digits = 0, add_to_shortlist = 1, take_picks = 2;

// The k-th key lies in [low, low + 2^open_bits), with `inside` keys in all; `above` keys lie higher.
struct Range {
  uint64_t low;
  uint open_bits, inside, above;
};

shared uint histogram[bins];  // from the highest digit down, so that a prefix sum counts the keys above
shared uint shortlist[bins];  // of indices
shared uint listed;
shared uint lowest_maximum, highest_maximum;
shared Range narrowed;

Range range;
bool has_shortlist;

// Called for each piece of each pick.
void take_pick(uint index, uint piece, bool live);

uint64_t lowest_key_of(uint rank) { return packUint2x32(uvec2(0, rank)); }
uint digit_shift() { return range.open_bits - min(range.open_bits, digit_bits); }

Range range_between(uint low_rank, uint high_rank, uint inside) {
  return Range(lowest_key_of(low_rank), uint(33 + findMSB(high_rank - low_rank)), inside, 0);
}

void count_digit(uint64_t key) {
  const uint64_t digit = (key - range.low) >> digit_shift();
  if (digit < 1u << (range.open_bits - digit_shift())) atomicAdd(histogram[bins - 1 - uint(digit)], 1);
}

// Does `action` for each of the `pieces` of every key in or above the range.
void for_each_candidate(const uint action, const uint pieces) {
  const uint items = has_shortlist ? listed * pieces : choices;
  for (uint item = gl_LocalInvocationIndex; item < items; item += threads) {
    const uint index = has_shortlist ? shortlist[item / pieces] : item;
    const uint64_t key = key_of(index);
    if (key < range.low) continue;
    if (action == count_digits) {
      count_digit(key);
    } else if (action == add_to_shortlist) {
      shortlist[atomicAdd(listed, 1)] = index;
    } else {
      const uint first = has_shortlist ? item % pieces : 0, end = has_shortlist ? first + 1 : pieces;
      for (uint piece = first; piece < end; ++piece) take_pick(index, piece, uint(key >> 32) > rank_of_minus_infinity);
    }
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
  const uint total = counts.x + counts.y + counts.z + counts.w;
  uint above = range.above + sum_before(total);
  if (above < k && above + total >= k) {
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      const uint64_t low = range.low + (uint64_t(bins - 1 - first - i) << digit_shift());
      if (above < k) narrowed = Range(low, digit_shift(), counts[i], above);
      above += counts[i];
    }
  }
  barrier();
  range = narrowed;
}

// Counts every score from the rank `threshold` up, and lists as many as fit.
void shortlist_from(uint threshold) {
  for (uint first = 0; first < choices; first += batch_size * threads) {
    uint ranks[batch_size], places = 0;
    load_ranks(first, ranks);
    [[unroll]] for (uint place = 0; place < batch_size; ++place) places |= uint(ranks[place] >= threshold) << place;
    if (places == 0) continue;
    for (uint slot = atomicAdd(listed, bitCount(places)); places != 0 && slot < bins; places &= places - 1) {
      shortlist[slot++] = index_in(first, findLSB(places));
    }
  }
  barrier();
}

// Sets the range, and fills the shortlist if it can.
void shortlist_by_maxima() {
  uvec4 maxima = uvec4(0);
  for (uint first = 0; first < choices; first += batch_size * threads) {
    uint ranks[batch_size];
    load_ranks(first, ranks);
    [[unroll]] for (uint i = 0; i < batch_size; ++i) maxima[i % 4] = max(maxima[i % 4], ranks[i]);
  }
  // Groups with no live score stay out of the range, or its bins would be too coarse.
  uint lowest = ~0u, highest = 0;
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    if (maxima[i] > rank_of_minus_infinity) lowest = min(lowest, maxima[i]), highest = max(highest, maxima[i]);
  }
  lowest = subgroupMin(lowest), highest = subgroupMax(highest);
  if (gl_SubgroupInvocationID == 0) atomicMin(lowest_maximum, lowest), atomicMax(highest_maximum, highest);
  barrier();
  range = range_between(lowest_maximum, highest_maximum, 0);
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    if (maxima[i] > rank_of_minus_infinity) count_digit(lowest_key_of(maxima[i]));
  }
  narrow();

  const uint threshold = uint(range.low >> 32);  // 0 if fewer than k groups have a live score
  if (threshold > 0) shortlist_from(threshold);
  range = threshold > 0 ? range_between(threshold, highest_maximum, listed) : range_between(0, ~0u, choices);
  has_shortlist = threshold > 0 && range.inside <= bins;
}

// Lists the keys in and above the range, which must fit.
void shortlist_range() {
  barrier();
  if (gl_LocalInvocationIndex == 0) listed = 0;
  barrier();
  for_each_candidate(add_to_shortlist, 1);
  barrier();
  has_shortlist = true;
}

// The whole workgroup must call it. k must not exceed `choices`.
void select_picks() {
  [[unroll]] for (uint i = 0; i < 4; ++i) histogram[i * threads + gl_LocalInvocationIndex] = 0;
  if (gl_LocalInvocationIndex == 0) listed = 0, lowest_maximum = ~0u, highest_maximum = 0, narrowed = Range(0, 0, 0, 0);
  barrier();
  shortlist_by_maxima();
  while (true) {
    if (!has_shortlist && range.above + range.inside <= bins) shortlist_range();
    if (range.above + range.inside == k) return;
    for_each_candidate(count_digits, 1);
    narrow();
  }
}

// Shares out the picks.
void take_selected_picks(const uint pieces) { for_each_candidate(take_picks, pieces); }
