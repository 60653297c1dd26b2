/* The interface between fusebench and a library of CUDA kernels: `fusebench run --plugin libmine.so`.
 * Plain C, with no need for CUDA's headers. A plug-in defines fusebench_get_plugin and links to nothing of ours. */
#ifndef FUSEBENCH_PLUGIN_H
#define FUSEBENCH_PLUGIN_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes when a struct below does, but for a field at the end of fusebench_call.
 * fusebench refuses a plug-in that was built for another. */
#define FUSEBENCH_PLUGIN_VERSION 1
#define FUSEBENCH_MAX_RANK 5

enum { FUSEBENCH_TYPE_F32 = 0, FUSEBENCH_TYPE_F16 = 1, FUSEBENCH_TYPE_I32 = 2 };

/* What a variant declares in `precision`: one class, and any of the flags. REDUCED is TF32 or f16 operands. */
enum { FUSEBENCH_PRECISION_F32 = 0, FUSEBENCH_PRECISION_REDUCED = 1, FUSEBENCH_PRECISION_BF16 = 2 };
enum {
  FUSEBENCH_ATOMICS = 0x100, /* its sums have no fixed order, so two runs may differ within the bound */
  FUSEBENCH_SOFTPLUS = 0x200 /* its softplus is log(1 + exp(dt)), which loses tiny steps */
};

typedef struct fusebench_tensor {
  const char* name;
  void* data; /* device memory, aligned only to its element */
  int32_t type;
  int32_t rank;
  int64_t shape[FUSEBENCH_MAX_RANK];  /* row-major: the last axis is the fastest */
  int64_t stride[FUSEBENCH_MAX_RANK]; /* in elements */
} fusebench_tensor;

typedef struct fusebench_param {
  const char* name;
  double value;
} fusebench_param;

/* One call of an op. It is valid only until the function that received it returns. */
typedef struct fusebench_call {
  const fusebench_tensor* tensors; /* inputs, then outputs; absent optional inputs are left out */
  size_t n_tensors;
  const fusebench_param* params; /* the case's numeric parameters */
  size_t n_params;
  void* workspace;              /* device memory of workspace_bytes, aligned to 256; its contents are undefined */
  const uint8_t* misalignments; /* one for each tensor; fusebench 0.1.0 lacks this field */
} fusebench_call;

typedef struct fusebench_variant {
  const char* op;   /* such as "hc_post_gate" */
  const char* name; /* of its rows: letters, digits, '_', '-' and '.' */

  /* Enqueues the work on `stream`, a cudaStream_t that may be capturing a graph: it must neither wait nor allocate.
   * `pdl` says whether the other variants use programmatic dependent launch. Returns a cudaError_t. */
  int (*launch)(const fusebench_call* call, void* stream, int pdl);

  /* The rest may be zero. The two functions are called without a GPU, and with null `data`. */
  const char* (*refuse)(const fusebench_call* call); /* why it cannot run this call, or NULL if it can */
  size_t (*workspace_bytes)(const fusebench_call* call);
  int32_t precision;
} fusebench_variant;

typedef struct fusebench_plugin {
  uint32_t version; /* FUSEBENCH_PLUGIN_VERSION */
  const fusebench_variant* variants;
  size_t n_variants;
} fusebench_plugin;

/* What it returns must live as long as the library. */
__attribute__((visibility("default"))) const fusebench_plugin* fusebench_get_plugin(void);

/* NULL if the call has no such tensor. */
static inline const fusebench_tensor* fusebench_find_tensor(const fusebench_call* call, const char* name) {
  for (size_t i = 0; i < call->n_tensors; ++i) {
    if (strcmp(call->tensors[i].name, name) == 0) return &call->tensors[i];
  }
  return NULL;
}

/* 0 if the call has no such parameter. */
static inline double fusebench_find_param(const fusebench_call* call, const char* name) {
  for (size_t i = 0; i < call->n_params; ++i) {
    if (strcmp(call->params[i].name, name) == 0) return call->params[i].value;
  }
  return 0;
}

/* How many bytes past a multiple of 16 one of the call's tensors starts. Unlike `data`, `refuse` can ask for this. */
static inline int fusebench_misalignment(const fusebench_call* call, const fusebench_tensor* tensor) {
  return call->misalignments[tensor - call->tensors];
}

#ifdef __cplusplus
}
#endif

#endif
