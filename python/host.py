"""Runs fusebench inside this Python. `fusebench --python` starts it as: host.py LIBRARY EXECUTABLE PROGRAM ARGUMENT..."""

import os
import sys

NOTHING_RAN = 3

if __name__ == "__main__":
    if sys.version_info < (3, 10):  # noqa: UP036
        print(f"fusebench: --python needs Python 3.10 or later, and {sys.executable} is older", file=sys.stderr)
        sys.exit(NOTHING_RAN)
    sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
    from fusebench import _bridge

    try:
        sys.exit(_bridge.main(sys.argv[1], sys.argv[2], sys.argv[3:]))
    except OSError as error:
        print(f"fusebench: {sys.executable} cannot load fusebench: {error}", file=sys.stderr)
        sys.exit(NOTHING_RAN)
