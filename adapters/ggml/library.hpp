// The one ggml that this process has loaded.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "adapters/ggml/shim/api.hpp"

namespace fusebench::ggml {

/// With its symbols visible to the shims. Throws Unavailable.
void load_library(const std::string& path);
/// A path at which this process and its children can open the compiled shim.
std::string shim_file(std::string_view shim);
/// Loads ggml and its backends. From then on a failed assertion in it calls `on_abort`, which must end the process.
void load_ggml(const std::string& library, std::string_view shim, const std::vector<std::string>& folders,
               std::function<void(const std::string&)> on_abort);

const Api& api();
inline Fields fields(const ggml_tensor* tensor) { return api().fields(tensor); }
/// Whether a node of this op only looks at another's memory.
bool is_view_op(std::string_view op);

/// The devices that can run a whole graph, GPUs first.
const std::vector<ggml_backend_device*>& loaded_devices();

/// "ggml 0.21.0 (d99724f2)", followed by any of ggml's switches that change what is timed.
std::string describe_build();

/// Descriptions of tensors; their data lie in buffers.
class Context {
 public:
  explicit Context(size_t tensors, size_t graph_size = 0)
      : context_(api().new_context(tensors, graph_size), api().free_context) {}

  ggml_context* get() const { return context_.get(); }

  /// Whether this build has ggml_NAME with these arguments.
  template <class... Arguments>
  static bool can_make(std::string_view name, Arguments... /*arguments*/) {
    return find(name, {letter_of<Arguments>()...}) != nullptr;
  }
  /// Calls ggml_NAME. Throws Refusal if this build lacks it, or rejects the arguments.
  template <class... Arguments>
  ggml_tensor* make(std::string_view name, Arguments... arguments) const {
    return construct(name, {letter_of<Arguments>()...}, {argument_of(arguments)...});
  }

 private:
  template <class Type>
  static constexpr char letter_of() {
    return std::is_pointer_v<Type> ? 'p' : std::is_floating_point_v<Type> ? 'r' : 'w';
  }
  template <class Type>
  static Argument argument_of(Type value) {
    if constexpr (std::is_pointer_v<Type>) return {.pointer = value};
    if constexpr (std::is_floating_point_v<Type>) return {.real = value};
    if constexpr (std::is_integral_v<Type>) return {.whole = static_cast<int64_t>(value)};
  }

  static const Constructor* find(std::string_view name, const std::string& signature);
  ggml_tensor* construct(std::string_view name, const std::string& signature,
                         std::initializer_list<Argument> arguments) const;

  std::unique_ptr<ggml_context, void (*)(ggml_context*)> context_;
};

}  // namespace fusebench::ggml
