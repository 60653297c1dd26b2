"""Writes seeded random chain files, each with a tensor file of NumPy's answers.

Usage: random_chains.py FOLDER FIRST_SEED COUNT. Then: fusebench check --chain FOLDER --inputs FOLDER/*.safetensors
"""

import json
import math
import random
import struct
import sys
from pathlib import Path

import numpy as np


def sigmoid(a):
    return 0.5 + 0.5 * np.tanh(a / 2)


def gelu(a):
    return 0.5 * a * (1 + np.tanh(math.sqrt(2 / math.pi) * (a + 0.044715 * a**3)))


def repeated(a, shape):
    a = a.reshape((1,) * (len(shape) - a.ndim) + a.shape)
    return np.tile(a, [whole // part for whole, part in zip(shape, a.shape, strict=True)])


def soft_max(a):
    weights = np.exp(a - a.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def rms_norm(a):
    return a / np.sqrt((a * a).mean(-1, keepdims=True) + 0.01)


ONE = {
    "neg({})": np.negative,
    "abs({})": np.abs,
    "sqr({})": np.square,
    "sin({})": np.sin,
    "cos({})": np.cos,
    "tanh({})": np.tanh,
    "sigmoid({})": sigmoid,
    "gelu({})": gelu,
    "cont({})": np.copy,
    "silu({})": lambda a: a * sigmoid(a),
    "relu({})": lambda a: np.maximum(a, 0),
    "softplus({})": lambda a: np.logaddexp(a, 0),
    "gelu_erf({})": lambda a: 0.5 * a * (1 + np.vectorize(math.erf)(a / math.sqrt(2))),
    "exp(clamp({}, -3, 1.5))": lambda a: np.exp(np.clip(a, -3, 1.5)),
    "log(scale(abs({}), 1, bias = 0.5))": lambda a: np.log(abs(a) + 0.5),
    "sqrt(scale(abs({}), 2, 0.25))": lambda a: np.sqrt(2 * abs(a) + 0.25),
    "scale({}, -1 / (2 + factor))": lambda a: a * (-1 / 2.75),
    "scale({}, factor)": lambda a: a * 0.75,
}
ALONG_ROWS = {
    "rms_norm({}, eps)": rms_norm,
    "norm({}, eps)": lambda a: rms_norm(a - a.mean(-1, keepdims=True)),
    "l2_norm({}, eps)": lambda a: a / np.maximum(np.linalg.norm(a, axis=-1, keepdims=True), 0.01),
    "soft_max({})": soft_max,
    "sum_rows({})": lambda a: a.sum(-1, keepdims=True),
    "cumsum({})": lambda a: np.cumsum(a, -1),
}
GATED = {"swiglu": lambda a: a * sigmoid(a), "geglu": gelu, "reglu": lambda a: np.maximum(a, 0)}
MOST_ELEMENTS = 40000


class Chain:
    """Each add_ method appends one line that starts from the tensor `a`, and returns its text and NumPy's value."""

    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.inputs, self.declarations, self.lines, self.values, self.written = {}, [], [], {}, {}
        widths = [1, 2, 3, 4, 8, 12, 31, 32, 33, 64, 100, 128, 260, 1028, 1500, 4100]
        shape = [self.dice.choice([1, 2, 3, 4, 6]) for _ in range(self.dice.randint(0, 3))] + [self.dice.choice(widths)]
        while math.prod(shape) > MOST_ELEMENTS:
            shape.pop(0)
        last = self.floats(shape)
        steps = [self.add_one, self.add_two, self.add_along_rows, self.add_view] * 3
        steps += [self.add_gated, self.add_concat, self.add_repeat, self.add_rows, self.add_rope, self.add_conv]
        steps += [self.add_half, self.add_top_k, self.add_write]
        for _ in range(self.dice.randint(1, 9)):
            a = last if self.dice.random() < 0.75 else self.dice.choice(list(self.values))
            if (line := self.dice.choice(steps)(a, self.values[a])) and line[1].size <= MOST_ELEMENTS:
                last = self.set(*line)
        results = [name for name in self.values if name not in self.inputs] or [
            self.set(*self.add_one(last, self.values[last]))
        ]
        self.outputs = {
            name: self.values[name] for name in [results[-1], *self.dice.sample(results, len(results) // 4)]
        }
        self.outputs |= self.written

    def set(self, text, value):
        name = f"t{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        self.values[name] = np.array(value, dtype=np.float64)
        return name

    def declare(self, value, more=""):
        name = f"in{len(self.inputs)}"
        self.inputs[name] = value
        self.declarations.append(f"{name} = {{ shape = {list(value.shape)}{more} }}")
        return name

    def floats(self, shape, half=False, is_free=True):
        value = self.numbers.standard_normal(shape).astype(np.float16 if half else np.float32)
        name = self.declare(value, ', type = "f16"' if half else "")
        if is_free and not half:
            self.values[name] = value.astype(np.float64)
        return name

    def indices(self, value, limit):
        return self.declare(value.astype(np.int32), f', type = "i32", range = [0, {limit - 1}]')

    def divisor(self, size):
        return self.dice.choice([part for part in range(1, size + 1) if size % part == 0])

    def like(self, shape):
        """A tensor that repeats to fill this shape."""
        fits = [
            name
            for name, value in self.values.items()
            if value.ndim <= len(shape)
            and all(whole % part == 0 for whole, part in zip(shape[::-1], value.shape[::-1], strict=False))
        ]
        if self.dice.random() < 0.6:
            return self.dice.choice(fits[-3:])
        part = [self.dice.choice([size, size, 1, self.divisor(size)]) for size in shape]
        return self.floats(part[self.dice.randrange(len(part)) :], half=self.dice.random() < 0.2)

    def value_of(self, name):
        return self.values[name] if name in self.values else self.inputs[name].astype(np.float64)

    def add_one(self, a, value):
        text = self.dice.choice(list(ONE))
        return text.format(a), ONE[text](value)

    def add_along_rows(self, a, value):
        text = self.dice.choice(list(ALONG_ROWS))
        if text.startswith("norm") and value.shape[-1] == 1:
            return None  # all zeros, which test nothing
        return text.format(a), ALONG_ROWS[text](value)

    def add_two(self, a, value):
        b = self.like(value.shape)
        other = repeated(self.value_of(b), value.shape)
        choices = [
            (f"add({a}, {b})", value + other),
            (f"sub({a}, {b})", value - other),
            (f"mul({a}, {b})", value * other),
        ]
        choices = [choice for choice in choices if choice[1].any()]
        return self.dice.choice([*choices, (f'div({a}, scale(sqr(cast({b}, "f32")), 1, 1))', value / (other**2 + 1))])

    def add_gated(self, a, value):
        call, b = self.dice.choice(list(GATED)), self.floats(value.shape)
        return f"{call}({a}, {b})", GATED[call](value) * self.values[b]

    def add_view(self, a, value):
        kind = self.dice.randrange(4)
        if kind == 0:
            axis = self.dice.randrange(-value.ndim, value.ndim)
            count = self.dice.choice([self.dice.randint(1, value.shape[axis]), self.divisor(value.shape[axis])])
            start = self.dice.choice([0, value.shape[axis] - count, self.dice.randint(0, value.shape[axis] - count)])
            return f"slice({a}, {axis}, {start}, {count})", value.take(range(start, start + count), axis)
        if kind == 1:
            order = self.dice.sample(range(value.ndim), value.ndim)
            return f"permute({a}, {order})", value.transpose(order)
        if kind == 2:
            shape = []
            for _ in range(self.dice.randint(0, 3)):
                shape.insert(0, self.divisor(value.size // math.prod(shape)))
            shape.insert(0, value.size // math.prod(shape))
            return f"reshape({a}, {shape})", value.reshape(shape)
        offset, stride = self.dice.randrange(value.size // 2 + 1), self.dice.randint(0, 9)
        columns = self.dice.randint(1, max((value.size - offset) // 2, 1))
        rows = min((value.size - offset - columns) // max(stride, 1) + 1, 5)
        places = offset + stride * np.arange(rows)[:, None] + np.arange(columns)
        return f"view({a}, {[rows, columns]}, [{stride}, 1], {offset})", value.ravel()[places]

    def add_concat(self, a, value):
        axis = self.dice.randrange(value.ndim)
        shape = [self.dice.choice([1, 4, size]) if own == axis else size for own, size in enumerate(value.shape)]
        fits = [name for name, other in self.values.items() if list(other.shape) == shape]
        pair = self.dice.sample([a, self.dice.choice(fits) if fits else self.floats(shape)], 2)
        return f"concat({pair[0]}, {pair[1]}, {axis})", np.concatenate([self.values[name] for name in pair], axis)

    def add_repeat(self, a, value):
        shape = [size * self.dice.randint(1, 2) for size in value.shape]
        if self.dice.random() < 0.3:
            return f"add(fill({shape}, 0.5), {a})", 0.5 + repeated(value, shape)
        return f"repeat({a}, {shape})", repeated(value, shape)

    def add_half(self, a, value):
        """From exact values, since NumPy may round a computed one the other way."""
        b = self.floats(value.shape, is_free=False)
        halved = self.inputs[b].astype(np.float16).astype(np.float64)
        return f'add({a}, cast(cast({b}, "f16"), "f32"))', value + halved

    def add_rows(self, a, value):
        if value.ndim < 2:
            return None
        picks = self.numbers.integers(value.shape[-2], size=(*value.shape[:-2], self.dice.randint(1, 5)))
        return f"get_rows({a}, {self.indices(picks, value.shape[-2])})", np.take_along_axis(value, picks[..., None], -2)

    def add_top_k(self, a, value):
        """Scores of their own, since a chain's may tie."""
        if value.ndim > 3:
            return None
        scores, k = self.floats(value.shape, is_free=False), self.dice.randint(1, min(value.shape[-1], 9))
        order = np.argsort(self.inputs[scores], -1, kind="stable")
        picks, text = self.dice.choice(
            [(order[..., ::-1][..., :k], f"top_k({scores}, {k})"), (order, f"argsort({scores})")]
        )
        rows = f"get_rows(reshape({a}, {[*value.shape, 1]}), {text})"
        return f"reshape({rows}, {list(picks.shape)})", np.take_along_axis(value, picks, -1)

    def add_conv(self, a, value):
        if value.ndim not in (2, 3):
            return None
        taps = self.dice.randint(1, min(value.shape[-1], 4))
        weight = self.floats([value.shape[-2], taps])
        windows = np.lib.stride_tricks.sliding_window_view(value, taps, -1)
        return f"ssm_conv({a}, {weight})", np.einsum("...ctk,ck->...tc", windows, self.values[weight])

    def add_rope(self, a, value):
        if value.ndim < 3 or value.shape[-1] < 4 or value.shape[-1] % 2:
            return None
        mode, tokens = self.dice.choice(["normal", "neox", "mrope", "imrope"]), value.shape[-3]
        pairs = self.dice.choice([value.shape[-1] // 2, self.dice.randint(2, value.shape[-1] // 2)])
        pair, sections = np.arange(pairs), [pairs - pairs // 2 - pairs // 4, pairs // 2, pairs // 4, 0]
        positions = self.numbers.integers(500, size=(4, tokens))
        axis = np.zeros(pairs, int)
        if mode == "mrope":
            axis = np.repeat(range(4), sections)
        if mode == "imrope":
            axis = np.where(pair < 3 * np.array(sections)[pair % 3], pair % 3, 3)
        angles = (positions[axis].T * 1000.0 ** (-pair / pairs))[:, None]
        first, second = (2 * pair, 2 * pair + 1) if mode == "normal" else (pair, pair + pairs)
        result = value.copy()
        result[..., first] = value[..., first] * np.cos(angles) - value[..., second] * np.sin(angles)
        result[..., second] = value[..., first] * np.sin(angles) + value[..., second] * np.cos(angles)
        pos = self.indices(positions if "mrope" in mode else positions[0], 500)
        return (
            f'rope({a}, {pos}, {2 * pairs}, "{mode}", 1000{f", sections = {sections}" if "mrope" in mode else ""})',
            result,
        )

    def add_write(self, a, value):
        """The chain goes on with the cache as it was before the write, or as it is after."""
        if value.ndim < 2:
            return None
        rows = value.shape[-2]
        cache = self.floats(
            [*value.shape[:-2], rows + 3, value.shape[-1]], half=self.dice.random() < 0.4, is_free=False
        )
        before = self.inputs[cache].astype(np.float64)
        after = before.copy()
        old = self.set(f'cast({cache}, "f32")', before)
        if self.dice.random() < 0.5:
            picks = self.numbers.permutation(rows + 3)[:rows]
            self.lines.append(f"{cache} = set_rows({cache}, {a}, {self.indices(picks, rows + 3)})")
        else:
            picks = np.arange(2, rows + 2)
            self.lines.append(f"part = cpy({a}, slice({cache}, -2, 2, {rows}))")
        after[..., picks, :] = value
        self.written[cache] = after
        return self.dice.choice([(f"neg({old})", -before), (f'cast({cache}, "f32")', after), None])

    def save(self, folder, op):
        text = "\n".join(self.lines)
        header = f'op = "{op}"\noutputs = {json.dumps(list(self.outputs))}\nchain = """\n{text}\n"""\n'
        tables = "[params]\neps = 0.01\nfactor = 0.75\n[inputs]\n" + "\n".join(self.declarations)
        (folder / f"{op}.toml").write_text(f"{header}{tables}\n")
        answers = {f"expected.{name}": value.astype(np.float32) for name, value in self.outputs.items()}
        save_tensors(folder / f"{op}.safetensors", self.inputs | answers, {"op": op})


def save_tensors(path, tensors, metadata):
    header, data = {"__metadata__": metadata}, b""
    for name, value in tensors.items():
        kind = {"float32": "F32", "float16": "F16", "int32": "I32"}[value.dtype.name]
        header[name] = {"dtype": kind, "shape": value.shape, "data_offsets": [len(data), len(data) + value.nbytes]}
        data += value.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def write_chains(folder, first_seed, count):
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(first_seed, first_seed + count):
        Chain(seed).save(folder, f"random{seed}")


if __name__ == "__main__":
    write_chains(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
