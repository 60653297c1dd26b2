#include "bench/timing/floors.hpp"

#include "core/errors.hpp"

namespace fusebench {
namespace {

/// Under this many to a byte, no GPU's arithmetic takes longer than its memory.
constexpr int64_t kFewestMultiplyAddsPerByte = 2;

bool can_run(const DeviceLink& link, const Step& step) {
  try {
    link.require_support({step});
    return true;
  } catch (const Refusal&) {
    return false;
  }
}

View buffer_of(int64_t bytes, Chain& chain) { return chain.scratch({std::min(4 * ceil_div(bytes, 16), kMaxElements)}); }

/// A backend numbers its own ways from 0, and refuses the first that it lacks.
void add_own_ways(const Work& work, const DeviceLink& link, Chain& chain) {
  Step move{
      "floor_move", {{"src", buffer_of(work.read + work.wasted, chain)}}, {{"dst", buffer_of(work.written, chain)}}};
  for (int64_t way = 0;; ++way) {
    move.scalars.set("way", way);
    if (!can_run(link, move)) return;
    chain.add(move);
  }
}

/// A copy that moves as many bytes; a fill, if the op mostly writes.
void add_plain_copy(const Work& work, const DeviceLink& link, Chain& chain) {
  const bool fills = 2 * work.read < work.written;
  const View dst = buffer_of(work.bytes() / (fills ? 1 : 2), chain);
  fills ? chain.map_into(dst, "fill", {}, {{"value", 1.0}}) : chain.map_into(dst, "copy", {chain.scratch(dst.shape)});
  if (!can_run(link, chain.steps().back())) chain.steps().clear();
}

}  // namespace

Floors::Floors(const Problem& problem, const Work& work, const DeviceLink& link)
    : chain_(problem, {"floor", [&](const Problem&, Chain& chain) { add_own_ways(work, link, chain); }}),
      has_own_kernel_(!chain_.steps().empty()) {
  if (!has_own_kernel_)
    chain_ = Chain(problem, {"floor", [&](const Problem&, Chain& chain) { add_plain_copy(work, link, chain); }});
  if (const Step empty{"empty", {}, {}}; can_run(link, empty)) launch_ = {empty};
  if (!has_own_kernel_ || link.device().kind != DeviceKind::gpu ||
      work.multiply_adds < kFewestMultiplyAddsPerByte * work.bytes())
    return;
  // Splitting each f32 factor into two halves takes three products, and no tensor core does it in fewer.
  arithmetic_ = {{"floor_multiply",
                  {},
                  chain_.steps()[0].outputs,
                  {{"count", work.multiply_adds}, {"products", work.has_f16_factor ? 2 : 3}}}};
}

}  // namespace fusebench
