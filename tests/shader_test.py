"""`--shader`, as docs/your-shader.md uses it."""

import json
import runpy
import shlex
import shutil
import subprocess
import sys
import unittest

from commands import BINARY, SOURCE, CommandTest, skip_all, usable_devices

if not usable_devices("vulkan") or not shutil.which("glslc"):
    skip_all("needs a Vulkan device and glslc")

BUNDLED = SOURCE / "vulkan/shaders"
EXAMPLE = (SOURCE / "examples/shader/mine.comp").read_text(encoding="utf-8")


class Shader(CommandTest):
    def save(self, text, name="mine.comp"):
        (self.folder / name).write_text(text, encoding="utf-8")
        return name

    def changed(self, old, new):
        self.assertIn(old, EXAMPLE)
        return self.save(EXAMPLE.replace(old, new))

    def rows(self, command, shader, *arguments, exit_code=0):
        flags = ["--backend", "vulkan", "--suite", "smoke", "--json", "rows.json", "--shader", shader]
        self.fusebench(command, *flags, *arguments, exit_code=exit_code)
        return json.loads((self.folder / "rows.json").read_text(encoding="utf-8"))["results"]

    def complaint(self, shader):
        return self.fusebench("list", "--shader", shader, exit_code=2).stderr

    def test_a_right_shader_is_timed_beside_ours(self):
        rows = self.rows(
            "run",
            "hc_post_gate=" + self.save(EXAMPLE),
            "--op",
            "hc_post_gate",
            "--variant",
            "mine,fused",
            "--mode",
            "graph",
            "--cache",
            "warm",
            "--set",
            "layout=model,random",
        )
        self.assertEqual([row["variant"] for row in rows], ["fused", "mine"] * 4)
        self.assertTrue(all(row["median_us"] > 0 and row["launches"] == 1 for row in rows))

    def test_a_wrong_shader_fails_alone_gets_no_time_and_can_be_replayed(self):
        shader = "hc_post_gate=" + self.changed("scale_out * sigmoid(scale_in", "scale_in * sigmoid(scale_out")
        rows = self.rows("run", shader, "--op", "hc_post_gate", "--variant", "mine,fused", exit_code=1)
        for row in rows:
            self.assertEqual(row["status"], "fail" if row["variant"] == "mine" else "pass")
            self.assertEqual(row["median_us"] is None, row["variant"] == "mine")
        replay = next(row["replay"] for row in rows if row["variant"] == "mine")
        self.assertEqual(
            subprocess.run(replay, shell=True, cwd=self.folder, capture_output=True, check=False).returncode, 1
        )

    def test_a_copy_of_a_bundled_shader_drops_in_as_glsl_or_spirv(self):
        source = self.save((BUNDLED / "rms_norm.comp").read_text(encoding="utf-8"))
        subprocess.run(
            ["glslc", "--target-env=vulkan1.2", "-I", BUNDLED, source, "-o", "mine.spv"], cwd=self.folder, check=True
        )
        for name in (source, "mine.spv"):
            rows = self.rows("check", f"rms_norm={name}", "--variant", "mine")
            self.assertEqual({(row["op"], row["status"]) for row in rows}, {("hc_post_gate_norm", "pass")})

    def test_one_of_several_shaders_is_replaced_only_where_it_runs(self):
        source = self.save((BUNDLED / "ssm_scan_decode.comp").read_text(encoding="utf-8"))
        self.assertIn("ssm_scan_decode, ssm_scan_prefill", self.complaint(f"ssm_scan={source}"))
        rows = self.rows("check", f"ssm_scan_decode={source}", "--variant", "mine")
        self.assertEqual(
            {row["params"]["n_tokens"] == 1: row["status"] for row in rows}, {True: "pass", False: "unsupported"}
        )

    def test_a_compile_error_has_its_file_and_line(self):
        line = EXAMPLE[: EXAMPLE.index("value * weight")].count("\n") + 1
        complaint = self.complaint("hc_post_gate=" + self.changed("value * weight", "value * wieght"))
        self.assertIn(f"\nmine.comp:{line}: error: 'wieght'", complaint)

    def test_other_mistakes_are_named(self):
        self.assertIn("KERNEL=FILE", self.complaint("mine.comp"))
        self.assertIn("hc_post_gate", self.complaint("hc_post_gat=" + self.save(EXAMPLE)))
        self.assertIn("No such file", self.complaint("hc_post_gate=absent.comp"))
        self.assertIn("not a whole SPIR-V", self.complaint("hc_post_gate=" + self.save("text", "mine.spv")))
        self.assertIn("already has a variant", self.complaint("hc_post_gate=" + self.save(EXAMPLE, "fused.comp")))
        self.assertIn(
            "'n_tokenz'", self.complaint("hc_post_gate=" + self.changed("groups n_tokens", "groups n_tokenz"))
        )
        self.assertIn("line 6", self.complaint("hc_post_gate=" + self.changed("threads 128", "threads 64 + 64")))

    def test_a_constant_of_the_wrong_name_or_type_is_bad_usage(self):
        for text, words in [
            (EXAMPLE.replace("float scale_in, scale_out;", "float scale_in; uint scale_out;"), "declare it `float`"),
            (EXAMPLE.replace("scale_out", "scale_uot"), "did you mean 'scale_out'"),
            (EXAMPLE.replace("gate_stride0", "gate_strid0"), "did you mean 'gate_stride0'"),
            (EXAMPLE.replace("has_comb", "has_cmob"), "did you mean 'comb'"),
            (EXAMPLE + "#pragma fusebench precision bf61\n", "did you mean 'bf16'"),
        ]:
            with self.subTest(words):
                self.assertIn(words, self.complaint("hc_post_gate=" + self.save(text)))

    def test_a_class_is_declared_by_pragma_or_flag_and_then_measured(self):
        halved = EXAMPLE.replace("value * weight +", "value * unpackHalf2x16(packHalf2x16(vec2(weight))).x +")
        only = ["--variant", "mine"]
        row = self.rows("check", "hc_post_gate=" + self.save(halved), *only, exit_code=1)[0]
        self.assertIn("within the bound of `reduced`", row["reason"])
        row = self.rows("check", "hc_post_gate=mine.comp", *only, "--precision", "bf16")[0]
        self.assertEqual((row["precision"], row["precision_met"]), ("bf16", "reduced"))
        for text, met in ((halved, "reduced"), (EXAMPLE, "f32")):
            row = self.rows("check", "hc_post_gate=" + self.save(text + "#pragma fusebench precision f16\n"), *only)[0]
            self.assertEqual((row["precision"], row["precision_met"]), ("reduced", met))

    def test_the_smallest_failing_case_replays(self):
        shader = "hc_post_gate=" + self.changed("if (token >= n_tokens)", "if (token >= n_tokens || column == 40)")
        row = self.rows("check", shader, "--variant", "mine", "--filter", "qwen", exit_code=1)[0]
        self.assertIn("hc=1,layout=model,n_embd=41,n_tokens=1", row["smallest_case"])
        said = self.fusebench(*shlex.split(row["smallest_replay"])[1:], exit_code=1).stdout
        self.assertIn("only in column 40 (the last)", said)

    def test_the_mutation_script_kills_mutants_and_reports_survivors(self):
        def mutate(text, *arguments):
            flags = ["--fusebench", BINARY, "--shader", "hc_post_gate=" + self.save(text), "--sample", "3", *arguments]
            command = [sys.executable, "-B", SOURCE / "scripts/mutate.py", *flags]
            return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)

        if "llvmpipe" not in usable_devices("vulkan"):
            self.skipTest("needs lavapipe")
        self.assertEqual(mutate(EXAMPLE, "--filter", "fault=strided").stdout, "mine.comp: 3 killed\n")
        blind = mutate(EXAMPLE, "--filter", "fault=row_width.*n_embd=1,", "--sample", "8")
        self.assertEqual(blind.returncode, 1)
        self.assertIn("SURVIVED mine.comp:", blind.stdout)

    def test_every_explained_mutant_is_one_of_todays_shaders(self):
        self.assertEqual(runpy.run_path(SOURCE / "scripts/mutate.py")["stale_explanations"](), set())

    def test_a_run_without_vulkan_does_not_pass_in_silence(self):
        done = self.fusebench(
            "check",
            "--backend",
            "cpu",
            "--op",
            "hc_post_gate",
            "--shader",
            "hc_post_gate=" + self.save(EXAMPLE),
            exit_code=3,
        )
        self.assertIn("needs --backend vulkan", done.stderr)


if __name__ == "__main__":
    unittest.main()
