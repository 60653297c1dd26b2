// Compiled at run time against a user's llama.cpp, as C++17. It takes a model's graphs through the public API alone.
// It is preloaded, and so refers to llama.cpp only by calls, which are bound when they are first made.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <memory>
#include <vector>

#include "adapters/ggml/shim/api.hpp"
#include "llama.h"

namespace fusebench::ggml {
namespace {

/// Attention is then one node, and the cache is laid out as it is on a GPU.
template <class Params>
auto use_flash_attention(Params& params, int /*preferred*/) -> decltype(params.flash_attn, void()) {
  params.flash_attn = true;
}
template <class Params>
void use_flash_attention(Params& /*params*/, long /*on by default*/) {}

struct Visit {
  const GraphRequest* request;
  int batch;
};

/// The scheduler asks about every node before it computes any. One whose op is gone computes nothing.
bool take_node(ggml_tensor* node, bool is_question, void* user) {
  const auto& [request, batch] = *static_cast<Visit*>(user);
  if (!is_question) return true;
  request->on_node(request->user, batch, node);
  node->op = GGML_OP_NONE;
  return false;
}

}  // namespace
}  // namespace fusebench::ggml

// llama.cpp has its mapping of the file read in at once, though no weight is used here. Its own `no_alloc` leaves the
// weights out too, but then it cannot decode.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
void* mmap(void* address, size_t bytes, int protection, int flags, int file, off_t offset) noexcept {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void*>(syscall(SYS_mmap, address, bytes, protection, flags & ~MAP_POPULATE, file, offset));
}
extern "C" void* mmap64(void*, size_t, int, int, int, off64_t) noexcept __attribute__((alias("mmap")));

const char* fusebench_llama_graphs(const fusebench::ggml::GraphRequest* request) {
  using namespace fusebench::ggml;
  const auto log = [](ggml_log_level level, const char* text, void* user) {
    if (level == GGML_LOG_LEVEL_ERROR) reinterpret_cast<MessageHandler>(user)(text);
  };
  llama_log_set(log, reinterpret_cast<void*>(request->on_error));

  // The CPU has every op, so its graph is the one that a GPU with all of them would get.
  ggml_backend_dev_t no_devices[] = {nullptr};
  llama_model_params model_params = llama_model_default_params();
  model_params.devices = no_devices, model_params.n_gpu_layers = 0, model_params.use_extra_bufts = false;
  const std::unique_ptr<llama_model, void (*)(llama_model*)> model(
      llama_model_load_from_file(request->path, model_params), [](llama_model* own) { llama_model_free(own); });
  if (!model) return "cannot load it";

  Visit visit{request, 0};
  llama_context_params params = llama_context_default_params();
  params.n_ctx = params.n_batch = params.n_ubatch = request->context_size;
  params.n_threads = params.n_threads_batch = 1;
  params.op_offload = false;
  params.cb_eval = take_node, params.cb_eval_user_data = &visit;
  use_flash_attention(params, 0);
  const std::unique_ptr<llama_context, void (*)(llama_context*)> context(llama_init_from_model(model.get(), params),
                                                                         [](llama_context* own) { llama_free(own); });
  if (!context) return "cannot make a context for it";

  for (; visit.batch < request->batches; ++visit.batch) {
    std::vector<llama_token> tokens(request->tokens[visit.batch]);
    if (llama_decode(context.get(), llama_batch_get_one(tokens.data(), static_cast<int32_t>(tokens.size()))) != 0)
      return "cannot decode with it";
  }
  return nullptr;
}
