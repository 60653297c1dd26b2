"""mamba_ssm's chunked scan for prefill, and its state update for decode."""

import fusebench

VERSION = fusebench.require("mamba_ssm")

import torch
import triton
from mamba_ssm.ops.triton.selective_state_update import selective_state_update
from mamba_ssm.ops.triton.ssd_combined import mamba_chunk_scan_combined

CHUNK = 128


def add(name, dtype, products, precision):
    def prepare(state, ids, x, dt, B, C, mamba1, snapshots):
        """states gathered by their ids, and inputs cast"""
        if mamba1 or snapshots > 1:
            raise fusebench.Unsupported("it has one decay a head, and keeps only the last state")
        cast = {key: value.to(dtype) for key, value in {"x": x, "dt": dt, "B": B, "C": C}.items()}
        return cast | {"state": state[ids], "zero": torch.zeros(1, device=x.device)}

    @fusebench.kernel("ssm_scan", "cuda", name=name, precision=precision, prepare=prepare, version=VERSION)
    def scan(state, x, dt, A, B, C, zero, n_tokens):
        if n_tokens == 1:
            # Strides of 0 tell it that a head has one step and one decay.
            zeros = zero.expand(x.shape[2:])
            steps, decays = dt[:, 0, :, None].expand(x[:, 0].shape), A[..., None].expand(state.shape[1:])
            y = selective_state_update(
                state, x[:, 0], steps, decays, B[:, 0], C[:, 0], D=zeros, dt_bias=zeros, dt_softplus=True
            )
            return y, state
        with triton.knobs.language.scope():
            triton.knobs.language.fp32_default = products
            return mamba_chunk_scan_combined(
                x, dt, A[:, 0], B, C, CHUNK, initial_states=state, dt_softplus=True, return_final_states=True
            )


# Its decays are differences of prefix sums, which can lose more than f32 allows. Rows show the class that it met.
add("mamba_ssm_f32", torch.float32, "tf32x3", "reduced")
add("mamba_ssm_bf16", torch.bfloat16, "tf32", "bf16")
