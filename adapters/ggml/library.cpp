#include "adapters/ggml/library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <utility>

#include "core/errors.hpp"

namespace fusebench::ggml {
namespace {

constexpr const char* kStaleHeaders =
    "its headers are not those that it was built from; give each build a checkout of its own, or install it";

const Api* loaded = nullptr;
std::vector<ggml_backend_device*> usable_devices;
std::function<void(const std::string&)> end_process;

/// ggml's message starts with the full path of its source file.
std::string_view without_folders(std::string_view message) {
  return message.substr(message.rfind('/', message.find(':')) + 1);
}

/// A failed assertion is how ggml's constructors decline their arguments, and they hold nothing that unwinding could
/// leak. Nothing can unwind from the middle of its kernels.
struct AssertionsRefuse {
  AssertionsRefuse() = default;
  AssertionsRefuse(const AssertionsRefuse&) = delete;
  AssertionsRefuse& operator=(const AssertionsRefuse&) = delete;
  ~AssertionsRefuse() { api().set_abort_handler(previous); }

  MessageHandler previous = api().set_abort_handler(
      [](const char* message) { throw Refusal(fmt::format("ggml rejects the node: {}", without_folders(message))); });
};

}  // namespace

void load_library(const std::string& path) {
  if (dlopen(path.c_str(), RTLD_LAZY | RTLD_GLOBAL) == nullptr) throw Unavailable(dlerror());
}

std::string shim_file(std::string_view shim) {
  // It stays open, since dlopen would take the next file with this number for the same one.
  const int file = memfd_create("shim", MFD_CLOEXEC);
  if (::write(file, shim.data(), shim.size()) != std::ssize(shim)) throw Unavailable("no memory for ggml's shim");
  return fmt::format("/proc/{}/fd/{}", getpid(), file);
}

void load_ggml(const std::string& library, std::string_view shim, const std::vector<std::string>& folders,
               std::function<void(const std::string&)> on_abort) {
  load_library(library);
  void* handle = dlopen(shim_file(shim).c_str(), RTLD_NOW);
  if (handle == nullptr) throw Unavailable(fmt::format("{}: {} ({})", library, kStaleHeaders, dlerror()));
  loaded = reinterpret_cast<decltype(&fusebench_ggml_api)>(dlsym(handle, "fusebench_ggml_api"))();
  if (!api().matches_library()) throw Unavailable(fmt::format("{}: {}", library, kStaleHeaders));
  api().log_errors_to([](const char* text) { std::fputs(text, stderr); });
  // ggml's own handler attaches a debugger for a backtrace, which takes seconds for every crashed case.
  end_process = std::move(on_abort);
  api().set_abort_handler(
      [](const char* message) { end_process(fmt::format("ggml aborted: {}", without_folders(message))); });

  // A build with GGML_BACKEND_DL keeps its backends as modules, beside its library or beside its programs.
  for (const std::string& folder : folders) {
    if (api().device_count() == 0) api().load_backends(folder.c_str());
  }
  if (api().device_count() == 0) api().load_backends(nullptr);
  for (size_t index = 0; index < api().device_count(); ++index) {
    // Accelerators, such as BLAS, only take matrix products off the CPU.
    if (!api().is_accelerator(api().device(index))) usable_devices.push_back(api().device(index));
  }
  std::stable_partition(usable_devices.begin(), usable_devices.end(), std::not_fn(api().is_cpu));
  if (usable_devices.empty() || !api().is_cpu(usable_devices.back()))
    throw Unavailable(describe_build() + " loaded no CPU backend; keep its libggml-*.so beside libggml.so");
}

const Api& api() { return *loaded; }

bool is_view_op(std::string_view op) { return op == "VIEW" || op == "RESHAPE" || op == "PERMUTE" || op == "TRANSPOSE"; }

const std::vector<ggml_backend_device*>& loaded_devices() { return usable_devices; }

std::string describe_build() {
  std::string text = fmt::format("ggml {} ({})", api().version(), api().commit());
  for (const char* name : {"GGML_CPU_DISABLE_FUSION", "GGML_CUDA_DISABLE_FUSION", "GGML_VK_DISABLE_FUSION",
                           "GGML_CUDA_DISABLE_GRAPHS", "GGML_CUDA_PDL"}) {
    if (const char* value = std::getenv(name)) text += fmt::format(", {}={}", name, value);
  }
  return text;
}

const Constructor* Context::find(std::string_view name, const std::string& signature) {
  const std::span all(api().constructors, api().constructor_count);
  const auto found = std::ranges::find(all, name, &Constructor::name);
  return found != all.end() && found->signature != nullptr && found->signature == signature ? &*found : nullptr;
}

ggml_tensor* Context::construct(std::string_view name, const std::string& signature,
                                std::initializer_list<Argument> arguments) const {
  const Constructor* constructor = find(name, signature);
  if (constructor == nullptr) throw Refusal(fmt::format("this ggml has no ggml_{}, or it takes other arguments", name));
  const AssertionsRefuse assertions_refuse;
  return constructor->call(get(), arguments.begin());
}

}  // namespace fusebench::ggml
