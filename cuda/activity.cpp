#include "cuda/activity.hpp"

#include <fmt/format.h>

std::optional<std::string> fusebench::cuda::first_activity_during(const std::function<void()>& work) {
  const std::unique_ptr<ActivityTrace> trace = ActivityTrace::start(ActivityTrace::Of::launches);
  if (!trace) return std::nullopt;
  work();
  const std::vector<Activity> seen = trace->take();
  if (seen.empty()) return std::nullopt;
  const std::optional<unsigned> stream = seen[0].stream;
  return stream ? fmt::format("{:.120} ran on stream {}", seen[0].name, *stream) : "a copy or a fill ran outside it";
}

#ifdef FUSEBENCH_CUPTI_LIBRARY

#include <cupti_activity.h>
#include <cxxabi.h>
#include <dlfcn.h>

#include <cstdlib>
#include <memory>
#include <mutex>
#include <utility>

namespace fusebench::cuda {
namespace {

constexpr size_t kBufferBytes = 1 << 16;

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
std::vector<Activity> seen;

/// Later versions of each record only add fields.
Activity describe(const CUpti_Activity& record) {
  if (record.kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE) {
    const auto& graph = reinterpret_cast<const CUpti_ActivityGraphTrace&>(record);
    return {"graph", {}, graph.end > graph.start ? 1e-9 * static_cast<double>(graph.end - graph.start) : 0};
  }
  if (record.kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
    return {record.kind == CUPTI_ACTIVITY_KIND_MEMCPY ? "memcpy" : "memset", {}, 0};
  const auto& kernel = reinterpret_cast<const CUpti_ActivityKernel9&>(record);
  const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(kernel.name, nullptr, nullptr, nullptr),
                                                    std::free);
  return {name ? name.get() : kernel.name, kernel.streamId, 0};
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
  while (FUSEBENCH_CUPTI(cuptiActivityGetNextRecord)(buffer, filled, &record) == CUPTI_SUCCESS)
    seen.push_back(describe(*record));
  std::free(buffer);
}

class CuptiTrace final : public ActivityTrace {
 public:
  explicit CuptiTrace(std::vector<CUpti_ActivityKind> kinds) : kinds_(std::move(kinds)) {
    for (const CUpti_ActivityKind kind : kinds_) FUSEBENCH_CUPTI(cuptiActivityEnable)(kind);
  }
  CuptiTrace(const CuptiTrace&) = delete;
  CuptiTrace& operator=(const CuptiTrace&) = delete;
  ~CuptiTrace() override {
    for (const CUpti_ActivityKind kind : kinds_) FUSEBENCH_CUPTI(cuptiActivityDisable)(kind);
    CuptiTrace::take();
    FUSEBENCH_CUPTI(cuptiFinalize)();
  }

  std::vector<Activity> take() override {
    FUSEBENCH_CUPTI(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    const std::scoped_lock guard(lock);
    return std::exchange(seen, {});
  }

 private:
  std::vector<CUpti_ActivityKind> kinds_;
};

}  // namespace

std::unique_ptr<ActivityTrace> ActivityTrace::start(Of what) {
  auto* register_callbacks = FUSEBENCH_CUPTI(cuptiActivityRegisterCallbacks);
  if (!register_callbacks || register_callbacks(lend_buffer, take_buffer) != CUPTI_SUCCESS) return nullptr;
  if (what == Of::graphs) return std::make_unique<CuptiTrace>(std::vector{CUPTI_ACTIVITY_KIND_GRAPH_TRACE});
  return std::make_unique<CuptiTrace>(
      std::vector{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET});
}

}  // namespace fusebench::cuda

#else

std::unique_ptr<fusebench::cuda::ActivityTrace> fusebench::cuda::ActivityTrace::start(Of /*what*/) { return nullptr; }

#endif
