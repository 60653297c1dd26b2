"""torch.compile on the chains that fusebench generates kernels for."""

import fusebench

VERSION = fusebench.require("torch")

import torch
from torch.nn.functional import silu

# Past this limit torch.compile gives up, and the rows would time eager PyTorch.
torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 4096


def to_bf16(**given):
    """inputs cast to bf16"""
    return {name: value.bfloat16() for name, value in given.items() if torch.is_tensor(value)}


def peer(function):
    compiled = torch.compile(function, dynamic=False, fullgraph=True)
    for name, options in {"f32": {}, "bf16": {"precision": "bf16", "prepare": to_bf16}}.items():
        fusebench.kernel(function.__name__, "cuda", name=f"torch_compile_{name}", version=VERSION, **options)(compiled)


def rms_norm(x, eps):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + eps)


@peer
def add_rms_norm(x, residual, weight, eps):
    total = x + residual
    return total, rms_norm(total, eps) * weight


@peer
def rms_norm_gate(x, z, weight, eps):
    return rms_norm(x, eps) * weight * z.sigmoid()


@peer
def gate_rms_norm(x, z, weight, eps):
    return rms_norm(silu(z) * x, eps) * weight


@peer
def hc_pre_gated(x, gate):
    return (x * gate.sigmoid()).mean(1)


@peer
def expert_sum(experts, weights, shared, gate):
    return (experts * weights[..., None]).sum(1) + shared * gate.sigmoid()
