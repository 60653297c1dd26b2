"""`--backend ggml`, against the ggml that FUSEBENCH_GGML names."""

import json
import os
import subprocess
import unittest

from commands import BINARY, CommandTest, skip_all, usable_devices

# ggml passes over software Vulkan drivers unless they are named.
if "0: llvmpipe" in usable_devices("vulkan"):
    os.environ.setdefault("GGML_VK_VISIBLE_DEVICES", "0")
DEVICES = usable_devices("ggml")
if not DEVICES:
    skip_all("no ggml; set FUSEBENCH_GGML=DIR")

needs_vulkan = unittest.skipUnless("Vulkan0" in DEVICES, "this ggml has no Vulkan device")


class Ggml(CommandTest):
    def rows(self, command, device, *arguments, exit_code=0):
        flags = [command, "--backend", "ggml", "--device", device, "--json", "rows.json", *arguments]
        done = subprocess.run([BINARY, *flags], cwd=self.folder, capture_output=True, text=True, check=False)
        if exit_code == 1 and done.returncode == 0:
            self.skipTest("this ggml no longer has the fault that the test relies on")
        self.assertEqual(done.returncode, exit_code, done.stdout + done.stderr)
        return json.loads((self.folder / "rows.json").read_text(encoding="utf-8"))["results"]

    def passing(self, rows):
        return {(row["op"], row["variant"]) for row in rows if row["status"] == "pass"}

    def test_the_cpu_runs_each_kind_of_chain_in_any_layout(self):
        rows = self.rows("check", "cpu", "--suite", "smoke", "--set", "layout=dense,padded,misaligned,random")
        wanted = {("hc_post_gate", "primitives"), ("ssm_scan", "fused"), ("ssm_scan_gate", "unfused")}
        self.assertLessEqual(wanted, self.passing(rows))
        for row in rows:
            if row["status"] == "pass":
                expected = "reduced" if row["op"] == "geglu" else "f32"  # its GELU is a table of f16
                self.assertEqual((row["precision"], row["precision_met"]), (expected, expected), row["case"])
                self.assertIn(row["launches"], [None] if row["role"] == "fallback" else range(1, row["nodes"] + 1))
            else:
                self.assertTrue(row["reason"], row["case"])

    def test_both_mask_chains_run_and_ties_may_fall_either_way(self):
        rows = self.rows("check", "cpu", "--suite", "smoke", "--op", "top_k_mask", "--set", "mask_type=f32")
        self.assertEqual(sum(row["status"] == "pass" and row["variant"] == "unfused" for row in rows), 2)
        rows = self.rows(
            "check", "cpu", "--suite", "edge", "--op", "top_k_select_mask", "--filter", "ties", "--set", "mask_type=f32"
        )
        self.assertIn(("top_k_select_mask", "primitives"), self.passing(rows))

    def test_times_are_labelled(self):
        rows = self.rows("run", "cpu", "--suite", "smoke", "--op", "ssm_scan", "--variant", "fused")
        self.assertEqual({row["mode"] for row in rows}, {"graph", "eager"})
        for row in rows:
            self.assertGreater(row["median_us"], 0)
            self.assertIn("host clock, one ggml graph", row["timing_method"])

    def test_upstreams_softplus_is_named_and_so_is_the_case_that_it_leaves_untested(self):
        flags = "--suite edge --op ssm_scan --variant fused --filter softplus_collapse"
        row = self.rows("check", "cpu", *flags.split())[0]
        if row["known_loss"] is None:
            self.skipTest("this ggml's softplus keeps small steps")
        self.assertEqual((row["status"], row["known_loss"], row["untested_share"]), ("pass", "softplus", 1))

    def test_the_driver_names_the_build_and_its_switches(self):
        os.environ["GGML_CPU_DISABLE_FUSION"] = "1"
        self.addCleanup(os.environ.pop, "GGML_CPU_DISABLE_FUSION")
        self.assertRegex(usable_devices("ggml"), r"ggml \S+ \(.*\), GGML_CPU_DISABLE_FUSION=1")

    @needs_vulkan
    def test_vulkan_runs_chains_and_scans(self):
        rows = self.rows(
            "run",
            "vulkan0",
            "--suite",
            "smoke",
            "--op",
            "hc_post_gate,ssm_scan,top_k_mask",
            "--set",
            "d_state=128",
            "--set",
            "mask_type=f32",
            "--benchmark_repetitions",
            "3",
        )
        wanted = {("hc_post_gate", "primitives"), ("ssm_scan", "fused"), ("top_k_mask", "unfused")}
        self.assertLessEqual(wanted, self.passing(rows))

    def test_a_generated_kernel_is_not_asked_of_ggml(self):
        self.rows("check", "cpu", "--suite", "smoke", "--op", "rms_norm_mul", "--require-supported")

    def test_a_token_keeps_upstreams_single_ops_beside_the_nodes_of_others(self):
        flags = "--model deepseek-v4-flash --filter n_tokens=1(,|$) --mode graph --benchmark_repetitions 3"
        if ("hc_comb", "fused") not in self.passing(self.rows("run", "cpu", *flags.split())):
            self.skipTest("this ggml has no op for hc_comb")
        token = json.loads((self.folder / "rows.json").read_text(encoding="utf-8"))["model_view"][-1]
        comb = next(share for share in token["ops"] if share["op"] == "hc_comb")
        self.assertEqual((token["ops_against"], comb["upstream_launches"]), ("upstream", comb["calls"]))

    @needs_vulkan
    def test_a_refused_scan_shows_and_fails_require_supported(self):
        flags = ["list", "--backend", "ggml", "--model", "zamba2-7b", "--op", "ssm_scan", "--set", "d_state=24"]
        self.fusebench(*flags, "--device", "cpu", "--require-supported")
        self.assertIn("refuses SSM_SCAN with d_state 24", self.fusebench(*flags, "--device", "vulkan0").stdout)
        self.fusebench(*flags, "--device", "vulkan0", "--require-supported", exit_code=1)

    @needs_vulkan
    def test_an_assertion_in_a_kernel_is_a_crashed_row_and_the_run_goes_on(self):
        rows = self.rows(
            "check",
            "vulkan0",
            "--suite",
            "smoke",
            "--op",
            "ssm_scan",
            "--variant",
            "fused",
            "--set",
            "d_state=128",
            "--set",
            "layout=misaligned,dense",
            exit_code=1,
        )
        self.assertEqual([row["status"] for row in rows], ["crashed", "pass"] * 2)
        self.assertRegex(rows[0]["reason"], "ggml aborted: .*GGML_ASSERT")


if __name__ == "__main__":
    unittest.main()
