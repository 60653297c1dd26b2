"""Imports users' files, and says what they declare."""

import functools
import importlib.util
import inspect
import json
import os
import subprocess
import sys
import tempfile
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fusebench import Unsupported, _declared, _Kernel

PACKAGE = Path(__file__).parent
DEFAULT_TENSORS = {"cpu": "numpy", "cuda": "torch"}


def failure(error: BaseException) -> dict[str, str]:
    """The exception in one line, and then its traceback without our own frames."""
    if isinstance(error, Unsupported):
        return {"refusal": str(error) or "the function refuses this case"}
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if Path(frame.filename).parent != PACKAGE]
    headline = f"{type(error).__name__}: {error}".splitlines()[0]
    has_more = report.stack or isinstance(error, SyntaxError)
    text = "\n".join([headline, "".join(report.format()).rstrip()]) if has_more else headline
    return {"error": text.encode(errors="replace").decode()}


@functools.cache
def load(path: str) -> list[_Kernel]:
    """Runs the file as `python3 FILE` would, but under another name than __main__."""
    module = types.ModuleType(f"fusebench_file_{load.cache_info().misses}")
    module.__file__ = path
    sys.modules[module.__name__] = module
    sys.path.insert(0, os.path.dirname(path))
    first = len(_declared)
    exec(compile(Path(path).read_bytes(), path, "exec"), vars(module))
    return _declared[first:]


def arguments_of(function: Callable[..., Any] | None) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values()) if function else []


def is_named(argument: inspect.Parameter) -> bool:
    return argument.kind not in (argument.VAR_KEYWORD, argument.VAR_POSITIONAL)


def description(kernel: _Kernel, place: tuple[str, str, str, str]) -> dict[str, Any]:
    if not kernel.from_dlpack and not importlib.util.find_spec(library := DEFAULT_TENSORS[kernel.backend]):
        raise ModuleNotFoundError(f"{kernel.name} gets {library}'s tensors, and {sys.executable} has no {library}")
    arguments = arguments_of(kernel.function) + arguments_of(kernel.prepare)
    # What `prepare` adds is known only once it has run.
    first_called = arguments_of(kernel.prepare or kernel.function)
    preparation = kernel.prepare and (inspect.getdoc(kernel.prepare) or getattr(kernel.prepare, "__name__", "prepare"))
    return {
        **{key: getattr(kernel, key) for key in ("name", "op", "backend", "precision", "version")},
        "place": place,
        "named": [argument.name for argument in arguments if is_named(argument)],
        "takes_all": any(argument.kind == argument.VAR_KEYWORD for argument in arguments),
        "required": [one.name for one in first_called if is_named(one) and one.default is one.empty],
        "preparation": (preparation or "").partition("\n")[0],
    }


def find(path: str, name: str, op: str, backend: str) -> _Kernel:
    """Among all that were declared, since a module that two files import declares its kernels only once."""
    load(path)
    return next(one for one in _declared if (one.name, one.op, one.backend) == (name, op, backend))


def describe_here(path: str) -> dict[str, Any]:
    try:
        kernels = load(whole := os.path.abspath(path))
        if not kernels:
            return {"error": "it has no function under @fusebench.kernel(OP, backend=...)"}
        return {"kernels": [description(one, (whole, one.name, one.op, one.backend)) for one in kernels]}
    except BaseException as error:  # sys.exit() too
        return failure(error)


def describe(paths: list[str], timeout: float) -> list[dict[str, Any]]:
    """In another process: an import may start CUDA, which would then be of no use to the workers that this one forks."""
    paths = list({os.path.realpath(path): path for path in paths}.values())
    start = (
        f"import sys; sys.path[0] = {str(PACKAGE.parent)!r}; import {__name__} as files; files.report(*sys.argv[1:])"
    )
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as answers:
        try:
            command = [sys.executable, "-c", start, answers.name, *paths]
            status = subprocess.run(command, stdout=sys.stderr, timeout=timeout, check=False).returncode
            end = f"Python ended with status {status} while importing it"
        except subprocess.TimeoutExpired:
            end = f"importing it took more than {timeout:g} s (--timeout allows more)"
        found = [json.loads(line) for line in answers] + [{"error": end}]
    return [{"path": path, **answer} for path, answer in zip(paths, found, strict=False)]


def report(answers: str, *paths: str) -> None:
    with open(answers, "w", encoding="utf-8") as file:
        for path in paths:
            print(json.dumps(describe_here(path)), file=file, flush=True)
