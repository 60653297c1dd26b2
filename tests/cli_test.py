"""The command line as a script sees it: exit codes, messages and files."""

import os
import unittest

from commands import CommandTest


class CliTest(CommandTest):
    def test_bad_usage_names_the_cause_and_the_fix(self):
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
            ("--filter *gate*", "no glob"),
            ("--filter (.*)*z$", "takes too long"),
            ("--threads 4", "unknown flag '--threads'. The choices"),
            ("--precision bf61", "did you mean 'bf16'"),
            ("--filter nothing-is-named-so", "selection is empty"),
            ("--shard 0/2", "from 1 to"),
            ("--shard 3/2", "I/N"),
            ("--cap rtx309", "did you mean 'rtx3090'"),
            ("--cap rtx3090", "neither is in this run"),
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

    def test_set_passes_over_the_cases_that_the_filter_leaves_out(self):
        flags = ["--suite", "edge", "--op", "ssm_scan", "--set", "n_head=3"]
        self.check(*flags, exit_code=2)
        self.assertEqual(len(self.cases(*flags, "--filter", "^(?=.*initial_state)(?!.*n_tokens=70)")), 1)

    def test_shards_split_the_cases_and_may_be_empty(self):
        shards = [self.cases("--shard", f"{index}/3") for index in (1, 2, 3)]
        self.assertEqual(set.union(*shards), self.cases())
        self.assertEqual(sum(map(len, shards)), len(self.cases()))
        self.assertEqual(self.cases("--shard", "99/99"), set())

    def test_a_model_ends_with_its_token(self):
        flags = "--model deepseek-v4-pro --op hc_post_gate --set n_tokens=1 --mode graph --benchmark_repetitions 1"
        view = self.saved("run", *flags.split(), "--set", "n_embd=64", "--tokens-per-second", "0.01")["model_view"]
        self.assertEqual(
            [(row["level"], row["launches"]) for row in view], [("unfused", 882), ("upstream", 304), ("deeper", 152)]
        )
        self.assertAlmostEqual(1e6 / view[2]["projected_tokens_per_s"], 1e8 - view[2]["saved_us"], places=3)

    def test_the_sweep_reaches_every_op_and_every_extreme(self):
        def listed(suite):
            lines = self.fusebench("list", "--backend", "cpu", "--suite", suite, "--variant", "fused").stdout
            return [line for line in lines.splitlines() if "/" in line and not line.startswith((" ", "cpu"))]

        sweep = listed("sweep")
        self.assertEqual(*({case.split("/")[0] for case in cases} for cases in (sweep, listed("smoke"))))
        for size in ("n_tokens=1,", "n_tokens=8192", "n_seqs=64", "n_kv=4096", "n_kv=262144"):
            self.assertIn(size, " ".join(sweep))
        self.assertLess({case for case in sweep if "/default/" not in case}, set(listed("full")))

    def test_only_a_gpu_can_say_that_fused_is_fastest(self):
        flags = "run --backend cpu --op swiglu --benchmark_repetitions 1 --require-fastest"
        self.assertIn("no verdict", self.fusebench(*flags.split(), exit_code=2).stderr)

    def test_times_from_a_cpu_say_so(self):
        done = self.fusebench("run", "--backend", "cpu", "--op", "top_k_mask", "--benchmark_repetitions", "1")
        self.assertIn("not a GPU's", done.stdout)


if __name__ == "__main__":
    unittest.main()
