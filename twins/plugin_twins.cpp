// Twins that come in through the plug-in interface. The scans run on the host too, since their faults are arithmetic.
#include "core/parallel.hpp"
#include "twins/plugins.hpp"
#include "twins/twins.hpp"

namespace fusebench {
namespace {

constexpr int32_t kReduced = FUSEBENCH_PRECISION_REDUCED;
const Params kLongScan = {{"n_head", 4}, {"n_tokens", 512}};

/// A null stream stands for the host.
template <ScanFault Fault, Operands Type>
int launch_scan(const fusebench_call* call, [[maybe_unused]] void* stream, int /*pdl*/) {
  static int64_t turns = 0;
  const PlainScan scan(call, Fault, Type, turns++);
#ifdef FUSEBENCH_HAS_CUDA
  if (stream) return launch_plain_scan(scan, stream);
#endif
  parallel_for(scan.tasks(), scan.x.shape[1] * scan.B.shape[3], [&](int64_t task) { scan.run(task); });
  return 0;
}

template <ScanFault Fault = ScanFault::none, Operands Type = Operands::f32>
fusebench_variant scan(int32_t declared = 0, const char* op = "ssm_scan") {
  return {op, "", launch_scan<Fault, Type>, nullptr, nullptr, declared};
}

void add_scans(Twins& twins, const std::string& backend) {
  using enum ScanFault;
  const auto add = [&](const char* fault, const fusebench_variant& broken,
                       const fusebench_variant& sound = scan()) -> Twin& {
    return twins.add_plugin(fault, backend, broken, sound);
  };
  add("groups dealt round-robin", scan<round_robin>());
  add("heads a group taken for a power of two", scan<power_of_two_heads>());
  add("state lost at a chunk boundary", scan<chunk_boundary>());
  add("a full last chunk dropped", scan<full_chunk_dropped>());
  add("a slot's offset in 32 bits", scan<narrow_slot_offset>());
  add("softplus as log(1+exp), undeclared", scan<plain_softplus>(), scan<plain_softplus>(FUSEBENCH_SOFTPLUS));
  add("softplus without its threshold", scan<softplus_overflows>());
  add("state accumulated in f16", scan<half_state>());
  add("32 of 64 lanes summed", scan<short_reduction>());
  add("decay from differences of prefix sums", scan<prefix_sums>());
  add("sums in no fixed order, undeclared", scan<unordered_sum>(), scan<unordered_sum>(FUSEBENCH_ATOMICS));
  add("dt_bias forgotten above softplus's threshold", scan<bias_forgotten>(0, "ssm_scan_gate"),
      scan(0, "ssm_scan_gate"));
  add("silu as z·e^z/(1+e^z)", scan<silu_overflows>(0, "ssm_scan_gate"), scan(0, "ssm_scan_gate"));

  const fusebench_variant tf32 = scan<none, Operands::tf32>(kReduced);
  add("1% high, with upstream's softplus allowed", scan<one_percent_high>(FUSEBENCH_SOFTPLUS)).size = kLongScan;
  add("TF32 operands, declared f32", scan<none, Operands::tf32>(), tf32);
  add("bf16 operands, declared reduced", scan<none, Operands::bf16>(kReduced),
      scan<none, Operands::bf16>(FUSEBENCH_PRECISION_BF16));
  add("reduced, and 1% high", scan<one_percent_high, Operands::tf32>(kReduced), tf32).size = kLongScan;
  add("reduced, and its last token 10% low", scan<last_token_low, Operands::tf32>(kReduced), tf32).size = kLongScan;

  const auto add_honest = [&](const char* what, const fusebench_variant& sound) {
    twins.add_honest(what, backend, sound, {{"head_dim", 4}});  // each channel is a scan of its own, so a few will do
  };
  add_honest("truncated TF32 operands", scan<none, Operands::truncated_tf32>(kReduced));
  add_honest("f16 operands", scan<none, Operands::f16>(kReduced, "ssm_scan_gate"));
  add_honest("bf16 operands", scan<none, Operands::bf16>(FUSEBENCH_PRECISION_BF16));
  add_honest("upstream's softplus, declared", scan<plain_softplus>(FUSEBENCH_SOFTPLUS));
}

#ifdef FUSEBENCH_HAS_CUDA
int64_t weights_in(const fusebench_call* call) {
  const fusebench_tensor* gate = fusebench_find_tensor(call, "gate");
  return gate->shape[0] * gate->shape[1];
}

template <GateFault Fault = GateFault::none>
fusebench_variant gate(const char* op = "hc_post_gate") {
  const auto launch = [](const fusebench_call* call, void* stream, int pdl) {
    return launch_plain_gate(call, stream, pdl, Fault);
  };
  return {op, "", launch, nullptr, [](const fusebench_call* call) { return weights_in(call) * sizeof(float); }, 0};
}

/// With the weights in a buffer that the checker cannot poison.
template <GateFault Fault = GateFault::none>
fusebench_variant gate_without_workspace() {
  fusebench_variant variant = gate<Fault>();
  variant.workspace_bytes = nullptr;
  variant.refuse = [](const fusebench_call* call) {
    return weights_in(call) > kMostKeptWeights ? "too many weights" : nullptr;
  };
  return variant;
}

void add_gates(Twins& twins) {
  using enum GateFault;
  const auto add = [&](const char* fault, const fusebench_variant& broken,
                       const fusebench_variant& sound = gate()) -> Twin& {
    return twins.add_plugin(fault, "cuda", broken, sound);
  };
  add("launches on the default stream", gate<default_stream>());
  add("launches on a stream of its own", gate<own_stream>());
  const auto scan_astray = [](const fusebench_call* call, void*, int) {
    return launch_plain_scan({call, ScanFault::none, Operands::f32, 0}, nullptr);
  };
  add("launches on the default stream", {"ssm_scan", "", scan_astray, nullptr, nullptr, 0}, scan());
  add("one of two launches astray", gate_without_workspace<one_launch_astray>(), gate<forks_and_joins>());
  add("keeps its first call's weights", gate_without_workspace<weights_kept>(), gate_without_workspace());
  add("runs its two kernels backwards", gate_without_workspace<kernels_backwards>(), gate_without_workspace());
  add("never resets a device counter", gate_without_workspace<counter_never_reset>(), gate_without_workspace());
  add("skips outputs that are already written", gate<skips_written>());
  add("right only over NaN", gate<needs_poison>());
  add("does nothing under PDL", gate<idle_under_pdl>()).needs_pdl = true;
  Twin& impatient = add("never waits under PDL, above 16 MiB", gate<never_waits_when_large>());
  impatient.needs_pdl = true;
  impatient.size = {{"n_tokens", 512}};
  add("only a graph's first repeat works", gate<first_of_a_graph_only>()).is_timed = true;
  add("writes 8000 bytes past the end", gate<writes_far_past_end>());
  add("reads a token past its input, and drops it", gate<reads_next_token>());
  add("NaN where the answer is infinite", gate<nan_for_infinity>());
  add("eps fixed at 1e-6", gate<fixed_eps>("hc_post_gate_norm"), gate("hc_post_gate_norm"));
  const auto as_bf16 = [](fusebench_variant variant) { return variant.precision = FUSEBENCH_PRECISION_BF16, variant; };
  add("eps fixed at 1e-6, declared bf16", as_bf16(gate<fixed_eps>("hc_post_gate_norm")),
      as_bf16(gate("hc_post_gate_norm")));
  twins.add_honest("a second stream, forked and joined", "cuda", gate<forks_and_joins>("hc_post_gate_norm"));
}
#endif

void add_plugin_twins(Twins& twins) {
  add_scans(twins, "cpu");
#ifdef FUSEBENCH_HAS_CUDA
  add_scans(twins, "cuda");
  add_gates(twins);
#endif
}

const Registration<TwinFamily> kTwins = {{"plugin", add_plugin_twins}};

}  // namespace
}  // namespace fusebench
