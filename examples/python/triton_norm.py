"""fusebench run --python triton_norm.py --op add_rms_norm"""

import triton
import triton.language as tl

import fusebench


@triton.jit
def add_and_norm(
    x, residual, weight, total, normed, x_row, residual_row, total_row, normed_row, width, eps, BLOCK: tl.constexpr
):
    row = tl.program_id(0).to(tl.int64)
    columns = tl.arange(0, BLOCK)
    inside = columns < width
    values = tl.load(x + row * x_row + columns, inside, 0.0)
    values += tl.load(residual + row * residual_row + columns, inside, 0.0)
    scale = tl.rsqrt(tl.sum(values * values) / width + eps)
    tl.store(total + row * total_row + columns, values, inside)
    tl.store(normed + row * normed_row + columns, values * scale * tl.load(weight + columns, inside), inside)


@fusebench.kernel("add_rms_norm", backend="cuda")
def mine(x, residual, weight, sum, normed, n_tokens, n_embd, eps):
    if n_embd > 16384 or any(tensor.stride(-1) != 1 for tensor in (x, residual, weight, sum, normed)):
        raise fusebench.Unsupported("a row must be contiguous, and fit one block")
    rows = [tensor.stride(0) for tensor in (x, residual, sum, normed)]
    block = triton.next_power_of_2(n_embd)
    add_and_norm[(n_tokens,)](x, residual, weight, sum, normed, *rows, n_embd, eps, block, num_warps=8)
