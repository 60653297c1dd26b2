"""`--chain`, as docs/chain-files.md describes it."""

import json
import re
import unittest

import numpy as np
from commands import SOURCE, CommandTest
from random_chains import save_tensors

HEAD = 'op = "mine"\noutputs = ["out"]\nchain = """\n'
TABLES = """
[params]
n_tokens = 3
n_embd = 8
eps = 1e-5

[inputs]
x = { shape = ["n_tokens", "n_embd"] }
weight = { shape = ["n_embd"], range = [0.5, 1.5] }
rows = { shape = ["n_tokens"], type = "i32", range = [0, 15] }
cache = { shape = [16, "n_embd"], type = "f16" }
"""
NORM = "out = mul(rms_norm(x, eps), weight)"


def file_with(chain, tables=TABLES):
    return f'{HEAD}{chain}\n"""\n{tables}'


class ChainCommand(CommandTest):
    def save(self, contents, name="mine.toml"):
        (self.folder / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return name

    def rows(self, contents, *arguments, command="check"):
        return self.saved(command, "--chain", self.save(contents), *arguments)["results"]

    def complaint(self, contents):
        return self.check("--chain", self.save(contents), exit_code=2).stderr


class Mistakes(ChainCommand):
    def test_each_names_its_line_its_cause_and_the_nearest_name(self):
        for line, words in [
            ("out = rms_nrom(x, eps)", "unknown call 'rms_nrom'; did you mean 'rms_norm'?"),
            ("out = mul(x, wieght)", "did you mean 'weight'?"),
            ("out = rms_norm(x, 2 * epz)", "did you mean 'eps'?"),
            ("out = add(x, later)\nlater = neg(x)", "'later' is used before it is set, on line 6"),
            ("out = add(weight, x)", "cannot repeat the shape [3, 8] to fill [8]"),
            ("out = add(x, rows)", "b is i32, but must be f32 or f16"),
            ("out = get_rows(x, rows)", "0 to 15, leaves its table, whose rows are 0 to 2"),
            ("out = get_rows(x, weight)", "an index must have the type i32"),
            ("out = reshape(x, [5, 5])", "has 24 elements"),
            ("out = slice(x, 1, 4, 5)", "does not fit axis 1"),
            ("out = slice(x, 2, 0, 1)", "axis is 2, but the tensor has 2 axes"),
            ("out = slice(x, 1, 0, n_embd / 3)", "a whole number is needed"),
            ("out = permute(x, [0, 0])", "each of the 2 axes once"),
            ("out = view(x, [2, 8], [17, 1], 0)", "outside its tensor"),
            ("out = reshape(x, [1, 1, 1, 1, 3, 8])", "the limit is 1 to 5 axes"),
            ("out = cpy(x, neg(x))", "the destination must be an input"),
            ("out = rms_norm(x)", "needs the argument eps"),
            ("out = neg(x, x)", "too many arguments"),
            ("out = scale(x, 2, bais = 1)", "did you mean 'bias'?"),
            ("out = mul(x, 2)", "use scale"),
            ("out = x + weight", "for tensors call add"),
            ("out = neg(x", "a bracket is not closed"),
            ("out, more = neg(x)", "gives 1 result, and the line sets 2"),
            ('out = cast(x, "fp16")', "did you mean 'f16'?"),
            ("out = " + "neg(" * 5000 + "x" + ")" * 5000, "past the limit of 200 brackets"),
        ]:
            with self.subTest(line[:60]):
                complaint = self.complaint(file_with("# a comment\n" + line))
                self.assertIn("mine.toml: line 5: ", complaint)
                self.assertIn(words, complaint)

    def test_so_do_those_outside_the_chain(self):
        whole = file_with(NORM)
        for old, new, words in [
            ('["out"]', '["uot"]', "line 2: unknown name 'uot'"),
            ("[params]", "[parms]", "line 7: unknown key 'parms'; did you mean 'params'?"),
            ("range = [0.5", "rnage = [0.5", "line 14: unknown key 'rnage'; did you mean 'range'?"),
            (", range = [0, 15]", "", "line 15: rows: an i32 input needs a range"),
            ('["n_embd"]', '["n_emdb"]', "line 14: 'n_emdb' is no parameter"),
            ("n_embd = 8", "n_embd = ", "line 9: this is not valid TOML"),
            ("n_embd = 8", "n_embd = 0", "line 13: the shape is [3, 0]"),
            ('"mine"', '"../mine"', "line 1: op: its name may have"),
            ('"mine"', '"ssm_scan"', "one of the hand-written ops"),
            ("[params]", "[cases.big]\nn_token = 9\n[params]", "line 8: unknown key 'n_token'"),
        ]:
            with self.subTest(new):
                self.assertIn(words, self.complaint(whole.replace(old, new, 1)))

    def test_too_many_nodes_are_refused_and_thousands_are_checked(self):
        self.assertIn("limit of 10000 nodes", self.complaint(file_with("x = neg(x)\n" * 10001 + "out = neg(x)")))
        rows = self.rows(file_with("x = add(neg(x), weight)\n" * 1500 + "out = neg(x)"))
        self.assertEqual([(row["status"], row["launches"]) for row in rows], [("pass", 1), ("pass", 3001)])


class Files(ChainCommand):
    def test_one_saved_on_windows_reads_alike_and_keeps_its_line_numbers(self):
        plain = self.rows(file_with(NORM))
        for encoding in ("utf-8-sig", "utf-16", "cp1252"):
            save = lambda chain, encoding=encoding: file_with("# é\n" + chain).replace("\n", "\r\n").encode(encoding)  # noqa: E731
            self.assertEqual(self.rows(save(NORM)), plain)
            self.assertIn("line 5: unknown call", self.complaint(save("out = nope(x)")))

    def test_a_folder_selects_only_its_chains_and_may_replace_a_bundled_one(self):
        self.save(file_with(NORM).replace('"mine"', '"add_rms_norm"'), "other.toml")
        self.save(file_with(NORM) + "[cases.long]\nn_tokens = 9\n")
        self.save(b"\0\5\x16\7", "._mine.toml")
        sizes = "eps=1e-05,n_embd=8,n_tokens="
        default = {f"add_rms_norm/default/{sizes}3", f"mine/default/{sizes}3"}
        self.assertEqual(self.cases("--chain", "."), default)
        self.assertEqual(self.cases("--chain", ".", "--suite", "models"), default | {f"mine/long/{sizes}9"})

    def test_the_edge_suite_is_derived(self):
        rows = self.rows(file_with("out = set_rows(cache, rms_norm(x, eps), rows)"), "--suite", "edge")
        self.assertEqual({row["status"] for row in rows}, {"pass"})
        self.assertLessEqual(
            {"size", "scalar", "layout", "one_misaligned", "huge"}, {row["params"]["fault"] for row in rows}
        )

    def test_a_state_that_is_updated_in_place_can_be_timed(self):
        rows = self.rows(file_with("out = cpy(add(x, weight), x)"), "--benchmark_repetitions", "2", command="run")
        self.assertEqual({row["status"] for row in rows}, {"pass"})

    def test_hand_written_ops_are_calls_with_a_launch_each(self):
        rows = self.rows((SOURCE / "tests/data/chains/whole_ops.toml").read_text(), "--set", "layout=dense,random")
        self.assertEqual({row["status"] for row in rows}, {"pass"})
        self.assertEqual((rows[0]["launches"], rows[0]["untested_share"]), (6, 0))

    def test_the_docs_name_every_kernel_and_their_chains_work(self):
        self.assertIn(self.fusebench("kernels").stdout, (SOURCE / "docs/kernels.md").read_text())
        for page in ("README.md", "docs/your-fusion.md", "docs/chain-files.md"):
            example = re.search(r"```toml\n(.*?)```", (SOURCE / page).read_text(), re.DOTALL)[1]
            self.assertEqual({row["status"] for row in self.rows(example)}, {"pass"}, page)


class TensorFiles(ChainCommand):
    def judge(self, contents, tensors, exit_code, metadata=None):
        save_tensors(self.folder / "t.safetensors", tensors, metadata or {})
        flags = ["--chain", self.save(contents), "--inputs", "t.safetensors", "--json", "rows.json"]
        return self.check(*flags, exit_code=exit_code)

    def test_parameters_follow_from_the_shapes(self):
        tables = (
            '[params]\nn_tokens = 1\nhalf = 4\ntaps = 2\n[inputs]\nx = { shape = ["n_tokens + taps - 1", "2 * half"] }'
        )
        x = np.arange(70, dtype=np.float32).reshape(7, 10)
        chain = "out = slice(slice(x, 0, 0, n_tokens), 1, half, half)"
        self.judge(file_with(chain, tables), {"x": x, "expected.out": x[:5, 5:]}, 0, {"taps": "3"})
        row = json.loads((self.folder / "rows.json").read_text())["results"][0]
        self.assertEqual(row["params"], {"half": 5, "n_tokens": 5, "taps": 3})
        self.judge(file_with(chain, tables), {"x": x, "expected.out": x[:6, :5]}, 1)

    def test_an_index_must_stay_in_its_table_and_write_no_row_twice(self):
        tensors = {"x": np.ones((2, 8), "f4"), "weight": np.ones(8, "f4"), "cache": np.ones((16, 8), "f2")}
        for rows, words in (([1, 16], "rows[1] is 16, out of range"), ([4, 4], "write that row twice")):
            done = self.judge(file_with("out = set_rows(cache, x, rows)"), tensors | {"rows": np.array(rows, "i4")}, 2)
            self.assertIn(words, done.stderr)

    def test_any_choice_that_the_bounds_allow_passes_and_what_follows_is_judged_for_it(self):
        chain = "ids = top_k(sigmoid(x), 2)\nout = get_rows(table, ids)"
        tables = "[inputs]\nx = { shape = [1, 4] }\ntable = { shape = [4, 1] }"
        contents = file_with(chain, tables).replace('["out"]', '["ids", "out"]')
        table = np.array([[10], [20], [30], [40]], "f4")
        inputs = {"x": np.array([[1, 5, 1.0000001, 0]], "f4"), "table": table}
        for ids, rows, exit_code in [
            ([1, 2], [1, 2], 0),
            ([1, 0], [1, 0], 0),
            ([0, 1], [0, 1], 0),
            ([1, 0], [1, 2], 1),
            ([1, 3], [1, 3], 1),
            ([0, 2], [0, 2], 1),
            ([1, 1], [1, 1], 1),
        ]:
            with self.subTest(ids=ids, rows=rows):
                answers = {"expected.ids": np.array([ids], "i4"), "expected.out": table[rows][None]}
                self.judge(contents, inputs | answers, exit_code)

    def test_an_answer_that_is_slightly_off_fails(self):
        x = np.random.default_rng(0).standard_normal((3, 256)).astype("f4")
        tables = "[inputs]\nx = { shape = [3, 256] }"
        exact = x.astype("f8")
        for chain, answer in [
            ("rms_norm(x, 1e-5)", exact / np.sqrt((exact**2).mean(-1, keepdims=True) + 1e-5)),
            ("soft_max(x)", np.exp(exact) / np.exp(exact).sum(-1, keepdims=True)),
            ("mul(silu(x), tanh(x))", exact / (1 + np.exp(-exact)) * np.tanh(exact)),
        ]:
            for factor, exit_code in ((1, 0), (1 + 3e-5, 1)):
                tensors = {"x": x, "expected.out": (factor * answer).astype("f4")}
                self.judge(file_with("out = " + chain, tables), tensors, exit_code)


if __name__ == "__main__":
    unittest.main()
