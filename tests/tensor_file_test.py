"""Tensor files as people save them, through --inputs."""

import json
import shlex
import struct
import unittest

from commands import SOURCE, CommandTest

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


class TensorFiles(CommandTest):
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

    def test_other_implementations_agree_with_the_reference(self):
        files = sorted((SOURCE / "tests/data/golden").glob("*.safetensors"))
        self.assertEqual(len(self.cases("--inputs", *files)), len(files))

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

    def test_a_wrong_answer_is_the_files_failure_and_no_kernels(self):
        name = self.scan_file({"expected.y": ("F32", [1, 1, 1, 1], [90])}, {"op": "ssm_scan", "time_step_min": "0.1"})
        done = self.check("--inputs", name, exit_code=1)
        self.assertEqual([line.split()[2] for line in done.stdout.splitlines() if "FAIL" in line], ["expected:"])
        self.assertIn("may depend on time_step_min", done.stdout)
        self.assertIn("no clamp on the step", done.stderr)

    def test_an_answer_under_a_like_name_is_checked(self):
        for name in ("y", "expected.Y", "expected_y"):
            file = self.scan_file({"expected.y": None, name: ("F32", [1, 1, 1, 1], [90])})
            self.assertIn(f"'{name}' is taken as expected.y", self.check("--inputs", file, exit_code=1).stderr)

    def test_what_would_change_the_answer_is_never_dropped_in_silence(self):
        for changes, words in [
            ({"cu_seqlens": ("I32", [2], [0, 1])}, "no packed sequences"),
            ({"ids": ("I32", [1], [-1])}, "padding slots"),
            ({"expected.y": None, "expected.out": ("F32", [1], [0])}, "NOT CHECKED"),
        ]:
            self.assertIn(words, self.check("--inputs", self.scan_file(changes), exit_code=2).stderr)
        said = self.check("--inputs", self.scan_file({"D": ("F32", [1], [0])}, {"op": "ssm_scan", "gain": "2"})).stderr
        self.assertIn("but ssm_scan_gate has", said)
        self.assertIn("metadata's gain is ignored", said)

    def test_a_plain_prefill_needs_no_state_and_no_ids(self):
        self.assertIn("starts from zeros", self.check("--inputs", self.scan_file({"state": None, "ids": None})).stderr)

    def test_answers_have_a_class_of_their_own(self):
        rounded = {"expected.y": ("F32", [1, 1, 1, 1], [97])}
        self.assertIn("declare it", self.check("--inputs", self.scan_file(rounded), exit_code=1).stdout)
        self.check("--inputs", self.scan_file(rounded), "--precision", "bf16")
        self.check("--inputs", self.scan_file(rounded, {"op": "ssm_scan", "precision": "bf16"}))
        self.check("--inputs", self.scan_file(rounded, {"op": "ssm_scan", "precision": "bfloat16"}))
        self.assertIn(
            "ignored", self.check("--inputs", self.scan_file({}, {"op": "ssm_scan", "precision": "x"})).stderr
        )
        native = {name: ("BF16", *tensor[1:]) for name, tensor in (SCAN | rounded).items() if name != "ids"}
        self.assertIn("class `bf16`", self.check("--inputs", self.scan_file(native)).stderr)
        self.check("--inputs", self.scan_file(native, {"op": "ssm_scan", "precision": "f32"}), exit_code=1)

    def test_a_models_weights_are_refused_unread(self):
        size = 6 * 2**30
        header = json.dumps({"embed": {"dtype": "BF16", "shape": [size // 2], "data_offsets": [0, size]}}).encode()
        with open(self.folder / "model.safetensors", "wb") as file:
            file.write(struct.pack("<Q", len(header)) + header)
            file.truncate(file.tell() + size)
        self.assertIn("'x' is missing", self.check("--inputs", file.name, "--op", "ssm_scan", exit_code=2).stderr)


if __name__ == "__main__":
    unittest.main()
