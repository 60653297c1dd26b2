// Compiled at run time against a user's ggml, as C++17.
#include <type_traits>
#include <utility>

#include "adapters/ggml/shim/api.hpp"
#include "ggml-backend.h"
#include "ggml.h"

// clang-format off
#define FUSEBENCH_CONSTRUCTORS(X) \
  X(abs) X(add) X(argsort) X(cast) X(clamp) X(concat) X(cont) X(cos) X(cpy) X(cumsum) X(div) X(dsv4_hc_comb) \
  X(dsv4_hc_post) X(dup_tensor) X(exp) X(fill) X(gated_delta_net) X(geglu_split) X(gelu) X(gelu_erf) X(get_rows) \
  X(l2_norm) X(lightning_indexer) X(log) X(mul) X(neg) X(new_tensor_4d) X(norm) X(reglu_split) X(relu) X(repeat_4d) \
  X(reshape_1d) X(reshape_2d) X(reshape_3d) X(rms_norm) X(rope_ext) X(rope_multi) X(scale) X(scale_bias) X(set_rows) \
  X(sgn) X(sigmoid) X(silu) X(sin) X(soft_max) X(softplus) X(sqr) X(sqrt) X(ssm_conv) X(ssm_scan) X(sub) X(sum_rows) \
  X(swiglu_split) X(tanh) X(top_k) X(top_k_mask) X(view_1d) X(view_2d) X(view_3d) X(view_4d)
// clang-format on

// `::name` finds one of these only where ggml.h declares no such name.
namespace undeclared {
#define FUSEBENCH_STAND_IN(name) [[maybe_unused]] constexpr std::nullptr_t ggml_##name = nullptr;
FUSEBENCH_CONSTRUCTORS(FUSEBENCH_STAND_IN)
}  // namespace undeclared
using namespace undeclared;

namespace fusebench::ggml {
namespace {

template <class Parameter>
Parameter as(const Argument& argument) {
  if constexpr (std::is_pointer_v<Parameter>) {
    return static_cast<Parameter>(argument.pointer);
  } else {
    return std::is_floating_point_v<Parameter> ? static_cast<Parameter>(argument.real)
                                               : static_cast<Parameter>(argument.whole);
  }
}

template <auto Function, class... Parameters, size_t... Index>
ggml_tensor* call(ggml_context* context, const Argument* arguments, std::index_sequence<Index...> /*all*/) {
  return Function(context, as<Parameters>(arguments[Index])...);
}

template <auto Function, class... Parameters>
Constructor describe(const char* name, ggml_tensor* (* /*function*/)(ggml_context*, Parameters...)) {
  static constexpr char kSignature[] = {(std::is_pointer_v<Parameters>          ? 'p'
                                         : std::is_floating_point_v<Parameters> ? 'r'
                                                                                : 'w')...,
                                        '\0'};
  return {name, kSignature, [](ggml_context* context, const Argument* arguments) {
            return call<Function, Parameters...>(context, arguments, std::index_sequence_for<Parameters...>());
          }};
}

template <auto Function>
Constructor describe(const char* name, std::nullptr_t /*function*/) {
  return {name, nullptr, nullptr};
}

#define FUSEBENCH_DESCRIBE(name) describe<::ggml_##name>(#name, ::ggml_##name),
const Constructor kConstructors[] = {FUSEBENCH_CONSTRUCTORS(FUSEBENCH_DESCRIBE)};

Fields fields_of(const ggml_tensor* held) {
  auto* tensor = const_cast<ggml_tensor*>(held);
  return {tensor->ne,
          tensor->nb,
          tensor->src,
          tensor->view_src,
          tensor->view_offs,
          tensor->buffer,
          static_cast<char*>(tensor->data),
          tensor->op_params,
          ggml_op_desc(tensor),
          ggml_type_name(tensor->type),
          tensor->name,
          (tensor->flags & GGML_TENSOR_FLAG_OUTPUT) != 0};
}

ggml_backend* start(ggml_backend_device* device, int threads) {
  ggml_backend* backend = ggml_backend_dev_init(device, nullptr);
  void* set = ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device), "ggml_backend_set_n_threads");
  if (backend != nullptr && set != nullptr) reinterpret_cast<ggml_backend_set_n_threads_t>(set)(backend, threads);
  return backend;
}

void describe_library(Api& api) {
  api.sources = GGML_MAX_SRC, api.op_params = GGML_MAX_OP_PARAMS / sizeof(int32_t);
  api.type_f32 = GGML_TYPE_F32, api.type_f16 = GGML_TYPE_F16;
  api.type_i32 = GGML_TYPE_I32, api.type_i64 = GGML_TYPE_I64, api.type_i8 = GGML_TYPE_I8;
  api.ascending = GGML_SORT_ORDER_ASC, api.descending = GGML_SORT_ORDER_DESC;
  api.constructors = kConstructors, api.constructor_count = sizeof kConstructors / sizeof kConstructors[0];
  // GLU is near the end of the ops, so almost any op that comes or goes moves it.
  api.matches_library = [] { return __builtin_strcmp(ggml_op_name(GGML_OP_GLU), "GLU") == 0; };
  api.version = ggml_version;
  api.commit = ggml_commit;
  api.log_errors_to = [](MessageHandler handler) {
    const auto log = [](ggml_log_level level, const char* text, void* user) {
      if (level == GGML_LOG_LEVEL_ERROR) reinterpret_cast<MessageHandler>(user)(text);
    };
    ggml_log_set(log, reinterpret_cast<void*>(handler));
  };
  api.set_abort_handler = ggml_set_abort_callback;
  api.load_backends = ggml_backend_load_all_from_path;
}

void describe_devices(Api& api) {
  api.device_count = ggml_backend_dev_count;
  api.device = ggml_backend_dev_get;
  api.device_name = ggml_backend_dev_name;
  api.device_description = ggml_backend_dev_description;
  api.is_cpu = [](auto* device) { return ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_CPU; };
  api.is_accelerator = [](auto* device) { return ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_ACCEL; };
  api.device_memory = ggml_backend_dev_memory;
  api.supports = ggml_backend_dev_supports_op;
  api.start = start;
  api.stop = ggml_backend_free;
  api.buffer_type = [](ggml_backend_device* device, bool on_host) {
    auto* type = on_host ? ggml_backend_dev_host_buffer_type(device) : ggml_backend_dev_buffer_type(device);
    return type != nullptr ? type : ggml_backend_cpu_buffer_type();
  };
  api.buffer_type_name = ggml_backend_buft_name;
  api.new_buffer = ggml_backend_buft_alloc_buffer;
  api.free_buffer = ggml_backend_buffer_free;
  api.buffer_base = ggml_backend_buffer_get_base;
  api.fill_buffer = ggml_backend_buffer_clear;
}

void describe_tensors(Api& api) {
  api.new_context = [](size_t tensors, size_t graph_size) {
    return ggml_init({tensors * ggml_tensor_overhead() + ggml_graph_overhead_custom(graph_size, false), nullptr, true});
  };
  api.free_context = ggml_free;
  api.next_tensor = [](ggml_context* context, ggml_tensor* tensor) {
    return tensor != nullptr ? ggml_get_next_tensor(context, tensor) : ggml_get_first_tensor(context);
  };
  api.fields = fields_of;
  api.bytes = ggml_nbytes;
  api.is_contiguous = ggml_is_contiguous;
  api.mark_output = ggml_set_output;
  api.make_copy_of = [](ggml_tensor* leaf, ggml_tensor* source) { leaf->op = GGML_OP_DUP, leaf->src[0] = source; };
  api.place = [](auto... arguments) { return ggml_backend_tensor_alloc(arguments...) == GGML_STATUS_SUCCESS; };
  api.place_view = [](ggml_tensor* view) { return ggml_backend_view_init(view) == GGML_STATUS_SUCCESS; };
  api.write = ggml_backend_tensor_set;
  api.read = ggml_backend_tensor_get;
  api.copy = [](ggml_tensor* from, ggml_tensor* to) { ggml_backend_tensor_copy(from, to); };
}

void describe_graphs(Api& api) {
  api.new_graph = [](ggml_context* context, size_t size) { return ggml_new_graph_custom(context, size, false); };
  api.expand = ggml_build_forward_expand;
  api.node_count = ggml_graph_n_nodes;
  api.nodes = ggml_graph_nodes;
  api.new_scheduler = [](ggml_backend** backends, int count, size_t graph_size) {
    return ggml_backend_sched_new(backends, nullptr, count, graph_size, false, true);
  };
  api.free_scheduler = ggml_backend_sched_free;
  api.assign = ggml_backend_sched_set_tensor_backend;
  api.schedule = ggml_backend_sched_alloc_graph;
  api.compute = [](ggml_backend_sched* scheduler, ggml_cgraph* graph) {
    const ggml_status status = ggml_backend_sched_graph_compute(scheduler, graph);
    return status == GGML_STATUS_SUCCESS ? nullptr : ggml_status_to_string(status);
  };
}

}  // namespace
}  // namespace fusebench::ggml

const fusebench::ggml::Api* fusebench_ggml_api() {
  using namespace fusebench::ggml;
  static Api api;
  describe_library(api), describe_devices(api), describe_tensors(api), describe_graphs(api);
  return &api;
}
