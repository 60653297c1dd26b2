"""The checker's memory as other libraries' tensors, with no copy."""

import ctypes
import functools
import importlib
import itertools
import operator
import sys
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

DEVICE_TYPES = {"cpu": 1, "cuda": 2}  # DLPack's
MOST_IDLE_BYTES = 1 << 30

new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
CAPSULE_NAME = b"dltensor"  # a capsule keeps only the pointer


@dataclass(frozen=True)
class Tensor:
    """What `from_dlpack` is given."""

    library: ctypes.CDLL
    device: tuple[int, int]
    address: int
    is_float: bool
    bits: int
    shape: Sequence[int]
    strides: Sequence[int]  # in elements

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device

    def __dlpack__(self, **_options: object) -> object:
        rank = len(self.shape)
        shape, strides = ((ctypes.c_int64 * rank)(*values) for values in (self.shape, self.strides))
        describe = self.library.fusebench_dlpack
        describe.restype = ctypes.c_void_p
        managed = describe(ctypes.c_void_p(self.address), *self.device, self.is_float, self.bits, rank, shape, strides)
        return new_capsule(managed, CAPSULE_NAME, None)


def to_numpy(tensor: Tensor) -> Any:
    """Not through DLPack, whose arrays NumPy makes read-only."""
    numpy = importlib.import_module("numpy")
    numpy.seterr(all="ignore")  # edge cases overflow on purpose
    size = tensor.bits // 8
    interface = {
        "version": 3,
        "data": (tensor.address, False),
        "typestr": f"<{'f' if tensor.is_float else 'i'}{size}",
        "shape": tuple(tensor.shape),
        "strides": tuple(size * stride for stride in tensor.strides),
    }
    return numpy.asarray(types.SimpleNamespace(__array_interface__=interface))


def to_torch(tensor: Tensor) -> Any:
    return importlib.import_module("torch").from_dlpack(tensor)


CONVERTERS: dict[str, Callable[[Tensor], Any]] = {"cpu": to_numpy, "cuda": to_torch}


def stream_setter(device: int) -> Callable[[int], None]:
    """Returns a function that makes a stream current, in each library that has such a notion and is in use."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")

    @functools.cache
    def wrapped(stream: int) -> Any:
        return torch and torch.cuda.ExternalStream(stream, device)

    def make_current(stream: int) -> None:
        if torch:
            torch.set_grad_enabled(False)
            torch.cuda.set_stream(wrapped(stream))
        if cupy:
            cupy.cuda.ExternalStream(stream).use()

    return make_current


def release_idle_memory() -> None:
    """Only while no graph is alive, since a graph goes on using blocks that PyTorch counts as free."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized() and torch.cuda.memory_reserved() > MOST_IDLE_BYTES:
        torch.cuda.empty_cache()


def store(name: str, result: Any, output: Any) -> None:
    """A result may lack axes of 1, or split an axis in several. Nothing is broadcast."""
    if not hasattr(result, "shape"):
        raise TypeError(f"it returned {type(result).__name__} for '{name}', where a tensor is needed")
    given, wanted = ({1, *itertools.accumulate(tensor.shape, operator.mul)} for tensor in (result, output))
    if not wanted <= given or max(given) != max(wanted):
        raise ValueError(f"it returned shape {list(result.shape)} for '{name}', which has {list(output.shape)}")
    output[...] = result.reshape(tuple(output.shape))
