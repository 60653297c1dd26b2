/* A plug-in that works on host memory, so that what it is handed can be tested without a GPU. */
#include <fusebench/plugin.h>

#ifndef STATED_VERSION
#define STATED_VERSION FUSEBENCH_PLUGIN_VERSION
#endif

/* Writes x, scaled, to stream 0 of the output, and leaves the stream's address in the workspace. */
static int launch(const fusebench_call* call, void* stream, int pdl) {
  const fusebench_tensor* x = fusebench_find_tensor(call, "x");
  const fusebench_tensor* out = fusebench_find_tensor(call, "out");
  const float scale = (float)fusebench_find_param(call, "scale_out");
  for (int64_t token = 0; token < x->shape[0]; ++token) {
    for (int64_t column = 0; column < x->shape[1]; ++column) {
      ((float*)out->data)[token * out->stride[0] + column * out->stride[2]] =
          scale * ((const float*)x->data)[token * x->stride[0] + column * x->stride[1]];
    }
  }
  memcpy(call->workspace, &stream, sizeof stream);
  return pdl;
}

static const char* refuse(const fusebench_call* call) { return fusebench_find_tensor(call, "comb") ? "no comb" : NULL; }

static size_t workspace_bytes(const fusebench_call* call) { return 100 * (size_t)fusebench_find_param(call, "hc") + 1; }

const fusebench_plugin* fusebench_get_plugin(void) {
  static const fusebench_variant variants[] = {
      {"hc_post_gate", "on-host", launch, refuse, workspace_bytes, FUSEBENCH_PRECISION_REDUCED}};
  static const fusebench_plugin plugin = {STATED_VERSION, variants, 1};
  return &plugin;
}
