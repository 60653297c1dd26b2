#pragma once

#include "cuda/kernels/common.cuh"

namespace fusebench::cuda {

/// In shared memory: some threads send, without stopping, and others await. It needs sm_80. Named barriers would do as
/// well, but compute-sanitizer does not follow their bar.arrive, and reports races.
class Signal {
 public:
  /// One thread calls it, and a barrier must follow. Each signal needs a call of its own in the machine code, so unroll
  /// any loop: the assembler counts these instructions, and compute-sanitizer tracks no more barriers than that.
  __device__ void prepare([[maybe_unused]] uint32_t senders) {
#if __CUDA_ARCH__ >= 800
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address()), "r"(senders) : "memory");
#endif
  }

  __device__ void send() {
#if __CUDA_ARCH__ >= 800
    asm volatile("{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [%0]; }" ::"r"(address()) : "memory");
#endif
  }

  /// Returns once all senders have sent for the `round`th time, counting from 0. They must not run a round ahead.
  __device__ void await(uint32_t round) {
    while (!has_passed(round % 2)) continue;
    __syncwarp();
  }

 protected:
  __device__ uint32_t address() const { return shared_address(&state_); }

 private:
  __device__ bool has_passed([[maybe_unused]] uint32_t parity) const {
    uint32_t passed = 1;
#if __CUDA_ARCH__ >= 900
    // Unlike test_wait, this sleeps, and so leaves the issue slots to the warps that have work.
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(passed)
                 : "r"(address()), "r"(parity)
                 : "memory");
#elif __CUDA_ARCH__ >= 800
    asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(passed)
                 : "r"(address()), "r"(parity)
                 : "memory");
    if (!passed) __nanosleep(20);
#endif
    return passed;
  }

  uint64_t state_;
};

}  // namespace fusebench::cuda
