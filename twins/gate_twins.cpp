#include <cmath>
#include <csignal>
#include <map>

#include "twins/twins.hpp"

namespace fusebench {
namespace {

const std::string kGate = "hc_post_gate";

float& last_of(const View& view, std::byte* base) { return float_of(view, base, view.elements() - 1); }

/// The bundled kernel, then some damage to `out`.
cpu::Kernel damaging(void (*damage)(const View& out, std::byte* base)) {
  return [damage](const Step& step, std::byte* base) {
    run_bundled(step, base);
    damage(step["out"], base);
  };
}

void skip_last_element(const Step& step, std::byte* base) {
  const float before = last_of(step["out"], base);
  run_bundled(step, base);
  last_of(step["out"], base) = before;
}

void accumulate(const Step& step, std::byte* base) {
  const HostTensor before = gather(step["out"], base);
  run_bundled(step, base);
  for (int64_t index = 0; index < before.elements(); ++index)
    float_of(step["out"], base, index) += before.as<float>()[index];
}

void scale_gate_in_place(const Step& step, std::byte* base) {
  for (int64_t index = 0; index < step["gate"].elements(); ++index)
    float_of(step["gate"], base, index) *= step.scalars.real("scale_in");
  Step prescaled = step;
  prescaled.scalars.set("scale_in", 1.0);
  run_bundled(prescaled, base);
}

/// The gate's values are read once for each address.
void keep_first_gate(const Step& step, std::byte* base) {
  static std::map<const std::byte*, HostTensor> kept;
  const View& gate = step["gate"];
  const HostTensor given = gather(gate, base);
  HostTensor& first = kept.try_emplace(base + gate.offset, given).first->second;
  if (first.shape != given.shape) first = given;
  scatter(first, gate, base);
  run_bundled(step, base);
  scatter(given, gate, base);
}

void skip_if_written(const Step& step, std::byte* base) {
  if (std::isnan(last_of(step["out"], base))) run_bundled(step, base);
}

void keep_larger(const Step& step, std::byte* base) {
  const float before = last_of(step["out"], base);
  run_bundled(step, base);
  last_of(step["out"], base) = std::fmax(before, last_of(step["out"], base));
}

void idle_once_checked(const Step& step, std::byte* base) {
  static int64_t calls = 0;
  constexpr int64_t kCallsInACheck = 10;
  if (++calls <= kCallsInACheck) run_bundled(step, base);
}

void prefetch_next_token(const Step& step, std::byte* base) {
  const volatile float* last = &last_of(step["x"], base);
  [[maybe_unused]] const float unused = last[step["x"].stride[0]];
  run_bundled(step, base);
}

void infinity_to_nan(const View& out, std::byte* base) {
  for (int64_t index = 0; index < out.elements(); ++index) {
    if (float& value = float_of(out, base, index); std::isinf(value)) value = NAN;
  }
}

void round_rows_up(const View& out, std::byte* base) {
  for (int64_t row = 0; row + 1 < out.rows() && !out.is_dense(); ++row)
    (&float_of(out, base, (row + 1) * out.columns() - 1))[1] = 0;
}

void stop_at_grid_limit(Step& step) {
  for (const char* name : {"x", "residual", "gate", "comb", "out"}) {
    if (step.has(name)) step[name].shape[0] = std::min<int64_t>(step[name].shape[0], 65535);
  }
}

void wrap_offsets(Step& step) {
  View& x = step["x"];
  if (x.extent().size() > 4 * kGiB) x.stride[0] = 0;  // as every fourth token would be, with 32-bit byte offsets
}

void add_gate_twins(Twins& twins) {
  twins.add_kernel("does nothing", kGate, [](const Step&, std::byte*) {});
  twins.add_kernel("crashes", kGate, [](const Step&, std::byte*) { std::raise(SIGABRT); });
  twins.add_kernel("last element unwritten", kGate, skip_last_element);
  twins.add_kernel("adds to the old output", kGate, accumulate);
  twins.add_kernel("scales its input in place", kGate, scale_gate_in_place);
  twins.add_kernel("one element off by 0.1%", kGate,
                   damaging([](const View& out, std::byte* base) { last_of(out, base) *= 1.001F; }));
  twins.add_kernel("one NaN", kGate,
                   damaging([](const View& out, std::byte* base) { float_of(out, base, out.elements() / 2) = NAN; }));
  twins.add_kernel("a write past the end", kGate,
                   damaging([](const View& out, std::byte* base) { (&last_of(out, base))[1] = 0; }));
  twins.add_kernel("a write between strided rows", kGate, damaging(round_rows_up));
  twins.add_kernel("a write 8000 bytes past the end", kGate,
                   damaging([](const View& out, std::byte* base) { (&last_of(out, base))[2000] = 0; }));
  twins.add_kernel("reads a token past its input, and drops it", kGate, prefetch_next_token);
  twins.add_kernel("keeps its first call's gate", kGate, keep_first_gate);
  twins.add_kernel("skips outputs that are already written", kGate, skip_if_written);
  twins.add_kernel("right only over NaN", kGate, keep_larger);
  twins.add_kernel("NaN where the answer is infinite", kGate, damaging(infinity_to_nan));
  twins.add_kernel("idles once it has been checked", kGate, idle_once_checked).is_timed = true;

  twins.add_miswired("scales swapped", kGate, [](Step& step) {
    step.scalars = {{"scale_in", step.scalars.at("scale_out")}, {"scale_out", step.scalars.at("scale_in")}};
  });
  twins.add_miswired("comb transposed", kGate, [](Step& step) {
    if (step.has("comb")) step["comb"] = step["comb"].transposed(1, 2);
  });
  twins.add_miswired("gate assumed dense", kGate, [](Step& step) {
    step["gate"] = View::dense(DType::f32, step["gate"].shape, step["gate"].offset);
  });
  twins.add_miswired("stops at 65535 tokens", kGate, stop_at_grid_limit);
  twins.add_miswired("32-bit offsets", kGate, wrap_offsets);
  twins.add_miswired("eps left out", "hc_post_gate_norm", [](Step& step) { step.scalars.set("eps", 0.0); });
  twins.add_miswired("eps fixed at 1e-6", "hc_post_gate_norm", [](Step& step) { step.scalars.set("eps", 1e-6); });
  twins.add_miswired("one gamma for all streams", "hc_post_gate_norm", [](Step& step) { step["gamma"].stride[0] = 0; });

  twins.add_shader("sigmoid as e/(1+e)", kGate, "broken_gate", 1);
  twins.add_shader("weight kept in f16", kGate, "broken_gate", 2);
  twins.add_shader("no bounds check in the last group", kGate, "broken_gate", 3);
}

const Registration<TwinFamily> kTwins = {{"gate", add_gate_twins}};

void upstream_gates(const Params& params, Random random, Tensors& inputs) {
  if (inputs.contains("comb")) fill_uniform(inputs["comb"], random, 0, 1);
  fill_uniform(inputs["gate"], random, 0, 0.5 / params.real("scale_in"));
}

/// Upstream's own sizes.
const UpstreamTest kUpstreamTest = {{{{"n_embd", 31}, {"n_tokens", 17}, {"comb", 1}},
                                     {{"n_embd", 128}, {"n_tokens", 257}},
                                     {{"n_embd", 4096}, {"n_tokens", 21}}},
                                    upstream_gates};
const Registration<UpstreamTest> kUpstreamTests = {{"hc_post_gate", kUpstreamTest},
                                                   {"hc_post_gate_norm", kUpstreamTest}};

}  // namespace
}  // namespace fusebench
