"""fusebench check --python numpy_gate.py --op hc_post_gate"""

import numpy

import fusebench


@fusebench.kernel("hc_post_gate", backend="cpu")
def mine(x, residual, gate, scale_in, scale_out):
    return residual + x[:, None] * (scale_out / (1 + numpy.exp(-scale_in * gate)))[..., None]
