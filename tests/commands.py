"""What the Python tests share. CTest passes the binary's path as the first argument."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BINARY = sys.argv.pop(1)
SOURCE = Path(__file__).resolve().parent.parent
STORED_RUN = SOURCE / "tests/data/results_v1.json"


def skip_all(why):
    print(f"skipped: {why}")
    sys.exit(77)


def usable_devices(backend):
    """That backend's lines of `fusebench devices`; empty if it is missing."""
    lines = subprocess.run([BINARY, "devices"], capture_output=True, text=True, check=False).stdout.splitlines()
    return "\n".join(line for line in lines if line.startswith(backend) and "missing:" not in line)


class CommandTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def fusebench(self, *arguments, exit_code=0):
        done = subprocess.run([BINARY, *arguments], cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, exit_code, done.stdout + done.stderr)
        return done

    def check(self, *arguments, exit_code=0):
        return self.fusebench("check", "--backend", "cpu", *arguments, exit_code=exit_code)

    def saved(self, command, *arguments):
        self.fusebench(command, "--backend", "cpu", "--json", "out.json", *arguments)
        return json.loads((self.folder / "out.json").read_text())

    def cases(self, *arguments):
        return {row["case"] for row in self.saved("check", *arguments)["results"]}
