"""Marks functions as kernels for `fusebench --python FILE`. docs/your-python-kernel.md is the manual."""

import importlib
import importlib.util
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

__all__ = ["Unsupported", "kernel", "require"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Unsupported(Exception):
    """Raise it in a kernel or its `prepare` to refuse a case, and at a file's top level to leave the file out."""


@dataclass(frozen=True)
class _Kernel:
    function: Callable[..., Any]
    name: str
    op: str
    backend: str
    precision: str
    prepare: Callable[..., Mapping[str, Any] | None] | None
    from_dlpack: Callable[[Any], Any] | None
    version: str


_declared: list[_Kernel] = []


def kernel(
    op: str,
    backend: Literal["cpu", "cuda"],
    *,
    precision: str = "f32",
    prepare: Callable[..., Mapping[str, Any] | None] | None = None,
    from_dlpack: Callable[[Any], Any] | None = None,
    version: str = "",
    name: str | None = None,
) -> Callable[[_Function], _Function]:
    """Adds a function as a variant of `op`, and returns it unchanged.

    Its arguments are the op's tensors and parameters, by name. It returns the outputs, or names them and writes them.

    precision: "f32", "reduced" or "bf16", and after commas "atomics" or "softplus".
    prepare: takes arguments in the same way, outside the timed part, and returns those that it replaces or adds.
    from_dlpack: makes another library's tensors, in place of NumPy's on "cpu" and PyTorch's on "cuda".
    version: of the package that the function calls, for its rows.
    name: of the variant, if not the function's.
    """
    if backend not in ("cpu", "cuda"):
        raise ValueError(f'backend is {backend!r}, but must be "cpu" or "cuda"')
    if not all(isinstance(text, str) for text in (op, precision, version)):
        raise TypeError("op, precision and version must be strings")

    def declare(function: _Function) -> _Function:
        variant = name or str(getattr(function, "__name__", ""))
        if not re.fullmatch(r"[\w.-]+", variant):
            raise ValueError(f"{variant!r} cannot name a variant; give name= letters, digits, '_', '-' and '.'")
        _declared.append(_Kernel(function, variant, op, backend, precision, prepare, from_dlpack, version))
        return function

    return declare


def require(package: str) -> str:
    """Returns the package's name and version, for `version=`. Raises Unsupported if it is not installed."""
    if importlib.util.find_spec(package) is None:
        raise Unsupported(f"{package} is not installed")
    return f"{package} {getattr(importlib.import_module(package), '__version__', '')}".strip()
