// All that fusebench knows of ggml. A build's structs, enums and signatures move, so the shims in this folder are
// compiled at run time against that build's own headers, and hand over these tables.
#pragma once

#include <cstddef>
#include <cstdint>

struct ggml_backend;
struct ggml_backend_buffer;
struct ggml_backend_buffer_type;
struct ggml_backend_device;
struct ggml_backend_sched;
struct ggml_cgraph;
struct ggml_context;
struct ggml_tensor;

namespace fusebench::ggml {

constexpr int kAxes = 4;
/// Modes of rope. They are part of llama.h too, and older headers lack the last.
constexpr int kNeox = 2, kSections = 8, kInterleaved = 40;

/// The fields of a tensor. Axes are listed fastest first, and strides are in bytes.
struct Fields {
  int64_t* ne;
  size_t* nb;
  ggml_tensor** src;
  ggml_tensor* view_src;
  size_t view_offs;
  ggml_backend_buffer* buffer;
  char* data;
  const int32_t* op_params;
  const char* op;  // "RMS_NORM"; for a unary or a gated op, which one: "SILU", "SWIGLU"
  const char* type;
  const char* name;
  bool is_output;
};

struct Argument {
  void* pointer = nullptr;
  int64_t whole = 0;
  double real = 0;
};

/// A function that makes a tensor in a context.
struct Constructor {
  const char* name;  // without "ggml_"
  const char*
      signature;  // after the context, `p` for a pointer, `w` for a whole number, `r` for a real; null if absent
  ggml_tensor* (*call)(ggml_context*, const Argument*);
};

using MessageHandler = void (*)(const char*);

struct Api {
  int sources;  // that a tensor has room for
  int op_params;
  int type_f32, type_f16, type_i32, type_i64, type_i8;
  int ascending, descending;
  const Constructor* constructors;
  size_t constructor_count;

  bool (*matches_library)();
  const char* (*version)();
  const char* (*commit)();
  void (*log_errors_to)(MessageHandler);
  MessageHandler (*set_abort_handler)(MessageHandler);
  void (*load_backends)(const char* folder);

  size_t (*device_count)();
  ggml_backend_device* (*device)(size_t);
  const char* (*device_name)(ggml_backend_device*);
  const char* (*device_description)(ggml_backend_device*);
  bool (*is_cpu)(ggml_backend_device*);
  bool (*is_accelerator)(ggml_backend_device*);
  void (*device_memory)(ggml_backend_device*, size_t* free, size_t* total);
  bool (*supports)(ggml_backend_device*, const ggml_tensor*);
  ggml_backend* (*start)(ggml_backend_device*, int threads);
  void (*stop)(ggml_backend*);

  ggml_backend_buffer_type* (*buffer_type)(ggml_backend_device*, bool on_host);
  const char* (*buffer_type_name)(ggml_backend_buffer_type*);
  ggml_backend_buffer* (*new_buffer)(ggml_backend_buffer_type*, size_t);
  void (*free_buffer)(ggml_backend_buffer*);
  void* (*buffer_base)(ggml_backend_buffer*);
  void (*fill_buffer)(ggml_backend_buffer*, uint8_t);

  /// For descriptions alone: so many tensors, and a graph of so many nodes.
  ggml_context* (*new_context)(size_t tensors, size_t graph_size);
  void (*free_context)(ggml_context*);
  /// After null comes the first.
  ggml_tensor* (*next_tensor)(ggml_context*, ggml_tensor*);

  Fields (*fields)(const ggml_tensor*);
  size_t (*bytes)(const ggml_tensor*);
  bool (*is_contiguous)(const ggml_tensor*);
  void (*mark_output)(ggml_tensor*);
  /// Turns a leaf into the result of a node, which no graph need hold.
  void (*make_copy_of)(ggml_tensor* leaf, ggml_tensor* source);
  bool (*place)(ggml_backend_buffer*, ggml_tensor*, void* address);
  bool (*place_view)(ggml_tensor*);
  void (*write)(ggml_tensor*, const void* from, size_t offset, size_t bytes);
  void (*read)(const ggml_tensor*, void* to, size_t offset, size_t bytes);
  void (*copy)(ggml_tensor* from, ggml_tensor* to);

  ggml_cgraph* (*new_graph)(ggml_context*, size_t size);
  void (*expand)(ggml_cgraph*, ggml_tensor*);
  int (*node_count)(ggml_cgraph*);
  ggml_tensor** (*nodes)(ggml_cgraph*);

  /// The last backend must be the CPU's.
  ggml_backend_sched* (*new_scheduler)(ggml_backend** backends, int count, size_t graph_size);
  void (*free_scheduler)(ggml_backend_sched*);
  void (*assign)(ggml_backend_sched*, ggml_tensor*, ggml_backend*);
  /// Lets the backend optimise the graph, and places the tensors that have no place yet.
  bool (*schedule)(ggml_backend_sched*, ggml_cgraph*);
  /// Returns null, or what went wrong.
  const char* (*compute)(ggml_backend_sched*, ggml_cgraph*);
};

/// Builds a model's graph for each of these numbers of tokens in turn, and computes none of them.
struct GraphRequest {
  const char* path;
  int context_size;
  const int* tokens;
  int batches;
  void (*on_node)(void* user, int batch, ggml_tensor* node);
  void* user;
  MessageHandler on_error;
};

}  // namespace fusebench::ggml

extern "C" const fusebench::ggml::Api* fusebench_ggml_api();
/// Returns null, or which step failed.
extern "C" const char* fusebench_llama_graphs(const fusebench::ggml::GraphRequest* request);
