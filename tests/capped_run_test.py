"""`--cap` on a Vulkan device: the path changes, and no result passes for the whole card's."""

import json
import unittest

from commands import CommandTest, skip_all, usable_devices

SCAN = "check --backend vulkan --validate --op ssm_scan --model mamba2-2.7b --variant fused --filter n_tokens=40"
SIZES = "--set n_tokens=40 --set n_head=2"


class CappedRunTest(CommandTest):
    def scan(self, name, *flags):
        done = self.fusebench(*SCAN.split(), *SIZES.split(), "--json", name, *flags)
        (row,) = json.loads((self.folder / name).read_text())["results"]
        return row, done.stdout

    def test_a_row_names_its_path_and_its_cap(self):
        whole, _ = self.scan("whole.json")
        capped, printed = self.scan("capped.json", "--cap", "Vulkan-Minimum")
        self.assertRegex(whole["kernels"], r"^ssm_scan_prefill \(tiles of")
        self.assertNotEqual(capped["kernels"], whole["kernels"])
        self.assertIn("fused ran " + capped["kernels"], printed)
        self.assertEqual(capped["device"], whole["device"] + " (capped to vulkan-minimum)")
        self.assertIn("different devices", self.fusebench("compare", "whole.json", "capped.json", exit_code=2).stderr)


if __name__ == "__main__":
    if not usable_devices("vulkan"):
        skip_all("no Vulkan device")
    unittest.main()
