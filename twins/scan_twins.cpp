#include "twins/twins.hpp"

namespace fusebench {
namespace {

const std::string kScan = "ssm_scan";

void one_output_off(const Step& step, std::byte* base) {
  run_bundled(step, base);
  float_of(step["y"], base, 0) *= 1.001F;
}

void add_scan_twins(Twins& twins) {
  twins.add_kernel("one element off by 0.1%", kScan, one_output_off);
  twins.add_miswired("ids ignored", kScan, [](Step& step) { step = without(step, {"ids"}); });
  twins.add_miswired("only the last snapshot written", kScan, [](Step& step) { step["state_out"].shape[0] = 1; });
  twins.add_miswired("dt_bias left out", "ssm_scan_gate", [](Step& step) { step = without(step, {"dt_bias"}); });
  twins.add_miswired("one D for all heads", "ssm_scan_gate", [](Step& step) { step["D"].stride[0] = 0; });
}

const Registration<TwinFamily> kTwins = {{"scan", add_scan_twins}};

/// Upstream's own sizes, with fewer heads.
const UpstreamTest kUpstreamTest = {
    {{{"d_state", 128}, {"n_group", 2}, {"n_tokens", 32}, {"n_seqs", 4}},
     {{"d_state", 128}, {"n_head", 1}, {"n_tokens", 512}},
     {{"d_state", 128}, {"n_group", 2}, {"n_tokens", 8}, {"n_seqs", 2}, {"snapshots", 3}}},
    [](const Params&, Random random, Tensors& inputs) { fill_uniform(inputs["A"], random, -1, -0.5); },
    2e-7};
const Registration<UpstreamTest> kUpstreamTests = {{"ssm_scan", kUpstreamTest}, {"ssm_scan_gate", kUpstreamTest}};

}  // namespace
}  // namespace fusebench
