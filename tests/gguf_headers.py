"""Writes GGUF files whose weights are a hole, and which so take no room."""

import math
import struct

UINT32, FLOAT32, STRING, ARRAY = 4, 6, 8, 9
ALIGNMENT = 32


def text(value):
    return struct.pack("<Q", len(value.encode())) + value.encode()


def typed(value):
    if isinstance(value, list):
        return struct.pack(f"<IIQ{len(value)}I", ARRAY, UINT32, len(value), *value)
    if isinstance(value, str):
        return struct.pack("<I", STRING) + text(value)
    return struct.pack("<If", FLOAT32, value) if isinstance(value, float) else struct.pack("<II", UINT32, value)


def write_gguf(path, architecture, settings, tensors):
    """`tensors` has the sizes of each, fastest first; all are f32."""
    keys = {"general.architecture": architecture, "tokenizer.ggml.model": "no_vocab"}
    keys |= {f"{architecture}.{key}": value for key, value in settings.items()}
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(keys))
    header += b"".join(text(key) + typed(value) for key, value in keys.items())
    offset = 0
    for name, sizes in tensors.items():
        header += text(name) + struct.pack(f"<I{len(sizes)}QIQ", len(sizes), *sizes, 0, offset)
        offset += math.ceil(4 * math.prod(sizes) / ALIGNMENT) * ALIGNMENT
    with open(path, "wb") as file:
        file.write(header)
        file.truncate(math.ceil(len(header) / ALIGNMENT) * ALIGNMENT + offset)


def write_llama(path, layers=3, width=256, hidden=512, vocabulary=64, experts=0):
    settings = {"context_length": 4096, "embedding_length": width, "block_count": layers, "vocab_size": vocabulary}
    settings |= {"feed_forward_length": hidden, "attention.head_count": width // 64}
    settings |= {"attention.layer_norm_rms_epsilon": 1e-5}
    layer = {f"attn_{name}": [width, width] for name in ("q", "k", "v", "output")}
    layer |= {"attn_norm": [width], "ffn_norm": [width], "ffn_down": [hidden, width]}
    layer |= {"ffn_gate": [width, hidden], "ffn_up": [width, hidden]}
    if experts:
        settings |= {"expert_count": experts, "expert_used_count": 2}
        layer |= {f"{name}_exps": [*layer.pop(name), experts] for name in ("ffn_gate", "ffn_up", "ffn_down")}
        layer |= {"ffn_gate_inp": [width, experts]}
    tensors = {"token_embd.weight": [width, vocabulary], "output_norm.weight": [width]}
    tensors |= {f"blk.{index}.{name}.weight": sizes for index in range(layers) for name, sizes in layer.items()}
    write_gguf(path, "llama", settings, tensors)


def write_mamba2(path, width=128, heads=4, states=128):
    inner, channels = 2 * width, 2 * width + 2 * states
    settings = {"context_length": 4096, "embedding_length": width, "block_count": 2, "vocab_size": 64}
    settings |= {"attention.head_count": heads, "attention.layer_norm_rms_epsilon": 1e-5, "ssm.conv_kernel": 4}
    settings |= {"ssm.inner_size": inner, "ssm.state_size": states, "ssm.time_step_rank": heads, "ssm.group_count": 1}
    layer = {"attn_norm.weight": [width], "ssm_in.weight": [width, inner + channels + heads], "ssm_dt.bias": [heads]}
    layer |= {
        "ssm_conv1d.weight": [4, channels],
        "ssm_conv1d.bias": [channels],
        "ssm_a": [1, heads],
        "ssm_d": [1, heads],
    }
    layer |= {"ssm_norm.weight": [inner, 1], "ssm_out.weight": [inner, width]}
    tensors = {"token_embd.weight": [width, 64], "output_norm.weight": [width]}
    tensors |= {f"blk.{index}.{name}": sizes for index in range(2) for name, sizes in layer.items()}
    write_gguf(path, "mamba2", settings, tensors)
