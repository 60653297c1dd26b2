#include "bench/outside/ggml/recent_ops.hpp"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "core/errors.hpp"

// Wraps a function that ggml.h may not declare. The compiler looks the name up only when the wrapper is called, so
// detection follows the header through every rebuild of ggml, with no stale result in CMake's cache.
#define FUSEBENCH_IF_DECLARED(function) \
  [](auto... arguments) -> decltype(function(arguments...)) { return function(arguments...); }

namespace fusebench::ggml {
namespace {

template <class Function, class... Arguments>
ggml_tensor* call(Function function, std::string_view name, [[maybe_unused]] Arguments... arguments) {
  if constexpr (std::is_invocable_v<Function, Arguments...>) {
    return function(arguments...);
  } else {
    throw Refusal(fmt::format("this ggml has no {}", name));
  }
}

constexpr auto kHcPost = FUSEBENCH_IF_DECLARED(ggml_dsv4_hc_post);
constexpr auto kSsmScan = FUSEBENCH_IF_DECLARED(ggml_ssm_scan);

/// The signature does not tell, and a build that needs a comb dereferences the null. So a child process tries.
template <class Attempt>
bool survives(Attempt attempt) {
  const pid_t child = fork();
  if (child == 0) {
    for (const int signal : {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGTRAP}) std::signal(signal, [](int) { _exit(1); });
    ggml_set_abort_callback([](const char*) { _exit(1); });
    attempt();
    _exit(0);
  }
  int status = 1;
  while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status == 0;
}

}  // namespace

ggml_tensor* new_fill(ggml_context* context, ggml_tensor* like, float value) {
  return call(FUSEBENCH_IF_DECLARED(ggml_fill), "ggml_fill", context, like, value);
}

ggml_tensor* new_cumsum(ggml_context* context, ggml_tensor* source) {
  return call(FUSEBENCH_IF_DECLARED(ggml_cumsum), "ggml_cumsum", context, source);
}

ggml_tensor* new_hc_post(ggml_context* context, ggml_tensor* x, ggml_tensor* residual, ggml_tensor* weights,
                         ggml_tensor* comb) {
  const auto construct = [&] { return call(kHcPost, "ggml_dsv4_hc_post", context, x, residual, weights, comb); };
  using T = ggml_tensor*;
  if (comb == nullptr && std::is_invocable_v<decltype(kHcPost), ggml_context*, T, T, T, T>) {
    static const bool comb_is_optional = survives(construct);
    if (!comb_is_optional) throw Refusal("this ggml's ggml_dsv4_hc_post needs a comb");
  }
  return construct();
}

ggml_tensor* new_ssm_scan(ggml_context* context, const std::array<ggml_tensor*, 7>& inputs, int64_t snapshots) {
  const auto construct = [&](auto... tensors) {
    if constexpr (std::is_invocable_v<decltype(kSsmScan), ggml_context*, decltype(tensors)..., int64_t>) {
      return kSsmScan(context, tensors..., snapshots);
    } else {
      if (snapshots > 1) throw Refusal("this ggml's ggml_ssm_scan keeps no snapshots");
      return call(kSsmScan, "ggml_ssm_scan with known arguments", context, tensors...);
    }
  };
  return std::apply(construct, inputs);
}

ggml_tensor* new_top_k_mask(ggml_context* context, ggml_tensor* mask, ggml_tensor* picks, ggml_tensor* score,
                            ggml_tensor* blocks, ggml_tensor* extra) {
  return call(FUSEBENCH_IF_DECLARED(ggml_top_k_mask), "ggml_top_k_mask", context, mask, picks, score, blocks, extra);
}

}  // namespace fusebench::ggml
