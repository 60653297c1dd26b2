#include "cuda/activity.hpp"

#ifdef FUSEBENCH_CUPTI_LIBRARY

#include <cupti_activity.h>
#include <cxxabi.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdlib>
#include <memory>
#include <mutex>
#include <utility>

namespace fusebench::cuda {
namespace {

constexpr size_t kBufferBytes = 1 << 16;
constexpr CUpti_ActivityKind kKinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                         CUPTI_ACTIVITY_KIND_MEMSET};

/// Opened at run time, so that the binary starts without it.
template <class Function>
Function* find_function(const char* name) {
  static void* const library = [] {
    void* by_name = dlopen(fmt::format("libcupti.so.{}", CUDA_VERSION / 1000).c_str(), RTLD_NOW | RTLD_LOCAL);
    return by_name ? by_name : dlopen(FUSEBENCH_CUPTI_LIBRARY, RTLD_NOW | RTLD_LOCAL);
  }();
  return library ? reinterpret_cast<Function*>(dlsym(library, name)) : nullptr;
}
#define FUSEBENCH_CUPTI(name) find_function<decltype(name)>(#name)

std::mutex lock;  // CUPTI may deliver on a thread of its own
std::optional<std::string> first_seen;

std::string describe(const CUpti_Activity& record) {
  if (record.kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) return "a copy or a fill ran outside it";
  // Later versions of the record only add fields.
  const auto& kernel = reinterpret_cast<const CUpti_ActivityKernel9&>(record);
  const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(kernel.name, nullptr, nullptr, nullptr),
                                                    std::free);
  return fmt::format("{:.120} ran on stream {}", name ? name.get() : kernel.name, kernel.streamId);
}

void CUPTIAPI lend_buffer(uint8_t** buffer, size_t* bytes, size_t* most_records) {
  *buffer = static_cast<uint8_t*>(std::calloc(kBufferBytes, 1));
  *bytes = kBufferBytes;
  *most_records = 0;
}

void CUPTIAPI take_buffer(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*bytes*/,
                          size_t filled) {
  CUpti_Activity* record = nullptr;
  const std::scoped_lock guard(lock);
  if (!first_seen && FUSEBENCH_CUPTI(cuptiActivityGetNextRecord)(buffer, filled, &record) == CUPTI_SUCCESS)
    first_seen = describe(*record);
  std::free(buffer);
}

/// Records for as long as it lives. CUPTI is then detached, since while it is there every launch takes 0.4 µs longer.
struct Tracing {
  Tracing() {
    for (const CUpti_ActivityKind kind : kKinds) FUSEBENCH_CUPTI(cuptiActivityEnable)(kind);
  }
  Tracing(const Tracing&) = delete;
  Tracing& operator=(const Tracing&) = delete;
  ~Tracing() {
    for (const CUpti_ActivityKind kind : kKinds) FUSEBENCH_CUPTI(cuptiActivityDisable)(kind);
    FUSEBENCH_CUPTI(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    FUSEBENCH_CUPTI(cuptiFinalize)();
  }
};

}  // namespace

std::optional<std::string> first_activity_during(const std::function<void()>& work) {
  auto* register_callbacks = FUSEBENCH_CUPTI(cuptiActivityRegisterCallbacks);
  if (!register_callbacks || register_callbacks(lend_buffer, take_buffer) != CUPTI_SUCCESS) return std::nullopt;
  {
    const Tracing tracing;
    work();
  }
  const std::scoped_lock guard(lock);
  return std::exchange(first_seen, std::nullopt);
}

}  // namespace fusebench::cuda

#else

std::optional<std::string> fusebench::cuda::first_activity_during(const std::function<void()>& /*work*/) {
  return std::nullopt;
}

#endif
