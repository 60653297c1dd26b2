"""`--python` on the CPU, in a virtual environment."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

from commands import BINARY, SOURCE, CommandTest, skip_all

try:
    import numpy  # noqa: F401
except ImportError:
    skip_all("install python3-numpy")

ENVIRONMENT = tempfile.TemporaryDirectory()
subprocess.run([sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", ENVIRONMENT.name], check=True)
os.environ["PATH"] = f"{ENVIRONMENT.name}/bin:{os.environ['PATH']}"

HEAD = """\
import os, sys, time
import fusebench, numpy

def right(x, residual, weight, eps):
    total = x + residual
    return total, total / numpy.sqrt((total * total).mean(-1, keepdims=True) + eps) * weight

def norm(function=None, **options):
    declare = fusebench.kernel("add_rms_norm", backend="cpu", **options)
    return declare(function) if function else declare
"""


class PythonKernels(CommandTest):
    def write(self, body, head=HEAD):
        (self.folder / "mine.py").write_text(head + textwrap.dedent(body), encoding="utf-8")

    def rows(self, *arguments, command="check", op="add_rms_norm", exit_code=0):
        flags = ["--python", "mine.py", "--op", op, "--json", "rows.json", *arguments]
        self.done = self.fusebench(
            command, *flags, *([] if "--suite" in arguments else ["--suite", "smoke"]), exit_code=exit_code
        )
        return [row for row in json.loads((self.folder / "rows.json").read_text())["results"] if row["role"] == "user"]

    def by_name(self, *arguments, **options):
        return {row["variant"]: row for row in self.rows(*arguments, **options)}

    def test_the_example_passes_the_edge_cases_that_it_names_the_inputs_of(self):
        self.write((SOURCE / "examples/python/numpy_gate.py").read_text(), head="")
        rows = self.rows("--suite", "edge", "--variant", "mine", "--shard", "1/2", op="hc_post_gate")
        self.assertGreater(sum(row["status"] == "pass" for row in rows), 10)
        for row in rows:
            if not row["outside_domain"]:
                self.assertEqual(row["status"], "unsupported" if row["params"]["comb"] else "pass", row["case"])
                self.assertTrue(row["status"] == "pass" or "'comb'" in row["reason"])

    def test_the_tutorial_is_the_example(self):
        code = (SOURCE / "examples/python/triton_norm.py").read_text().split("\n", 2)[2]
        self.assertIn(code, (SOURCE / "docs/your-python-kernel.md").read_text(encoding="utf-8"))

    def test_outputs_are_returned_or_written_in_place(self):
        self.write("""
            assert sys.prefix != sys.base_prefix, "not the virtual environment"
            norm(right)
            @norm
            def in_place(x, residual, weight, eps, sum, normed):
                assert not x.flags.c_contiguous, "a copy, without the case's strides"
                sum[...], normed[...] = right(x, residual, weight, eps)
            @norm
            def half_and_half(sum, **given):
                sum[...], normed = right(*(given[name] for name in ("x", "residual", "weight", "eps")))
                return normed
            @norm
            def by_name(x, residual, weight, eps):
                return dict(zip(("normed", "sum"), right(x, residual, weight, eps)[::-1]))
            @norm(from_dlpack=lambda tensor: fusebench._tensors.to_numpy(tensor) if seen(tensor) else None)
            def through_dlpack(x, residual, weight, eps):
                return right(x, residual, weight, eps)
            def seen(tensor):
                theirs, ours = numpy.from_dlpack(tensor), fusebench._tensors.to_numpy(tensor)
                return all(getattr(theirs, key) == getattr(ours, key) for key in ("shape", "strides", "dtype")) and (
                    theirs.ctypes.data == ours.ctypes.data
                )
        """)
        self.assertEqual([row["status"] for row in self.rows("--set", "layout=padded")], ["pass"] * 5)

    def test_each_kind_of_fault_costs_only_its_own_row(self):
        self.write("""
            @norm
            def wrong(x, residual, weight, eps):
                return right(x, residual, weight * 1.001, eps)
            @norm
            def raises(x, residual, weight):
                return 1 / 0
            @norm
            def exits(x, residual, weight):
                sys.exit(0)
            @norm
            def hangs(x, residual, weight):
                time.sleep(1000)
            @norm
            def crashes(x, residual, weight):
                os.abort()
            @norm
            def spoils_an_input(x, residual, weight, eps):
                results = right(x, residual, weight, eps)
                x += 1
                return results
            @norm
            def remembers(x, residual, weight, eps, kept=[]):
                kept.append(right(x, residual, weight, eps))
                return kept[0]
            @norm
            def broadcasts(x, residual, weight, eps):
                return [result[0] for result in right(x, residual, weight, eps)]
            @norm
            def forgets(x, residual, weight):
                pass
            @norm
            def refuses(x, residual, weight):
                raise fusebench.Unsupported("too wide")
            norm(right)
        """)
        rows = self.by_name("--timeout", "3", exit_code=1)
        expected = {
            "wrong": ("fail", "normed"),
            "raises": ("fail", r"(?s)^ZeroDivisionError.*mine.py\", line \d+, in raises"),
            "exits": ("fail", "SystemExit"),
            "hangs": ("crashed", "hung"),
            "crashes": ("crashed", "signal 6"),
            "spoils_an_input": ("fail", "x"),
            "remembers": ("fail", "keeps something between calls"),
            "broadcasts": ("fail", r"shape \[3584\] for 'sum', which has \[3, 3584\]"),
            "forgets": ("fail", "it returned 0 values"),
            "refuses": ("unsupported", "too wide"),
        }
        for name, (status, reason) in expected.items():
            self.assertEqual(rows[name]["status"], status, name)
            self.assertRegex(rows[name]["reason"], reason)
        self.assertEqual(rows["right"]["status"], "pass")
        self.assertNotIn("_call.py", rows["raises"]["reason"])
        replay = subprocess.run(rows["wrong"]["replay"], shell=True, cwd=self.folder, capture_output=True, check=False)
        self.assertEqual(replay.returncode, 1)

    def test_preparing_is_named_and_a_class_is_declared(self):
        self.write("""
            def rounded(x, residual):
                "inputs rounded to f16"
                return {"total": (x + residual).astype(numpy.float16).astype(numpy.float32)}
            def from_total(total, weight, eps):
                total *= 2  # its own copy, which it may overwrite
                return right(total / 2, 0, weight, eps)
            norm(from_total, prepare=rounded, name="undeclared")
            norm(from_total, prepare=rounded, name="declared", precision="reduced", version="numpy 1")
        """)
        rows = self.by_name(exit_code=1)
        self.assertEqual(rows["undeclared"]["status"], "fail")
        found = [rows["declared"][key] for key in ("status", "precision_met", "preparation", "version")]
        self.assertEqual(found, ["pass", "reduced", "inputs rounded to f16", "numpy 1"])
        self.assertIn("declared: outside the timed part: inputs rounded to f16", self.done.stdout)

    def test_it_is_timed_beside_ours(self):
        self.write("norm(right)")
        rows = self.rows("--benchmark_repetitions", "2", command="run")
        self.assertEqual([(row["mode"], row["median_us"] > 0) for row in rows], [("graph", True), ("eager", True)])

    def test_a_chain_file_with_an_optional_input_and_a_cache(self):
        (self.folder / "store.toml").write_text("""
            op = "store"
            outputs = ["cache"]
            chain = "cache = set_rows(cache, rms_norm(x, eps, weight = gamma), rows)"
            params = { n_tokens = 3, eps = 1e-5 }
            [inputs]
            x = { shape = ["n_tokens", 64] }
            gamma = { shape = ["n_tokens", 64], optional = true }
            rows = { shape = ["n_tokens"], type = "i32", range = [0, 9], distinct = true }
            cache = { shape = [10, 64] }
        """)
        self.write("""
            @fusebench.kernel("store", backend="cpu")
            def mine(x, gamma, rows, cache, eps):
                cache[rows] = right(x, 0, 1 if gamma is None else gamma, eps)[1]
        """)
        rows = self.rows("--chain", "store.toml", "--set", "gamma=0,1", op="store")
        self.assertEqual([row["status"] for row in rows], ["pass"] * 2)

    def test_a_bad_file_is_exit_2_with_the_cause(self):
        mistakes = {
            "def broken(:": "SyntaxError",
            "import nothing_like_it": "No module named 'nothing_like_it'",
            "": "no function under @fusebench.kernel",
            "os.abort()": "while importing it",
            "time.sleep(1000)": "more than 2 s",
            "fusebench.kernel('add_rms_nrom', 'cpu')(right)": "did you mean 'add_rms_norm'",
            "fusebench.kernel('add_rms_norm', 'metal')(right)": "'metal'",
            "norm(lambda x, residul: 0, name='typo')": "did you mean 'residual'",
            "norm(right, precision='f8')": "f8",
            "norm(right, name='fused')": "already has a variant 'fused'",
        }
        for text, cause in mistakes.items():
            self.write(text)
            self.assertIn(cause, self.check("--python", "mine.py", "--timeout", "2", exit_code=2).stderr, text)
        self.assertIn("absent.py", self.check("--python", "absent.py", exit_code=2).stderr)

    def test_a_file_saved_on_windows(self):
        (self.folder / "mine.py").write_text(HEAD + "norm(right)  # µ\n", encoding="utf-8-sig", newline="\r\n")
        self.assertEqual(self.by_name()["right"]["status"], "pass")

    def test_a_peer_that_is_not_installed_is_left_out(self):
        self.write("norm(right)")
        (self.folder / "peer.py").write_text("import fusebench\nfusebench.require('nothing_like_it')\n")
        self.assertEqual(self.by_name("--python", "peer.py")["right"]["status"], "pass")
        self.assertIn("peer.py is left out: nothing_like_it is not installed", self.done.stderr)
        self.check("--python", "peer.py", exit_code=3)

    def test_without_python_only_this_flag_fails(self):
        self.write("norm(right)")

        def run(*flags):
            command = [Path(BINARY), "check", "--backend", "cpu", "--op", "add_rms_norm", "--suite", "smoke", *flags]
            return subprocess.run(
                command, cwd=self.folder, env={"PATH": self.folder}, capture_output=True, text=True, check=False
            )

        self.assertEqual(run().returncode, 0)
        done = run("--python", "mine.py")
        self.assertEqual(done.returncode, 3)
        self.assertIn("needs python3", done.stderr)


if __name__ == "__main__":
    unittest.main()
