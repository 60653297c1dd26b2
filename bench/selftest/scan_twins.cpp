#include <bit>
#include <cmath>

#include "bench/selftest/twins.hpp"
#include "cases/ops/scan_step.hpp"

namespace fusebench {
namespace {

const std::string kScan = "ssm_scan";

enum class Fault {
  none,
  round_robin,
  chunk_boundary,
  softplus_collapses,
  softplus_overflows,
  half_state,
  tf32_operands,
  short_reduction,
  prefix_sums
};

float to_tf32(float value) { return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000) & ~0x1fffU); }

/// The scan as plainly as it can be written, with room for one mistake.
class PlainScan {
 public:
  PlainScan(const Step& step, std::byte* base, Fault fault) : step_(step), base_(base), fault_(fault), size_(step) {
    for (const auto& [name, view] : step.inputs) inputs_[name] = gather(view, base);
  }

  void run() const {
    for (int64_t channel = 0; channel < size_.n_seqs * size_.n_head * size_.head_dim; ++channel) scan_channel(channel);
  }

 private:
  const float* input(const char* name) const { return inputs_.at(name).as<float>().data(); }

  float softplus(float dt) const {
    if (dt > 20 && fault_ != Fault::softplus_overflows) return dt;
    return fault_ == Fault::softplus_collapses ? std::log(1 + std::exp(dt)) : std::log1p(std::exp(dt));
  }

  void scan_channel(int64_t channel) const {
    const int64_t states = size_.d_state;
    const int64_t channels = size_.n_head * size_.head_dim;
    const int64_t seq = channel / channels;
    const int64_t head = channel % channels / size_.head_dim;
    const int64_t group = fault_ == Fault::round_robin ? head % size_.n_group : head / size_.heads_per_group();
    const float* start =
        input("state") + (inputs_.at("ids").as<int32_t>()[seq] * channels + channel % channels) * states;
    const float* rates = input("A") + head * (size_.mamba1 ? states : 1);
    std::vector<float> state(start, start + states);

    float elapsed = 0;
    for (int64_t token = 0; token < size_.n_tokens; ++token) {
      const int64_t position = seq * size_.n_tokens + token;
      const float delta = softplus(input("dt")[position * size_.n_head + head]);
      const float decay_step = fault_ == Fault::prefix_sums ? (elapsed + delta) - elapsed : delta;
      elapsed += delta;
      const float entering = input("x")[position * channels + channel % channels] * delta;
      const float* b = input("B") + (position * size_.n_group + group) * states;
      const float* c = input("C") + (position * size_.n_group + group) * states;
      if (fault_ == Fault::chunk_boundary && token == 512) state.assign(states, 0);

      float y = 0;
      float decay = 0;
      for (int64_t n = 0; n < states; ++n) {
        if (n == 0 || size_.mamba1) decay = std::exp(decay_step * rates[n]);
        state[n] = state[n] * decay + (fault_ == Fault::tf32_operands ? to_tf32(b[n]) : b[n]) * entering;
        if (fault_ == Fault::half_state) state[n] = half_to_float(float_to_half(state[n]));
        if (fault_ != Fault::short_reduction || n % 64 < 32) y += state[n] * c[n];
      }
      float_of(step_["y"], base_, position * channels + channel % channels) = y;
      const int64_t age = size_.n_tokens - 1 - token;
      for (int64_t n = 0; age < size_.snapshots && n < states; ++n) {
        float_of(step_["state_out"], base_, (age * size_.n_seqs * channels + channel) * states + n) = state[n];
      }
    }
  }

  const Step& step_;
  std::byte* base_;
  Fault fault_;
  ScanSizes size_;
  Tensors inputs_;
};

cpu::Kernel plain_scan(Fault fault) {
  return [fault](const Step& step, std::byte* base) { PlainScan(step, base, fault).run(); };
}

/// Within the bound every time, but not the same twice, as with a sum by atomics.
void jitter(const Step& step, std::byte* base) {
  static int64_t runs = 0;
  run_bundled(step, base);
  float& value = float_of(step["y"], base, runs++ % step["y"].elements());
  value = std::nextafter(value, 0.0F);
}

void one_output_off(const Step& step, std::byte* base) {
  run_bundled(step, base);
  float_of(step["y"], base, 0) *= 1.001F;
}

}  // namespace

void add_scan_twins(Twins& twins) {
  const std::pair<const char*, Fault> faults[] = {{"groups dealt round-robin", Fault::round_robin},
                                                  {"state lost at a chunk boundary", Fault::chunk_boundary},
                                                  {"softplus as log(1+exp)", Fault::softplus_collapses},
                                                  {"softplus without its threshold", Fault::softplus_overflows},
                                                  {"state accumulated in f16", Fault::half_state},
                                                  {"B rounded to tf32", Fault::tf32_operands},
                                                  {"32 of 64 lanes summed", Fault::short_reduction},
                                                  {"decay from differences of prefix sums", Fault::prefix_sums}};
  for (const auto& [name, fault] : faults) twins.add_kernel(name, kScan, plain_scan(fault), plain_scan(Fault::none));
  twins.add_kernel("one element off by 0.1%", kScan, one_output_off);
  twins.add_kernel("last bit differs between runs", kScan, jitter);
  twins.add_miswired("ids ignored", kScan, [](Step& step) { step = without(step, {"ids"}); });
  twins.add_miswired("only the last snapshot written", kScan, [](Step& step) { step["state_out"].shape[0] = 1; });
  twins.add_miswired("dt_bias left out", "ssm_scan_gate", [](Step& step) { step = without(step, {"dt_bias"}); });
  twins.add_miswired("one D for all heads", "ssm_scan_gate", [](Step& step) { step["D"].stride[0] = 0; });
}

}  // namespace fusebench
