"""Loads fusebench as a library, and answers its calls. adapters/python/ is the other side."""

import ctypes
import enum
import itertools
import json
import os
import signal
import sys
from typing import Any

from fusebench import _files, _tensors
from fusebench._call import Call

Ask = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)
Advance = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_int64, ctypes.c_int, ctypes.c_void_p)


class Stage(enum.IntEnum):
    PREPARE = 0
    RUN = 1
    FINISH = 2
    RELEASE = 3


class Bridge:
    """No exception may leave a callback, not even SystemExit: ctypes would only print it."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library
        self._calls: dict[int, Call] = {}
        self._numbers = itertools.count()
        self._last_reply = ctypes.create_string_buffer(0)

    def ask(self, text: bytes) -> int:
        try:
            request = json.loads(text)
            if "describe" in request:
                return self._reply({"files": _files.describe(request["describe"], request["timeout"])})
            number = next(self._numbers)
            self._calls[number] = Call(_files.find(*request["bind"]), self._library, request["device"], request["call"])
            return self._reply({"call": number})
        except BaseException as error:
            return self._reply(_files.failure(error))

    def advance(self, number: int, stage: int, stream: int | None) -> int | None:
        try:
            if stage == Stage.RUN:
                self._calls[number].run()
            elif stage == Stage.PREPARE:
                self._calls[number].prepare(stream)
            elif stage == Stage.FINISH:
                self._calls[number].finish()
            else:
                del self._calls[number]
                if not self._calls:
                    _tensors.release_idle_memory()
        except BaseException as error:
            return self._reply(_files.failure(error))
        return None

    def _reply(self, answer: dict[str, Any]) -> int:
        self._last_reply = ctypes.create_string_buffer(json.dumps(answer, ensure_ascii=False).encode(errors="replace"))
        return ctypes.addressof(self._last_reply)


def main(library_path: str, executable: str, arguments: list[str]) -> int:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.stdout = sys.stderr  # what a kernel prints stays out of the tables
    library = ctypes.CDLL(library_path)
    bridge = Bridge(library)
    argv = (ctypes.c_char_p * (len(arguments) + 1))(*map(os.fsencode, arguments))
    return int(
        library.fusebench_main(len(arguments), argv, os.fsencode(executable), Ask(bridge.ask), Advance(bridge.advance))
    )
