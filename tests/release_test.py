"""What the first release wrote or shipped still works."""

import json
import shutil
import unittest

from commands import SOURCE, CommandTest, usable_devices

RELEASE = SOURCE / "tests/data/v1"


class FirstRelease(CommandTest):
    def test_result_files_open_whole(self):
        for name in ("check.json", "h100.json"):
            self.fusebench("report", RELEASE / name, "--json", "again.json", "--html", "page.html")
            stored, again = (json.loads(path.read_bytes()) for path in (RELEASE / name, self.folder / "again.json"))
            self.assertEqual(again["context"], stored["context"])
            for key in ("results", "model_view"):
                for before, after in zip(stored[key], again[key], strict=True):
                    self.assertEqual({field: after[field] for field in before}, before)

    def test_a_stored_check_still_gates(self):
        flags = ["--backend", "cpu", "--suite", "smoke", "--json", "new.json"]
        self.fusebench("check", *flags, "--op", "ssm_scan,hc_post_gate")
        self.fusebench("compare", RELEASE / "check.json", "new.json", "--allow-different-devices")
        self.fusebench("check", *flags, "--op", "ssm_scan")
        self.fusebench("compare", RELEASE / "check.json", "new.json", "--allow-different-devices", exit_code=1)

    def test_a_stored_run_still_gates_though_the_floors_have_changed(self):
        run = json.loads((RELEASE / "h100.json").read_bytes())
        for slowdown, exit_code in ((1, 0), (1.12, 1)):
            for row in (row for row in run["results"] if row["samples_us"]):
                row["samples_us"] = [slowdown * sample for sample in row["samples_us"]]
                row |= {"floor_us": 2 * row["floor_us"], "floor_kind": "arithmetic"}
            (self.folder / "new.json").write_text(json.dumps(run))
            self.fusebench("compare", RELEASE / "h100.json", "new.json", exit_code=exit_code)

    def test_every_case_keeps_its_name(self):
        listed = self.fusebench("list", "--backend", "cpu", "--suite", "smoke,edge,models", "--variant", "fused").stdout
        self.assertEqual(set((RELEASE / "cases.txt").read_text().split()) - set(listed.splitlines()), set())

    def test_a_dumped_case_opens_without_a_warning(self):
        self.assertEqual(
            self.fusebench("check", "--backend", "cpu", "--inputs", RELEASE / "dumped.safetensors").stderr, ""
        )

    @unittest.skipUnless(usable_devices("vulkan") and shutil.which("glslc"), "needs a Vulkan device and glslc")
    def test_the_example_shader_passes(self):
        flags = ["--backend", "vulkan", "--suite", "smoke", "--variant", "mine"]
        self.assertIn(
            "pass mine", self.fusebench("check", *flags, "--shader", f"hc_post_gate={RELEASE}/mine.comp").stdout
        )


if __name__ == "__main__":
    unittest.main()
