#pragma once

#include <deque>
#include <string>
#include <vector>

#include "adapters/backend_options.hpp"
#include "cases/chain.hpp"
#include "include/fusebench/plugin.h"

namespace fusebench {

/// An implementation with one realistic fault, and the same implementation without it.
struct Twin {
  std::string fault;
  std::string op;
  std::string backend;
  std::optional<Variant> broken;  // none for a kernel that is unusual but right: `sound` must then pass every case
  Variant sound;
  Params size = {};       // of the one case in which the fault must show; with no fault, what is changed in every case
  bool is_timed = false;  // the fault shows only in the repeats that `run` times
  bool needs_pdl = false;
};

/// The twins, and the kernels that the backends need for them.
class Twins {
 public:
  Twins();

  const std::vector<Twin>& all() const { return twins_; }
  const BackendOptions& backends() const { return backends_; }

  /// The op's `fused` step on the CPU, with its operands or scalars bent.
  void add_miswired(const std::string& fault, const std::string& op, const std::function<void(Step&)>& bend);
  /// A CPU kernel in place of the op's `fused` one. `sound` defaults to the bundled kernel.
  Twin& add_kernel(const std::string& fault, const std::string& op, cpu::Kernel broken, cpu::Kernel sound = {});
  /// A shader in place of the op's `simple` one. Its `fault` constant picks the mistake; 0 is none.
  void add_shader(const std::string& fault, const std::string& op, const std::string& shader, int64_t number);
  /// On the cpu backend, `launch` gets a null stream. The descriptions' names are not used.
  Twin& add_plugin(const std::string& fault, const std::string& backend, const fusebench_variant& broken,
                   const fusebench_variant& sound);
  void add_honest(const std::string& what, const std::string& backend, const fusebench_variant& sound,
                  const Params& size = {});

 private:
  Variant install(fusebench_variant description, const std::string& backend);

  std::deque<std::pair<std::string, fusebench_variant>> plugins_;  // with their names
  std::vector<Twin> twins_;
  BackendOptions backends_;
};

/// Each file of twins registers one.
using TwinFamily = void (*)(Twins& twins);

/// How upstream's test-backend-ops would try an op. Its inputs are uniform in [−1, 1], unless `narrow` says otherwise.
struct UpstreamTest {
  std::vector<Params> sizes;
  Case::Tweak narrow = {};
  double nmse_limit = 1e-7;
};

/// For twins' kernels: runs the bundled one, or reaches one element of an operand.
void run_bundled(const Step& step, std::byte* base);
std::byte* element_of(const View& view, std::byte* base, int64_t index);
inline float& float_of(const View& view, std::byte* base, int64_t index) {
  return *reinterpret_cast<float*>(element_of(view, base, index));
}

}  // namespace fusebench
