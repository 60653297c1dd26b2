#include "bench/timing/buffer_sets.hpp"

#include <numeric>

namespace fusebench {

BufferSets::BufferSets(DeviceLink& link, AnswerKey& key, Memory& memory, int64_t start, int64_t set_bytes,
                       int64_t count)
    : link_(link),
      key_(key),
      memory_(memory),
      image_(key.problem().layout(), key.problem().layout().arena),
      start_(start),
      set_bytes_(set_bytes),
      count_(count) {
  image_.set_inputs(key.problem().inputs());
  image_.upload(link, memory, base(count));
  std::vector<int64_t> all(count);
  std::iota(all.begin(), all.end(), 0);
  reset(all);
}

void BufferSets::reset(const std::vector<int64_t>& sets) {
  std::vector<CopyRange> copies;
  for (const int64_t set : sets) {
    for (const ByteRange& range : image_.ranges())
      copies.push_back({base(set) + range.begin, base(count_) + range.begin, range.size()});
  }
  link_.backend().copy(memory_, memory_, copies);
}

Verdict BufferSets::judge(const std::vector<int64_t>& sets, const Allowance& allowance) {
  Verdict verdict;
  for (const int64_t set : sets)
    verdict.merge(key_.judge_outputs(image_.read_outputs(link_, memory_, base(set)), allowance));
  return verdict.prefix("wrong when replayed for timing: ");
}

Step eviction(int64_t offset, int64_t l2_bytes) {
  constexpr int64_t kTimesL2 = 3;  // replacement is not strictly oldest first
  return {
      "evict", {{"src", View::dense(DType::f32, {round_up(kTimesL2 * l2_bytes, kBufferAlignment) / 4}, offset)}}, {}};
}

}  // namespace fusebench
