"""causal-conv1d's convolution for prefill, and its update for decode."""

import fusebench

VERSION = fusebench.require("causal_conv1d")

import torch
from causal_conv1d import causal_conv1d_fn, causal_conv1d_update


def add(name, dtype):
    def prepare(state, ids, x, n_channels, d_conv, snapshots):
        """states gathered by their ids, channels made the fastest axis, and inputs cast"""
        if d_conv > 4 or n_channels % 8 or snapshots > 1:
            raise fusebench.Unsupported("it takes up to 4 taps and channels in eights, and keeps only the last state")
        return {"state": state[ids].mT.to(dtype).contiguous().mT, "x": x.to(dtype).contiguous().mT}

    @fusebench.kernel(
        "ssm_conv_silu", "cuda", name=f"causal_conv1d_{name}", precision=name, prepare=prepare, version=VERSION
    )
    def conv(state, x, weight, bias, n_tokens):
        if n_tokens == 1:
            return causal_conv1d_update(x, state, weight, bias, "silu").mT, state
        y, last = causal_conv1d_fn(x, weight, bias, initial_states=state, return_final_states=True, activation="silu")
        return y.mT, last


add("f32", torch.float32)
add("bf16", torch.bfloat16)
