// The state that ggml keeps for the whole process.
#pragma once

#include <ggml-backend.h>

#include <string>
#include <vector>

namespace fusebench::ggml {

/// The devices that can run a whole graph, GPUs first. The first call loads ggml's backends.
const std::vector<ggml_backend_dev_t>& loaded_devices();

/// "ggml 0.21.0 (d99724f2)", followed by any of ggml's switches that change what is timed.
std::string describe_build();

/// While one of these lives, a failed assertion in ggml throws Refusal. That is how ggml's node constructors decline
/// their arguments, and they hold nothing that unwinding could leak. At any other time an assertion ends the process.
class AssertionsRefuse {
 public:
  AssertionsRefuse();
  ~AssertionsRefuse();
  AssertionsRefuse(const AssertionsRefuse&) = delete;
  AssertionsRefuse& operator=(const AssertionsRefuse&) = delete;

 private:
  ggml_abort_callback_t previous_;
};

}  // namespace fusebench::ggml
