// The conv, the router, the indexer and hc_comb.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "twins/twins.hpp"

namespace fusebench {
namespace {

const std::string kConv = "ssm_conv_silu", kRouter = "moe_route", kIndexer = "lightning_indexer", kComb = "hc_comb";

/// With fewer tokens than old values, it shifts in zeros where the old state should survive.
void state_from_tokens_alone(const Step& step, std::byte* base) {
  run_bundled(step, base);
  const View& state = step["state_out"];
  for (int64_t index = 0; index < state.elements(); ++index) {
    if (index % state.columns() + step["x"].shape[1] < state.columns()) float_of(state, base, index) = 0;
  }
}

void whole_blocks_of_channels(Step& step) {
  const int64_t channels = std::max<int64_t>(step["x"].columns() / 128 * 128, 1);
  for (const char* name : {"x", "y", "bias"}) {
    if (step.has(name)) step[name].shape.back() = channels;
  }
  for (const char* name : {"state", "state_out", "weight"}) step[name].shape.end()[-2] = channels;
}

/// As a search for the largest does, in which no comparison with NaN holds.
void first_expert_again_after_nan(const Step& step, std::byte* base) {
  run_bundled(step, base);
  if (!step.has("bias") || !std::isnan(float_of(step["bias"], base, 0))) return;
  for (int64_t pick = 0; pick < step["ids"].elements(); ++pick)
    std::memset(element_of(step["ids"], base, pick), 0, sizeof(int32_t));
}

void last_two_picks_swapped(const Step& step, std::byte* base) {
  run_bundled(step, base);
  for (const auto& [name, view] : step.outputs) {
    std::byte* last = element_of(view, base, view.columns() - 1);
    std::swap_ranges(last, last + sizeof(float), element_of(view, base, std::max<int64_t>(view.columns() - 2, 0)));
  }
}

/// Has the bundled kernel run on an input that `change` has altered.
cpu::Kernel with_changed(const char* input, float (*change)(float)) {
  return [=](const Step& step, std::byte* base) {
    const HostTensor before = gather(step[input], base);
    for (int64_t index = 0; index < before.elements(); ++index)
      float_of(step[input], base, index) = change(before.as<float>()[index]);
    run_bundled(step, base);
    scatter(before, step[input], base);
  };
}

void add_layer_twins(Twins& twins) {
  twins.add_kernel("old state lost after one token", kConv, state_from_tokens_alone);
  twins.add_miswired("channels past the last 128 left out", kConv, whole_blocks_of_channels);
  twins.add_miswired("one id for all sequences", kConv, [](Step& step) { step["ids"].stride[0] = 0; });
  twins.add_miswired("only the last snapshot written", kConv, [](Step& step) { step["state_out"].shape[0] = 1; });

  twins.add_miswired("the bias left out", kRouter, [](Step& step) { step = without(step, {"bias"}); });
  twins.add_miswired("always normalised", kRouter, [](Step& step) { step.scalars.set("normalize", 1); });
  twins.add_kernel("one expert k times after a NaN bias", kRouter, first_expert_again_after_nan);
  twins.add_kernel("picks out of order", kRouter, last_two_picks_swapped);

  twins.add_miswired("cells ignored", kIndexer, [](Step& step) { step = without(step, {"cells"}); });
  twins.add_miswired("the first token's mask for all", kIndexer, [](Step& step) { step["mask"].stride[1] = 0; });
  twins.add_kernel("weights without their signs", kIndexer,
                   with_changed("weights", [](float v) { return std::abs(v); }));
  twins.add_kernel("q rounded to f16", kIndexer,
                   with_changed("q", [](float v) { return half_to_float(float_to_half(v)); }));

  twins.add_miswired("one round too few", kComb, [](Step& step) {
    step.scalars.set("n_iter", std::max<int64_t>(step.scalars.integer("n_iter") - 1, 1));
  });
  twins.add_miswired("the comb transposed", kComb, [](Step& step) { step["comb"] = step["comb"].transposed(1, 2); });
  twins.add_miswired("eps left out", kComb, [](Step& step) { step.scalars.set("eps", 0.0); });
}

const Registration<TwinFamily> kTwins = {{"layers", add_layer_twins}};

}  // namespace
}  // namespace fusebench
