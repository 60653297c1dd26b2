"""One kernel on one set of buffers."""

import ctypes
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from fusebench import _Kernel, _tensors
from fusebench._files import arguments_of, is_named

signature_of: Callable[[Callable[..., Any]], list[inspect.Parameter]] = functools.cache(arguments_of)


def bound(function: Callable[..., Any], offered: Mapping[str, Any], outputs: Mapping[str, Any]) -> Callable[[], Any]:
    """What a case lacks is the argument's default, or else None. `**` takes everything but the outputs."""
    chosen: dict[str, Any] = {}
    for argument in signature_of(function):
        if argument.kind == argument.VAR_KEYWORD:
            chosen.update(offered)
        elif argument.name in offered or argument.name in outputs:
            chosen[argument.name] = offered.get(argument.name, outputs.get(argument.name))
        elif is_named(argument) and argument.default is argument.empty:
            chosen[argument.name] = None
    return functools.partial(function, **chosen)


class Call:
    def __init__(self, kernel: _Kernel, library: ctypes.CDLL, device: int, call: Mapping[str, Any]) -> None:
        convert = kernel.from_dlpack or _tensors.CONVERTERS[kernel.backend]
        place = (_tensors.DEVICE_TYPES[kernel.backend], device)

        def tensors(kind: str) -> dict[str, Any]:
            return {name: convert(_tensors.Tensor(library, place, **fields)) for name, fields in call[kind].items()}

        self._kernel = kernel
        self._inputs, self._outputs = tensors("inputs"), tensors("outputs")
        self._given = call["scalars"] | {name: float(text) for name, text in call["reals"].items()} | self._inputs
        self._use_stream = _tensors.stream_setter(device)
        self._prepared: Mapping[str, Any] = {}
        self._run: Callable[[], Any] | None = None
        self._result: Any = None

    def prepare(self, stream: int | None) -> None:
        if stream:
            self._use_stream(stream)
        offered = {"stream": stream} | self._given
        self._run, self._prepared = None, {}
        if self._kernel.prepare:
            self._prepared = bound(self._kernel.prepare, offered, self._outputs)() or {}
        self._run = bound(self._kernel.function, {**offered, **self._prepared}, self._outputs)

    def run(self) -> None:
        assert self._run
        self._result = None  # so that the next result can take its memory, as in a model
        self._result = self._run()

    def finish(self) -> None:
        for name, result in self._results().items():
            if result is not self._outputs[name]:
                _tensors.store(name, result, self._outputs[name])

    def _results(self) -> dict[str, Any]:
        arguments = {argument.name for argument in signature_of(self._kernel.function)}
        in_place = {name: self._prepared.get(name, own) for name, own in self._outputs.items() if name in arguments}
        others = [name for name in self._outputs if name not in in_place]
        if isinstance(self._result, Mapping):
            results = in_place | dict(self._result)
            if results.keys() == self._outputs.keys():
                return results
            raise TypeError(f"it returned {list(self._result)}, and the outputs are {list(self._outputs)}")
        returned = self._result if isinstance(self._result, tuple | list) else [self._result]
        returned = [] if self._result is None else returned
        for names in (list(self._outputs), others):
            if len(returned) == len(names):
                return in_place | dict(zip(names, returned, strict=True))
        raise TypeError(
            f"it returned {len(returned)} values; return {', '.join(self._outputs)}, or name as arguments those that "
            "it writes in place"
        )
