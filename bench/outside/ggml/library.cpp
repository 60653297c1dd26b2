#include "bench/outside/ggml/library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <string_view>

#include "core/errors.hpp"

namespace fusebench::ggml {
namespace {

/// ggml's message starts with the full path of its source file.
std::string_view without_folders(std::string_view message) {
  return message.substr(message.rfind('/', message.find(':')) + 1);
}

void log_errors(ggml_log_level level, const char* text, void* /*user_data*/) {
  if (level == GGML_LOG_LEVEL_ERROR) std::fputs(text, stderr);
}

// ggml's own handler attaches a debugger for a backtrace, which takes seconds for every crashed case. Nothing can
// unwind from the middle of its kernels, so this terminates, with an exception in hand for the worker to report.
void end_process(const char* message) {
  try {
    throw DeviceError(fmt::format("ggml aborted: {}", without_folders(message)));
  } catch (const DeviceError&) {
    std::terminate();
  }
}

void refuse_assertion(const char* message) {
  throw Refusal(fmt::format("ggml rejects the node: {}", without_folders(message)));
}

/// A build with GGML_BACKEND_DL keeps its backends as modules, beside its library or beside its programs.
void load_modules() {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&ggml_backend_load_all), &library) != 0) {
    const std::filesystem::path folder = std::filesystem::path(library.dli_fname).parent_path();
    for (const std::filesystem::path& candidate : {folder, folder / ".." / "bin"}) {
      if (ggml_backend_dev_count() == 0) ggml_backend_load_all_from_path(candidate.c_str());
    }
  }
  if (ggml_backend_dev_count() == 0) ggml_backend_load_all();
}

std::vector<ggml_backend_dev_t> load_devices() {
  ggml_log_set(log_errors, nullptr);
  ggml_set_abort_callback(end_process);
  load_modules();

  std::vector<ggml_backend_dev_t> devices;
  for (size_t i = 0; i < ggml_backend_dev_count(); ++i) {
    ggml_backend_dev_t device = ggml_backend_dev_get(i);
    // Accelerators, such as BLAS, only take matrix products off the CPU.
    if (ggml_backend_dev_type(device) != GGML_BACKEND_DEVICE_TYPE_ACCEL) devices.push_back(device);
  }
  std::stable_partition(devices.begin(), devices.end(), [](ggml_backend_dev_t device) {
    return ggml_backend_dev_type(device) != GGML_BACKEND_DEVICE_TYPE_CPU;
  });
  return devices;
}

}  // namespace

const std::vector<ggml_backend_dev_t>& loaded_devices() {
  static const std::vector<ggml_backend_dev_t> devices = load_devices();
  return devices;
}

std::string describe_build() {
  std::string text = fmt::format("ggml {} ({})", ggml_version(), ggml_commit());
  for (const char* name : {"GGML_CPU_DISABLE_FUSION", "GGML_CUDA_DISABLE_FUSION", "GGML_VK_DISABLE_FUSION",
                           "GGML_CUDA_DISABLE_GRAPHS", "GGML_CUDA_PDL"}) {
    if (const char* value = std::getenv(name)) text += fmt::format(", {}={}", name, value);
  }
  return text;
}

AssertionsRefuse::AssertionsRefuse() : previous_(ggml_set_abort_callback(refuse_assertion)) {}

AssertionsRefuse::~AssertionsRefuse() { ggml_set_abort_callback(previous_); }

}  // namespace fusebench::ggml
