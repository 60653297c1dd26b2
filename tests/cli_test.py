"""The command line as a script sees it: exit codes, messages and files."""

import json
import os
import shlex
import signal
import struct
import subprocess
import unittest

from commands import BINARY, SOURCE, CommandTest

FORMATS = {"F32": "f", "F64": "d", "F16": "e", "I32": "i", "I64": "q", "BOOL": "?"}
SCAN = {
    "state": ("F32", [1, 1, 1, 1], [0]),
    "x": ("F32", [1, 1, 1, 1], [2]),
    "dt": ("F32", [1, 1, 1], [32]),
    "A": ("F32", [1, 1], [-1]),
    "B": ("F32", [1, 1, 1, 1], [0.5]),
    "C": ("F32", [1, 1, 1, 1], [3]),
    "ids": ("I32", [1], [0]),
    "expected.y": ("F32", [1, 1, 1, 1], [96]),
}


def packed(dtype, values):
    if dtype == "BF16":
        return b"".join(struct.pack("<f", value)[2:] for value in values)
    return struct.pack(f"<{len(values)}{FORMATS[dtype]}", *values)


class CliTest(CommandTest):
    def scan_file(self, changes=None, metadata=None, name="scan.safetensors"):
        header, data = {"__metadata__": {"op": "ssm_scan"} if metadata is None else metadata}, b""
        for key, tensor in {**SCAN, **(changes or {})}.items():
            if tensor:
                raw = packed(tensor[0], tensor[2])
                header[key] = {
                    "dtype": tensor[0],
                    "shape": tensor[1],
                    "data_offsets": [len(data), len(data) + len(raw)],
                }
                data += raw
        text = json.dumps(header).encode()
        (self.folder / name).write_bytes(struct.pack("<Q", len(text)) + text + data)
        return name

    def check(self, *arguments, exit_code=0):
        return self.fusebench("check", "--backend", "cpu", *arguments, exit_code=exit_code)

    def saved(self, command, *arguments):
        self.fusebench(command, "--backend", "cpu", "--json", "out.json", *arguments)
        return json.loads((self.folder / "out.json").read_text())

    def cases(self, *arguments):
        return {row["case"] for row in self.saved("check", *arguments)["results"]}

    def test_other_implementations_agree_with_the_reference(self):
        files = sorted((SOURCE / "tests/data/golden").glob("*.safetensors"))
        self.assertEqual(len(self.cases("--inputs", *files)), len(files))

    def test_bad_usage_names_the_cause_and_the_mend(self):
        for arguments, words in [
            ("--op ssm_scna", "did you mean 'ssm_scan'"),
            ("--model zamba-7b", "did you mean 'zamba2-7b'"),
            ("--variant fussed", "did you mean 'fused'"),
            ("--suite egde", "did you mean 'edge'"),
            ("--backend cdua", "did you mean 'cuda'"),
            ("--sute smoke", "did you mean '--suite'"),
            ("--set n_token=1", "did you mean 'n_tokens'"),
            ("--set n_tokens=0", "from 1 to"),
            ("--set n_tokens=-3", "from 1 to"),
            ("--set n_tokens=99999999999999999999", "from 1 to"),
            ("--set n_tokens=2000000000 --set n_embd=2000000000", "at most 4000000000 elements"),
            ("--op ssm_scan --set n_head=3", "not divisible"),
            ("--op ssm_scan --set n_embd=3", "no selected case has"),
            ("--op hc_post_gate --set n_tokens=240000 --set layout=dense --set n_embd=4096", "GiB of host memory"),
            ("--filter (", "not a regular expression"),
            ("--filter nothing-is-named-so", "selection is empty"),
            ("--shard 0/2", "from 1 to"),
            ("--shard 3/2", "I/N"),
            ("--seed -1", "--seed"),
            ("--timeout nan", "--timeout"),
            ("--json missing/out.json", "cannot write"),
            ("--json same --csv ./same", "named twice"),
            ("--inputs absent.safetensors", "cannot read"),
        ]:
            with self.subTest(arguments):
                if "host memory" in words and os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") > 2**37:
                    self.skipTest("this machine could hold the case")
                done = self.check(*arguments.split(), exit_code=2)
                self.assertIn(words, done.stderr)
                self.assertEqual(done.stdout, "")

    def test_a_missing_device_is_exit_3_unless_the_usage_is_bad(self):
        self.assertIn("fusebench devices", self.check("--device", "no-such-card", exit_code=3).stderr)
        self.check("--device", "no-such-card", "--op", "nonsense", exit_code=2)

    def test_nothing_but_refusals_is_no_success(self):
        self.assertIn("nothing could run", self.check("--variant", "host_fallback", exit_code=3).stderr)

    def test_names_ignore_case_and_set_gives_the_product(self):
        cases = self.cases("--op", "HC_Post_Gate", "--set", "N_TOKENS=1:4:x2", "--set", "hc=2,3", "--filter", "QWEN")
        self.assertEqual(len(cases), 6)

    def test_shards_split_the_cases_and_may_be_empty(self):
        shards = [self.cases("--shard", f"{index}/3") for index in (1, 2, 3)]
        self.assertEqual(set.union(*shards), self.cases())
        self.assertEqual(sum(map(len, shards)), len(self.cases()))
        self.assertEqual(self.cases("--shard", "99/99"), set())

    def test_files_as_pytorch_saves_them_just_work(self):
        changes = {
            "x": ("BF16", [1, 1, 1], [2]),
            "B": ("F16", [1, 1, 1, 1], [0.5]),
            "C": ("F64", [1, 1, 1, 1], [3]),
            "A": ("F32", [1], [-1]),
            "ids": ("I64", [1], [0]),
            "flags": ("BOOL", [1], [True]),
            "expected.out": ("F32", [1], [0]),
        }
        name = self.scan_file(changes, {"format": "pt", "layout": "torch.strided"})
        said = self.check("--inputs", name, "--op", "ssm_scan").stderr
        for words in (
            "'x' was converted from bf16",
            "'ids' was converted from i64",
            "'flags' is ignored",
            "layout 'torch.strided' is ignored",
            "name it expected.y or expected.state_out",
        ):
            self.assertIn(words, said)

    def test_commas_separate_inputs_unless_a_file_has_that_name(self):
        names = [self.scan_file(name=name) for name in ("a", "b", "c,d")]
        self.assertEqual(len(self.cases("--inputs", ",".join(names[:2]), names[2])), 3)

    def test_a_file_that_does_not_fit_its_op_is_refused(self):
        for changes, metadata, words in [
            ({"ids": ("I32", [1], [1])}, None, "ids[0] is 1"),
            ({"ids": ("I64", [1], [2**32])}, None, "out of range"),
            ({"dt": None}, None, "'dt' is missing"),
            ({"C": ("F32", [1, 1, 1, 2], [3, 3])}, None, "'C' is [1, 1, 1, 2]"),
            ({"ids": ("F32", [1], [0])}, None, "save it as i32"),
            ({"x": ("BOOL", [1], [True])}, None, "unusable type BOOL"),
            ({"B": ("F32", [2, 1, 1], [1, 1])}, None, "'B' is [2, 1, 1]"),
            ({}, {}, "--op"),
            ({}, {"op": "ssm_scan", "n_head": "2"}, "the tensors make it 1"),
        ]:
            with self.subTest(words):
                self.assertIn(words, self.check("--inputs", self.scan_file(changes, metadata), exit_code=2).stderr)

    def test_a_wrong_expected_output_fails_and_replays(self):
        name = self.scan_file({"expected.y": ("F32", [1, 1, 1, 1], [96.1])}, name="it's a $file.safetensors")
        said = self.check("--inputs", name, "--dump", "dumped", exit_code=1).stdout
        self.assertIn("expected.y[0, 0, 0, 0]", said)
        self.fusebench(*shlex.split(said.split("replay: ")[1].splitlines()[0])[1:], exit_code=1)
        self.assertIn("expected.y", self.check("--inputs", *(self.folder / "dumped").iterdir(), exit_code=1).stdout)

    def test_a_model_ends_with_its_token(self):
        flags = "--model qwen4exp --suite smoke --op hc_post_gate --mode graph --benchmark_repetitions 1"
        view = self.saved("run", *flags.split(), "--set", "n_embd=64", "--tokens-per-second", "0.01")["model_view"]
        self.assertEqual(
            [(row["level"], row["launches"]) for row in view], [("unfused", 876), ("upstream", 216), ("deeper", 108)]
        )
        self.assertAlmostEqual(1e6 / view[2]["projected_tokens_per_s"], 1e8 - view[2]["saved_us"], places=3)

    def test_times_from_a_cpu_say_so(self):
        done = self.fusebench("run", "--backend", "cpu", "--op", "top_k_mask", "--benchmark_repetitions", "1")
        self.assertIn("not a GPU's", done.stdout)

    def test_ctrl_c_keeps_the_finished_rows(self):
        command = [BINARY, "check", "--backend", "cpu", "--suite", "edge", "--json", "out.json"]
        with subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, text=True) as process:
            next(line for line in process.stdout if line.startswith("[2/"))
            process.send_signal(signal.SIGINT)
            self.assertIn("Interrupted", process.stdout.read())
        saved = json.loads((self.folder / "out.json").read_text())
        self.assertEqual(process.returncode, 130)
        self.assertTrue(saved["context"]["interrupted"])
        self.assertEqual(saved["results"][0]["status"], "pass")


if __name__ == "__main__":
    unittest.main()
