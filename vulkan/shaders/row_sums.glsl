// The includer declares `lanes` and `rows`, which are powers of two, and `lane`, which counts within a team of `lanes`.

// Sums each row's value over the team, and leaves lane l with the sum of row l % rows. Every exchange halves the rows
// that a lane still carries, so this takes fewer shuffles than a lane_sum a row.
float row_sums(float values[rows]) {
  [[unroll]] for (uint kept = rows / 2; kept > 0; kept /= 2) {
    const bool upper = (lane & kept) != 0;
    [[unroll]] for (uint row = 0; row < kept; ++row) {
      const float low = values[row], high = values[row + kept];
      values[row] = (upper ? high : low) + subgroupShuffleXor(upper ? low : high, kept);
    }
  }
  float sum = values[0];
  [[unroll]] for (uint distance = rows; distance < lanes; distance *= 2) sum += subgroupShuffleXor(sum, distance);
  return sum;
}
