"""FLA's chunked gated delta rule for prefill, and its recurrent one for decode."""

import fusebench

VERSION = fusebench.require("fla")

import torch
import triton
from fla.ops.gated_delta_rule import chunk_gated_delta_rule, fused_recurrent_gated_delta_rule


def swap_heads(tensor, axis, outer):
    """Between ggml's order of value heads, in which key heads vary fastest, and FLA's."""
    return tensor.unflatten(axis, (outer, -1)).transpose(axis, axis + 1)


def add(name, dtype, products, precision):
    def prepare(q, k, v, g, beta, state, n_head, n_key_head, head_order, per_channel, snapshots):
        """inputs made contiguous, with their heads grouped, and cast"""
        if per_channel or snapshots > 1:
            raise fusebench.Unsupported("it has one decay a head, and keeps only the last state")
        outer = n_head // n_key_head if head_order == "tiled" else 1
        v, g, beta = (swap_heads(tensor, 2, outer).flatten(2, 3) for tensor in (v, g[..., 0], beta))
        cast = {key: value.to(dtype).contiguous() for key, value in {"q": q, "k": k, "v": v, "beta": beta}.items()}
        state = swap_heads(state, 1, outer).flatten(1, 2).contiguous()
        return cast | {"g": g.contiguous(), "state": state, "inner": n_head // outer}

    @fusebench.kernel("gated_delta_net", "cuda", name=name, precision=precision, prepare=prepare, version=VERSION)
    def delta_net(q, k, v, g, beta, state, inner, n_tokens):
        rule = fused_recurrent_gated_delta_rule if n_tokens == 1 else chunk_gated_delta_rule
        with triton.knobs.language.scope():
            triton.knobs.language.fp32_default = products
            out, last = rule(q, k, v, g=g, beta=beta, initial_state=state, output_final_state=True, state_v_first=True)
        return swap_heads(out, 2, inner), swap_heads(last, 1, inner)


# Its decays are differences of prefix sums, which can lose more than f32 allows. Rows show the class that it met.
add("fla_f32", torch.float32, "tf32x3", "reduced")
add("fla_bf16", torch.bfloat16, "tf32", "bf16")
