#pragma once

#include <string>
#include <vector>

#include "bench/run/backends.hpp"
#include "cases/chain.hpp"

namespace fusebench {

/// An implementation with one realistic fault, and the same implementation without it.
struct Twin {
  std::string fault;
  std::string op;
  std::string backend;
  Variant broken;
  Variant sound;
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
  void add_kernel(const std::string& fault, const std::string& op, cpu::Kernel broken, cpu::Kernel sound = {});
  /// A shader in place of the op's `simple` one. Its `fault` constant picks the mistake; 0 is none.
  void add_shader(const std::string& fault, const std::string& op, const std::string& shader, int64_t number);

 private:
  std::vector<Twin> twins_;
  BackendOptions backends_;
};

void add_gate_twins(Twins& twins);
void add_scan_twins(Twins& twins);
void add_mask_twins(Twins& twins);

/// For twins' kernels: runs the bundled one, or reaches one element of an operand.
void run_bundled(const Step& step, std::byte* base);
std::byte* element_of(const View& view, std::byte* base, int64_t index);
inline float& float_of(const View& view, std::byte* base, int64_t index) {
  return *reinterpret_cast<float*>(element_of(view, base, index));
}

}  // namespace fusebench
