"""FlashInfer's delta net for prefill, and its add and norm. Neither takes f32."""

import fusebench

VERSION = fusebench.require("flashinfer")

import torch
from flashinfer.gdn_prefill import chunk_gated_delta_rule
from flashinfer.norm import fused_add_rmsnorm

OPTIONS = {"backend": "cuda", "name": "flashinfer_bf16", "precision": "bf16", "version": VERSION}


def packed(q, k, v, g, beta, state, n_seqs, n_tokens, n_head, n_key_head, head_dim, head_order, per_channel, snapshots):
    """sequences packed, heads grouped, the decay's exponential taken, and inputs cast"""
    if head_dim != 128 or per_channel or snapshots > 1:
        raise fusebench.Unsupported("it takes heads of 128 with one decay each, and keeps only the last state")
    outer = n_head // n_key_head if head_order == "tiled" else 1
    tokens = [tensor.flatten(0, 1) for tensor in (v, g[..., 0].exp(), beta)]
    v, g, beta, state = (
        one.unflatten(1, (outer, -1)).transpose(1, 2).flatten(1, 2).contiguous() for one in [*tokens, state]
    )
    q, k, v = (tensor.bfloat16().contiguous() for tensor in (q.flatten(0, 1), k.flatten(0, 1), v))
    starts = torch.arange(n_seqs + 1, device=q.device) * n_tokens
    return {"q": q, "k": k, "v": v, "g": g, "beta": beta, "state": state, "starts": starts, "inner": n_head // outer}


@fusebench.kernel("gated_delta_net", prepare=packed, **OPTIONS)
def delta_net(q, k, v, g, beta, state, starts, inner, n_seqs):
    results = chunk_gated_delta_rule(q, k, v, g, beta, initial_state=state, output_final_state=True, cu_seqlens=starts)
    out, last = (result.unflatten(1, (inner, -1)).transpose(1, 2) for result in results)
    return out.unflatten(0, (n_seqs, -1)), last


def to_bf16(x, residual, weight):
    """inputs cast to bf16"""
    return {
        name: value.bfloat16().contiguous() for name, value in {"x": x, "residual": residual, "weight": weight}.items()
    }


@fusebench.kernel("add_rms_norm", prepare=to_bf16, **OPTIONS)
def add_and_norm(x, residual, weight, eps):
    fused_add_rmsnorm(x, residual, weight, eps)
    return residual, x
