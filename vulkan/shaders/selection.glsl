// One workgroup finds the k largest scores of a row, exactly.
//
// It narrows a range that holds the k-th key: each pass counts the keys' next digit, and moves to the k-th key's bin.
// Once a subgroup's worth of keys is left, as is usual after one pass, they are compared with each other.
//
// The passes run on a shortlist in shared memory, which a short row fits whole. Of a longer row, each thread first
// finds the maxima of four groups of its scores. The k-th of those cannot be above the k-th score, and is usually just
// below it, so the scores that reach it make the shortlist. To find them, a thread rereads only those of its eight
// sections whose maxima reach it too. Groups part neighbours, which are often alike; sections keep them together, as
// loads do. If crowded scores are too many for the list, passes run on the row until they fit, so the worst scores only
// cost time.
//
// The includer declares k and what score_row.glsl needs.
#include "score_row.glsl"

layout(constant_id = 51) const uint digit_bits = 2;
layout(constant_id = 53) const bool is_short_row = false;  // all of it fits the shortlist

// In the shortlist. As many as there are groups, which leaves room to spare while those are at least 2k.
const uint places = 4 * threads;
// A section is every eighth round of a thread's loads. A round of each is in flight, and their scores number 32.
const uint sections = 8;
const uint bins = 1 << digit_bits;
const uint scanners = bins / 4;
const uint subgroups = threads / subgroup_size;
const uint uncounted = ~0u;  // passes for too many

// The k-th key lies in [low, low + width], with `inside` keys in all; `above` keys lie higher.
struct Range {
  uint64_t low, width;
  uint digit_shift, inside, above;
};

shared uint histogram[bins];  // from the highest digit down, so that a prefix sum counts the keys above
shared uint64_t shortlist[places];
shared uint64_t finalists[subgroup_size];
shared uvec2 subgroup_extremes[subgroups];
shared uint subgroup_totals[subgroups];
shared Range narrowed;
shared uint slots_taken, n_finalists, n_kept;

Range range;
uint listed;  // more than there are places, if there is no shortlist

bool has_shortlist() { return is_short_row || listed <= places; }

// The candidates are the shortlist, or without one the row.
uint n_candidates() { return has_shortlist() ? listed : choices; }
uint64_t candidate(uint slot) { return has_shortlist() ? shortlist[slot] : key_at(slot); }

bool is_inside(uint64_t key) { return key - range.low <= range.width; }

// Once the selection is made.
bool is_pick(uint64_t key) { return key >= range.low; }

Range range_between(uint low_rank, uint high_rank, uint inside, uint above) {
  const uint width = high_rank - low_rank;
  return Range(key_of(low_rank, ~0u), key_of(width, 0), uint(33 + findMSB(width)) - digit_bits, inside, above);
}

void count_digit(uint64_t above_low) { atomicAdd(histogram[bins - 1 - uint(above_low >> range.digit_shift)], 1); }

// Moves to the bin that holds the key of that `place`, or, with too few keys, to an empty range below them all. It
// leaves the histogram clear.
void narrow(uint place) {
  barrier();
  const bool scans = gl_SubgroupID < scanners / subgroup_size;
  const uint first = 4 * thread_index();
  uvec4 counts;
  uint total, through;
  if (scans) {
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      counts[i] = histogram[first + i];
      histogram[first + i] = 0;
    }
    total = counts.x + counts.y + counts.z + counts.w;
    through = subgroupInclusiveAdd(total);
    if (gl_SubgroupInvocationID == subgroup_size - 1) subgroup_totals[gl_SubgroupID] = through;
  }
  barrier();
  if (scans) {
    through += range.above;
    [[unroll]] for (uint i = 0; i < scanners / subgroup_size; ++i) {
      const uint earlier = subgroup_totals[i];
      through += i < gl_SubgroupID ? earlier : 0;
    }
    uint above = through - total;
    if (above < place && through >= place) {
      uint bin = first, inside = counts[0];
      [[unroll]] for (uint i = 1; i < 4; ++i) {
        if (above + inside < place) above += inside, inside = counts[i], ++bin;
      }
      const uint shift = range.digit_shift;
      const uint64_t low = range.low + (uint64_t(bins - 1 - bin) << shift);
      narrowed = Range(low, min((1ul << shift) - 1, ~low), shift - min(shift, digit_bits), inside, above);
    }
    if (first == bins - 4 && through < place) narrowed = Range(range.low, 0, 0, 0, through);
  }
  barrier();
  range = narrowed;
}

// The lowest and highest of the workgroup's live ranks. With the dead ones, a range's bins would be too coarse.
uvec2 live_extremes(uvec4 ranks) {
  // Taking off the lowest live rank wraps the dead ones to the top.
  uint lowest = ~0u - lowest_live_rank, highest = 0;
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    lowest = min(lowest, ranks[i] - lowest_live_rank);
    highest = max(highest, ranks[i]);
  }
  uvec2 extremes = uvec2(subgroupMin(lowest), subgroupMax(highest));
  if (gl_SubgroupInvocationID == 0) subgroup_extremes[gl_SubgroupID] = extremes;
  barrier();
  [[unroll]] for (uint first = 0; first < subgroups; first += subgroup_size) {
    const uvec2 other = subgroup_extremes[(first + gl_SubgroupInvocationID) % subgroups];
    extremes = uvec2(min(extremes.x, other.x), max(extremes.y, other.y));
  }
  lowest = subgroupMin(extremes.x) + lowest_live_rank;
  return uvec2(lowest, max(lowest, subgroupMax(extremes.y)));
}

void list_whole_row() {
  uvec4 bits, ranks = uvec4(0);
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    if (i * threads + gl_LocalInvocationIndex < choices) bits[i] = score_bits(i * threads + gl_LocalInvocationIndex);
  }
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const uint index = i * threads + gl_LocalInvocationIndex;
    if (index >= choices) break;
    ranks[i] = rank_of(bits[i]);
    shortlist[index] = key_of(ranks[i], index);
  }
  listed = choices;
  const uvec2 live = live_extremes(ranks);
  range = range_between(live.x, live.y, uncounted, 0);
}

// The first of so many slots of the shortlist. The whole subgroup must call it.
uint claim_slots(uint slots) {
  const uint through = subgroupInclusiveAdd(slots);
  uint first = 0;
  if (gl_SubgroupInvocationID == subgroup_size - 1) first = atomicAdd(slots_taken, through);
  return subgroupShuffle(first, subgroup_size - 1) + through - slots;
}

// Clears the highest bit, and says which it was.
uint take_bit(inout uint bits) {
  const uint bit = findMSB(bits);
  bits ^= 1u << bit;
  return bit;
}

// Counts every score from the rank `threshold` up, and lists as many as fit. Only some sections have any.
void list_from(uint threshold, uint some_sections) {
  [[dont_unroll]] for (uint first = 0; first * 4 * threads < choices; first += sections) {
    uint found = 0;
    for (uint rest = some_sections; rest != 0;) {
      const uint j = take_bit(rest);
      if (!has_round(first + j)) continue;
      const uvec4 four = read_round(first + j, 0);
      uint reaching = 0;
      [[unroll]] for (uint i = 0; i < 4; ++i) reaching |= uint(rough_rank_of(four[i]) >= threshold) << i;
      found |= reaching << 4 * j;
    }
    for (uint slot = claim_slots(bitCount(found)); found != 0 && slot < places; ++slot) {
      const uint bit = take_bit(found);
      shortlist[slot] = key_at(index_in(first + bit / 4, bit % 4));
    }
  }
  barrier();
  listed = slots_taken;
}

void list_by_maxima() {
  uvec4 of_group = uvec4(0);
  uint of_section[sections];
  [[unroll]] for (uint j = 0; j < sections; ++j) of_section[j] = 0;
  [[dont_unroll]] for (uint first = 0; has_round(first); first += sections) {
    uvec4 fours[sections];
    [[unroll]] for (uint j = 0; j < sections; ++j) {
      if (has_round(first + j)) fours[j] = read_round(first, j);
    }
    [[unroll]] for (uint j = 0; j < sections; ++j) {
      if (!has_round(first + j)) break;
      [[unroll]] for (uint i = 0; i < 4; ++i) {
        const uint rank = rough_rank_of(fours[j][i]);
        of_group[i] = max(of_group[i], rank);
        of_section[j] = max(of_section[j], rank);
      }
    }
  }
  const uvec2 live = live_extremes(of_group);
  range = range_between(live.x, live.y, uncounted, 0);
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    if (of_group[i] >= live.x) count_digit(key_of(of_group[i] - live.x, ~0u));
  }
  narrow(k);

  const uint threshold = range.inside > 0 ? uint(range.low >> 32) : lowest_live_rank;
  uint reaching = 0;
  [[unroll]] for (uint j = 0; j < sections; ++j) reaching |= uint(of_section[j] >= threshold) << j;
  list_from(threshold, reaching);
  range = range_between(threshold, live.y, listed, 0);
}

// Lists the keys in and above the range, which must fit.
void list_range() {
  if (gl_LocalInvocationIndex == 0) slots_taken = 0;
  barrier();
  for (uint index = gl_LocalInvocationIndex; index < choices; index += threads) {
    const uint64_t key = key_at(index);
    if (key >= range.low) shortlist[atomicAdd(slots_taken, 1)] = key;
  }
  barrier();
  listed = range.above + range.inside;
}

// For a range with at most a subgroup's worth of keys: each subgroup counts those above one of them.
void rank_finalists() {
  [[dont_unroll]] for (uint slot = gl_LocalInvocationIndex; slot < n_candidates(); slot += threads) {
    const uint64_t key = candidate(slot);
    if (is_inside(key)) finalists[atomicAdd(n_finalists, 1)] = key;
  }
  barrier();
  [[dont_unroll]] for (uint j = gl_SubgroupID; j < range.inside; j += subgroups) {
    const uint lane = gl_SubgroupInvocationID;
    const uint higher = subgroupAdd(uint(lane < range.inside && finalists[lane] > finalists[j]));
    if (lane == 0 && range.above + higher + 1 == k) narrowed.low = finalists[j];
  }
  barrier();
  range = Range(narrowed.low, 0, 0, 1, k - 1);
}

// The whole workgroup must call this, and then one of the two below. k must not exceed `choices`.
void make_shortlist() {
  if (gl_LocalInvocationIndex < scanners) {
    [[unroll]] for (uint i = 0; i < 4; ++i) histogram[4 * gl_LocalInvocationIndex + i] = 0;
  }
  if (gl_LocalInvocationIndex == 0) slots_taken = 0, n_finalists = 0, n_kept = 0;
  if (is_short_row) {
    list_whole_row();
  } else {
    list_by_maxima();
  }
}

// Leaves dead scores out, so there may be fewer than k picks.
void select_live() {
  [[dont_unroll]] while (range.above + range.inside > k && range.inside > subgroup_size) {
    [[dont_unroll]] for (uint slot = gl_LocalInvocationIndex; slot < n_candidates(); slot += threads) {
      const uint64_t key = candidate(slot);
      if (is_inside(key)) count_digit(key - range.low);
    }
    narrow(k);
    if (!has_shortlist() && range.above + range.inside <= places) list_range();
  }
  if (range.above + range.inside > k) rank_finalists();
}

// After select_live(): leaves only the picks in the shortlist, if there is one.
void drop_the_rest() {
  if (!has_shortlist()) return;
  uint64_t keys[places / threads];
  [[unroll]] for (uint i = 0; i < places / threads; ++i) {
    const uint slot = i * threads + gl_LocalInvocationIndex;
    keys[i] = slot < listed ? shortlist[slot] : 0;
  }
  barrier();
  [[unroll]] for (uint i = 0; i < places / threads; ++i) {
    if (is_pick(keys[i])) shortlist[atomicAdd(n_kept, 1)] = keys[i];
  }
  barrier();
  listed = n_kept;
}

// Makes up the k picks with dead scores.
void select_all() {
  [[dont_unroll]] while (true) {
    select_live();
    const uint picked = range.above + range.inside;
    if (picked >= k) return;
    range = range_between(0, lowest_live_rank - 1, choices - picked, picked);
    if (!is_short_row) listed = uncounted;
  }
}
