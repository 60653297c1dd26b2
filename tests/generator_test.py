"""Generated kernels on each backend that is present, against the reference and NumPy; and `--emit`."""

import json
import os
import shutil
import subprocess
import unittest
from unittest import mock

from commands import SOURCE, CommandTest, usable_devices
from random_chains import write_chains

HAS_VULKAN = usable_devices("vulkan") and shutil.which("glslc")
NVCC = shutil.which("nvcc")
needs_vulkan = unittest.skipUnless(HAS_VULKAN, "needs a Vulkan device and glslc")
CHAINS = SOURCE / "tests/data/chains"


class GeneratorTest(CommandTest):
    def rows(self, backend, *arguments, exit_code=0):
        self.fusebench("check", "--backend", backend, "--json", "rows.json", *arguments, exit_code=exit_code)
        return json.loads((self.folder / "rows.json").read_text())["results"]


class RandomChains(GeneratorTest):
    def try_on(self, backend, first_seed, count, layouts):
        write_chains(self.folder, first_seed, count)
        files = sorted(self.folder.glob("*.safetensors"))
        rows = self.rows(backend, "--chain", ".", "--inputs", *files, "--set", f"layout={layouts}", "--validate")
        self.assertEqual({row["status"] for row in rows}, {"pass"})
        self.assertLess(sum(row["untested_share"] for row in rows), 0.02 * len(rows))
        for row in (row for row in rows if row["variant"] == "fused" and row["launches"] > 1):
            # Only the selection from a long row is a launch of its own.
            self.assertIn("top_k", (self.folder / f"{row['op']}.toml").read_text())

    def test_on_the_cpu(self):
        self.try_on("cpu", 0, 400, "dense,misaligned,random")

    @needs_vulkan
    def test_on_vulkan(self):
        self.try_on("vulkan", 0, 32, "dense,random")

    @unittest.skipUnless(usable_devices("cuda"), "needs an NVIDIA GPU")
    def test_on_cuda(self):
        self.try_on("cuda", 0, 100, "dense,random")


@needs_vulkan
class Shaders(GeneratorTest):
    def emit(self, *selection):
        self.fusebench("list", "--backend", "cpu", "--suite", "smoke", "--emit", "out", *selection)

    def test_awkward_chains_pass_and_so_do_their_emitted_shaders(self):
        self.emit("--chain", CHAINS)
        shaders = [flag for path in self.folder.glob("out/*.comp") for flag in ("--shader", f"{path.stem}={path}")]
        rows = self.rows("vulkan", "--chain", CHAINS, "--validate", *shaders)
        self.assertEqual({row["status"] for row in rows}, {"pass"})
        one_launch = {path.stem for path in CHAINS.glob("*.toml")} - {"whole_ops", "layer_ops"}
        self.assertEqual({row["op"] for row in rows if row["role"] == "user"}, one_launch)

    def test_an_emitted_shader_takes_any_tokens_refuses_other_widths_and_fails_once_broken(self):
        flags = ["--op", "add_rms_norm", "--suite", "smoke", "--shader", "add_rms_norm=out/add_rms_norm.comp"]
        self.emit(*flags[:2])
        rows = self.rows("vulkan", *flags, "--variant", "add_rms_norm", "--set", "n_tokens=1,37", "--set", "eps=0.5")
        self.assertEqual([row["status"] for row in rows], ["pass", "pass"])
        rows = self.rows("vulkan", *flags, "--set", "n_embd=64")
        self.assertIn("requires n_embd=3584", rows[-1]["reason"])

        shader = self.folder / "out/add_rms_norm.comp"
        shader.write_text(broken := shader.read_text().replace("+ eps_", "+ 2.0 * eps_"))
        self.rows("vulkan", *flags, "--set", "eps=0.5", exit_code=1)
        self.fusebench("list", *flags[:2], "--emit", "out", exit_code=2)
        self.assertEqual(shader.read_text(), broken)

    def test_without_glslc_only_the_cache_serves_and_a_damaged_entry_does_not(self):
        def statuses(path):
            with mock.patch.dict(os.environ, PATH=path, VULKAN_SDK="", FUSEBENCH_CACHE=str(self.folder / "cache")):
                rows = self.rows("vulkan", "--op", "softcap", "--suite", "smoke")
            return [row["reason"] or row["status"] for row in rows]

        without = ["a generated shader needs glslc; install it, or set VULKAN_SDK", "pass"]
        self.assertEqual(statuses(""), without)
        self.assertEqual(statuses(os.environ["PATH"]), ["pass", "pass"])
        self.assertEqual(statuses(""), ["pass", "pass"])
        (entry,) = (self.folder / "cache").iterdir()
        entry.write_bytes(entry.read_bytes()[:-4])
        self.assertEqual(statuses(""), without)


@unittest.skipUnless(NVCC, "needs nvcc")
class Plugins(GeneratorTest):
    def test_emitted_cuda_builds_and_loads(self):
        self.fusebench("list", "--backend", "cpu", "--chain", CHAINS, "--emit", ".")
        for name in ("keywords", "sinkhorn"):
            command = [NVCC, "-shared", "-Xcompiler", "-fPIC", f"{name}.cu", "-o", f"lib{name}.so"]
            subprocess.run(command, cwd=self.folder, check=True)
            flags = ["--chain", CHAINS / f"{name}.toml", "--plugin", f"lib{name}.so"]
            if usable_devices("cuda"):
                self.assertEqual(self.rows("cuda", *flags, "--variant", "emitted")[0]["status"], "pass")
            else:
                done = self.fusebench("check", "--backend", "cpu", *flags, exit_code=3)
                self.assertIn("the variant 'emitted' needs --backend cuda", done.stderr)


if __name__ == "__main__":
    unittest.main()
