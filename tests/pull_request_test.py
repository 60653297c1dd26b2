"""Two builds side by side, fusions, near misses and `import`, against the llama.cpp that FUSEBENCH_GGML names."""

import json
import os
import re
import shutil
import subprocess
import tomllib
import unittest
from pathlib import Path

from commands import BINARY, SOURCE, CommandTest, skip_all, usable_devices
from gguf_headers import write_llama, write_mamba2

BUILD = Path(os.environ.pop("FUSEBENCH_GGML", ""))
if not (BUILD / "lib/libllama.so").exists():
    skip_all("set FUSEBENCH_GGML to an install prefix of llama.cpp")
if "0: llvmpipe" in usable_devices("vulkan"):
    os.environ.setdefault("GGML_VK_VISIBLE_DEVICES", "0")
NORM = ["--op", "rms_norm_mul", "--suite", "smoke"]


class GgmlTest(CommandTest):
    def rows(self, *arguments, exit_code=0):
        self.done = self.fusebench(*arguments, "--json", "rows.json", exit_code=exit_code)
        rows = json.loads((self.folder / "rows.json").read_text(encoding="utf-8"))["results"]
        return [row for row in rows if row["status"] != "unsupported"]


class Builds(GgmlTest):
    def altered_build(self, source):
        """The same build, but for a libggml.so that defines these functions ahead of it."""
        prefix = self.folder / "other build"
        (prefix / "lib").mkdir(parents=True)
        (prefix / "include").symlink_to(BUILD / "include")
        (self.folder / "change.c").write_text('#define _GNU_SOURCE\n#include <dlfcn.h>\n#include "ggml.h"\n' + source)
        link = [
            f"-I{BUILD}/include",
            "-Wl,--no-as-needed",
            f"-L{BUILD}/lib",
            "-lggml",
            "-lggml-base",
            f"-Wl,-rpath,{BUILD}/lib",
        ]
        subprocess.run(
            ["cc", "-shared", "-fPIC", "change.c", "-o", prefix / "lib/libggml.so", *link], cwd=self.folder, check=True
        )
        return prefix

    def with_norm(self, statement):
        return self.altered_build(f"""
            struct ggml_tensor* ggml_rms_norm(struct ggml_context* context, struct ggml_tensor* a, float eps) {{
              struct ggml_tensor* norm = ((__typeof__(ggml_rms_norm)*)dlsym(RTLD_NEXT, "ggml_rms_norm"))(context, a, eps);
              {statement};
              return norm;
            }}""")

    def against(self, base, change, *arguments, exit_code=0):
        flags = ["--ggml", base, "--ggml", change, "--device", "CPU", *NORM, "--markdown", "table.md"]
        return self.rows(*arguments, *flags, exit_code=exit_code), (self.folder / "table.md").read_text()

    def test_a_build_against_itself_is_timed_and_passes(self):
        rows, table = self.against(BUILD, BUILD, "run", "--mode", "graph", "--benchmark_repetitions", "3")
        self.assertEqual([row["device"].endswith("(base)") for row in rows if row["median_us"]], [False, True])
        self.assertRegex(table, r"\| rms_norm_mul \|.*µs \|.*µs \|")

    def test_a_fusion_that_stops_firing_fails_the_gate(self):
        change = self.with_norm("ggml_set_output(norm)")
        self.assertIn("1 → 2", self.against(BUILD, change, "check", exit_code=1)[1])
        self.assertIn("2 → 1", self.against(change, BUILD, "check")[1])

    def test_a_wrong_pull_request_fails_and_a_wrong_base_does_not(self):
        change = self.with_norm("*(float*)norm->op_params = 0.1f")
        self.assertIn("1 failure", self.against(BUILD, change, "check", exit_code=1)[1])
        self.assertEqual([row["status"] for row in self.against(change, BUILD, "check")[0]], ["pass", "fail"])

    def test_a_build_folder_finds_its_headers_in_its_sources(self):
        build = self.folder / "fork/build"
        build.mkdir(parents=True)
        (build / "bin").symlink_to(BUILD / "lib")
        (build / "CMakeCache.txt").write_text(f"CMAKE_HOME_DIRECTORY:INTERNAL={build.parent}\n")
        self.assertIn("has no ggml.h", self.fusebench("devices", "--ggml", build, exit_code=2).stderr)
        headers = build.parent / "ggml/include"
        headers.mkdir(parents=True)
        for header in (BUILD / "include").glob("gg*.h"):
            shutil.copy(header, headers)
        self.assertRegex(self.fusebench("devices", "--ggml", build).stdout, r"ggml +\d: CPU")
        self.assertIn("has no libggml.so", self.fusebench("check", "--ggml", headers, exit_code=2).stderr)

    def test_the_workflow_step_writes_the_summary(self):
        page = (SOURCE / "docs/gate-a-fork.md").read_text(encoding="utf-8")
        step = re.search(r"run: \|\n((?: {8,}.*\n)+)", page)[1]
        for side in ("base", "change"):
            (self.folder / side).mkdir()
            (self.folder / side / "build").symlink_to(BUILD)
        settings = {"PATH": f"{Path(BINARY).parent}:{os.environ['PATH']}", "GITHUB_STEP_SUMMARY": "summary.md"}
        settings |= {"OPS": "rms_norm_mul", "GGML_VK_VISIBLE_DEVICES": ""}
        subprocess.run(
            ["bash", "-ec", step], cwd=self.folder, env=os.environ | settings, capture_output=True, check=True
        )
        self.assertEqual((self.folder / "summary.md").read_text().count("## fusebench"), 2)


class Fusions(GgmlTest):
    def test_fusion_on_beside_fusion_off(self):
        for device in ("CPU", "Vulkan0"):
            rows = self.rows("check", "--ggml", BUILD, "--compare-fusion", "--device", device, *NORM)
            found = [(row["fusion_fired"], row["nodes"], row["launches"]) for row in rows]
            self.assertEqual(found, [(True, 2, 1), (False, 2, 2)], device)
            self.assertEqual(rows[0]["kernels"], "RMS_NORM_MUL")

    def test_a_cache_has_the_indices_that_its_fusion_asks_for(self):
        rows = self.rows("check", "--ggml", BUILD, "--device", "Vulkan0", "--op", "rope_set_rows", "--suite", "smoke")
        self.assertEqual([row["kernels"] for row in rows], ["ROPE_VIEW_SET_ROWS"])

    def test_max_launches_is_a_gate(self):
        flags = [
            "check",
            "--ggml",
            BUILD,
            "--device",
            "CPU",
            "--op",
            "add_rms_norm",
            "--suite",
            "smoke",
            "--max-launches",
        ]
        self.fusebench(*flags, "2")
        self.assertIn("takes 2: ADD; RMS_NORM_MUL", self.fusebench(*flags, "1", exit_code=1).stderr)

    def test_calls_that_wait_for_each_other_all_fuse(self):
        use = 'ops = ["rms_norm_mul"]\ncalls = 48\nsizes = [{ n_embd = 64 }]'
        (self.folder / "model.toml").write_text(f'model = "norms"\n[[use]]\n{use}\n')
        command = [
            BINARY,
            "run",
            "--ggml",
            BUILD,
            "--device",
            "Vulkan0",
            "--chain",
            "model.toml",
            "--op",
            "rms_norm_mul",
        ]
        command += ["--mode", "graph", "--benchmark_repetitions", "2"]
        environment = os.environ | {"GGML_VK_PERF_LOGGER": "1"}
        log = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True, check=True
        ).stderr
        self.assertRegex(log, r"(?m)^RMS_NORM_MUL .*: 48 x")
        self.assertNotRegex(log, r"(?m)^(RMS_NORM\(|MUL:)")

    def test_near_misses_stay_right_and_say_whether_they_fused(self):
        for device in ("CPU", "Vulkan0"):
            rows = self.rows(
                "check", "--ggml", BUILD, "--device", device, "--op", "rms_norm_mul", "--suite", "near_miss"
            )
            fired = {(row["model"].split(":")[1], row["variant"]): row["fusion_fired"] for row in rows}
            for variant in ("unfused", "unfused+allocator"):
                kinds = ("none", "output", "second_user", "view")
                self.assertEqual([fired[kind, variant] for kind in kinds], [True, False, False, False], device)
                self.assertLessEqual({(kind, variant) for kind in ("swapped", "one_column", "strided")}, fired.keys())

    def test_a_routers_weights_can_be_both_an_output_and_an_operand(self):
        (self.folder / "mine.toml").write_text("""
            op = "mine"
            outputs = ["ids", "weights", "doubled"]
            chain = "ids, weights = moe_route(logits, k = 3)\\ndoubled = scale(weights, 2)"
            inputs.logits.shape = [3, 16]
        """)
        rows = self.rows(
            "check", "--chain", "mine.toml", "--variant", "unfused", "--ggml", BUILD, "--device", "Vulkan0"
        )
        self.assertEqual([row["launches"] for row in rows], [2])


class Import(GgmlTest):
    def imported(self, model="model.gguf", exit_code=0):
        return self.fusebench("import", model, "--ggml", BUILD, "--out", "chains", exit_code=exit_code)

    def test_the_stretches_are_counted_checked_and_ranked(self):
        write_llama(self.folder / "model.gguf", layers=5)
        self.imported()
        uses = tomllib.loads((self.folder / "chains/model.toml").read_text())["use"]
        for call, count in {"swiglu": 5, "rope": 10, "rms_norm": 11, "set_rows": 10}.items():
            texts = [((self.folder / f"chains/{use['ops'][0]}.toml").read_text(), use["calls"]) for use in uses]
            self.assertEqual(sum(text.count(f"= {call}(") * calls for text, calls in texts), count, call)
        backends = ["--backend", "cpu,vulkan,ggml", "--ggml", BUILD, "--device", "ggml:CPU,ggml:Vulkan0"]
        rows = self.rows("check", "--chain", "chains", "--suite", "smoke", *backends)
        self.assertEqual(len({(row["op"], row["device"]) for row in rows}), 4 * len(uses))
        self.rows("run", "--chain", "chains", "--suite", "smoke", "--backend", "cpu", "--benchmark_repetitions", "2")
        self.assertIn("Each op's calls in a token of model", self.done.stdout)

    def test_a_router_keeps_upstreams_fusion(self):
        write_llama(self.folder / "model.gguf", experts=8)
        self.imported()
        flags = ["--chain", "chains", "--filter", "moe_route", "--variant", "unfused", "--suite", "smoke"]
        rows = self.rows("check", *flags, "--ggml", BUILD, "--device", "Vulkan0")
        self.assertEqual({(row["nodes"], row["launches"]) for row in rows}, {(6, 1)})

    def test_the_experts_are_weighted_in_the_stretch_that_sums_them(self):
        write_llama(self.folder / "model.gguf", experts=8)
        self.assertNotIn("MUL:", self.imported().stdout)
        texts = [path.read_text() for path in (self.folder / "chains").glob("*_mul_add_*.toml")]
        self.assertRegex("".join(texts), r"= mul\(ffn_moe_down, .*ffn_moe_weights")
        self.rows("check", "--chain", "chains", "--filter", "_mul_add_", "--suite", "smoke", "--backend", "cpu")

    def test_a_recurrent_layer_passes_at_decode_and_prefill(self):
        write_mamba2(self.folder / "model.gguf")
        self.assertRegex(self.imported().stdout, r"ssm_conv_silu_ssm_scan +16 +2 +2")
        self.assertIn("cache_s_next", next((self.folder / "chains").glob("*ssm_scan.toml")).read_text())
        flags = ["--chain", "chains", "--filter", "ssm_scan", "--backend", "cpu,vulkan", "--ggml", BUILD]
        rows = self.rows("check", *flags, "--device", "ggml:CPU,ggml:Vulkan0")
        self.assertEqual(len({(row["params"]["n_tokens"], row["device"]) for row in rows}), 8)
        self.assertIn("SSM_CONV_BIAS_SILU", self.done.stdout)

    def test_a_model_larger_than_memory_lists_what_it_leaves_out(self):
        write_llama(self.folder / "model.gguf", layers=8, width=4096, hidden=2**19, vocabulary=2**14)
        self.assertGreater((self.folder / "model.gguf").stat().st_size, 190 * 2**30)
        self.assertIn("GET_ROWS: its table is an embedding", self.imported().stdout)

    def test_a_bad_file_is_exit_2_and_an_edited_one_is_kept(self):
        model = self.folder / "model.gguf"
        write_llama(model)
        self.imported()
        edited = next((self.folder / "chains").glob("s01*"))
        edited.write_text("# mine\n")
        self.assertIn("is in the way", self.imported(exit_code=2).stderr)
        self.assertEqual(edited.read_text(), "# mine\n")
        self.assertIn("is no GGUF file", self.imported(edited, exit_code=2).stderr)
        os.truncate(model, 100_000)
        self.assertIn("not within the file bounds", self.imported(exit_code=2).stderr)
        write_llama(model)
        model.write_bytes(model.read_bytes().replace(b"llama", b"novel"))
        self.assertIn("unknown model architecture: 'novel'", self.imported(exit_code=2).stderr)


if __name__ == "__main__":
    unittest.main()
