#include "cases/ops/state_slots.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench {

int64_t slots_of(const Params& params) { return params.integer("slots", params.integer("n_seqs")); }

Params with_slots_in_use(const Params& params) {
  return params.with({{"slots", std::min(slots_of(params), params.integer("n_seqs"))}});
}

TensorSpec state_out_spec(const Params& params, const Dims& one_state) {
  Dims shape = {params.integer("snapshots"), params.integer("n_seqs")};
  shape.insert(shape.end(), one_state.begin(), one_state.end());
  return {.name = "state_out", .shape = shape, .written = std::min(shape[0], params.integer("n_tokens"))};
}

void generate_ids(const Params& params, Random random, HostTensor& ids) {
  std::vector<int32_t> slots(slots_of(params));
  std::iota(slots.begin(), slots.end(), 0);
  random.shuffle(std::span(slots));
  fill(ids, [&](int64_t seq) { return slots[seq % slots.size()]; });
}

std::vector<std::string> add_default_states(Tensors& inputs, const Dims& shape, std::string_view form, bool has_ids) {
  std::vector<std::string> assumed;
  if (!inputs.contains("state")) {
    if (std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies<double>()) > kMaxElements)
      throw UsageError(fmt::format("the state would be {}, which is too large", format_dims(shape)));
    // Not fill_with: the process that reads the files must start no threads.
    std::ranges::fill((inputs["state"] = HostTensor(DType::f32, shape)).bytes, std::byte{0});
    assumed.emplace_back("there is no 'state', so every sequence starts from zeros");
  }
  if (has_ids && !inputs.contains("ids") && shape_of(inputs, "state", form)[0] == shape[0]) {
    const std::span<int32_t> ids = (inputs["ids"] = HostTensor(DType::i32, {shape[0]})).as<int32_t>();
    std::iota(ids.begin(), ids.end(), 0);
    assumed.emplace_back("there is no 'ids', so sequence q starts from slot q");
  }
  return assumed;
}

void validate_ids(const Params& params, const HostTensor& ids) {
  const int64_t slots = slots_of(params);
  for (int64_t seq = 0; seq < ids.elements(); ++seq) {
    const int32_t id = ids.as<int32_t>()[seq];
    if (id >= 0 && id < slots) continue;
    throw UsageError(fmt::format("ids[{}] is {}, out of range: 'state' has {} slots, so use 0 to {}{}", seq, id, slots,
                                 slots - 1, id < 0 ? "; padding slots are not supported" : ""));
  }
}

std::vector<ForeignFeature> foreign_batching() {
  return {{{"cu_seqlens", "seq_idx", "query_start_loc", "cu_chunk_seqlens"},
           "packed sequences; save each length as a file of its own"},
          {{"has_initial_state", "has_initial_states"}, "flag for a fresh sequence; give it a slot of zeros"},
          {{"pad_slot_id"}, "padding slots; leave those sequences out"}};
}

}  // namespace fusebench
