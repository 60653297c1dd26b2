#!/usr/bin/env python3
"""Alters a shader one token at a time, and reports the mutants that `check --suite smoke,edge` lets through.

With no --shader it takes the bundled shaders of every hand-written op. It exits 1 if a survivor is not explained in
tests/data/equivalent_mutants.toml. Mutants crash and loop, so by default they run on a software driver.
"""

import argparse
import hashlib
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
SHADERS = ROOT / "vulkan/shaders"
EXPLANATIONS = ROOT / "tests/data/equivalent_mutants.toml"

# Each file, and the arguments of --shader under which its code runs.
BUNDLED = {
    "hc_post_gate.comp": ["hc_post_gate"],
    "hc_post.glsl": ["hc_post_gate", "hc_post_gate_norm"],
    "hc_post_gate_norm.comp": ["hc_post_gate_norm"],
    "hc_post_gate_norm_decode.comp": ["hc_post_gate_norm_decode"],
    "hc_post_norm.glsl": ["hc_post_gate_norm"],
    "norm.glsl": ["hc_post_gate_norm"],
    "ssm_scan_simple.comp": ["ssm_scan_simple", "ssm_scan_gate:ssm_scan_simple"],
    "ssm_scan.glsl": ["ssm_scan_gate:ssm_scan_decode", "ssm_scan_gate:ssm_scan_simple", "ssm_scan_simple"],
    "ssm_scan_decode.comp": ["ssm_scan_gate:ssm_scan_decode", "ssm_scan_decode"],
    "top_k_mask_simple.comp": ["top_k_mask_simple"],
    "mask_row.glsl": ["top_k_mask", "top_k_mask_simple"],
    "top_k_mask.comp": ["top_k_mask"],
    "top_k_select_mask.comp": ["top_k_select_mask"],
    "score_row.glsl": ["top_k_select_mask"],
    "mask_tile.glsl": ["top_k_mask", "top_k_select_mask"],
    "selection.glsl": ["top_k_select_mask"],
    "ssm_scan_decays.glsl": ["ssm_scan_prefill"],
    "ssm_scan_prefill.comp": ["ssm_scan_gate:ssm_scan_prefill", "ssm_scan_prefill"],
    "layer_math.glsl": ["delta_net_block:gated_delta_net_decode", "ssm_scan_decode", "lightning_indexer_decode"],
    "row_sums.glsl": ["lightning_indexer_decode", "gated_delta_net_prefill"],
    "ssm_conv_silu.comp": ["ssm_conv_silu"],
    "hc_comb.comp": ["hc_comb"],
    "moe_route.comp": ["moe_route"],
    "lightning_indexer.glsl": ["lightning_indexer_decode", "lightning_indexer_tiled"],
    "lightning_indexer_decode.comp": ["lightning_indexer_decode"],
    "lightning_indexer_tiled.comp": ["lightning_indexer_tiled"],
    "delta_net.glsl": ["gated_delta_net_decode", "delta_net_block:gated_delta_net_decode", "gated_delta_net_prefill"],
    "gated_delta_net_decode.comp": ["gated_delta_net_decode", "delta_net_block:gated_delta_net_decode"],
    "gated_delta_net_prefill.comp": ["gated_delta_net_prefill", "delta_net_block:gated_delta_net_prefill"],
}
# These run only when named: they need a build, a glslc and a driver with cooperative matrices.
ON_MATRICES = {name: ["lightning_indexer_matrices"] for name in ("lightning_indexer_matrices.comp", "f16_split.glsl")}
FILES = BUNDLED | ON_MATRICES

TOKEN = re.compile(r"//.*|barrier\(\);|0x[0-9a-f]+|\d+\.\d*|\w+|\+\+|--|<<|>>|&&|\|\||[-+*/|&<>=!]=|\S")
SWAPS = {"+": "-", "-": "+", "*": "+", "/": "*", "%": "/", "+=": "=", "*=": "=", "|=": "=", "<<": ">>", ">>": "<<"}
SWAPS |= {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "==", "&&": "||", "||": "&&", "!": ""}
SWAPS |= {"&": "|", "|": "&", "min": "max", "max": "min", "true": "false", "false": "true", "barrier();": ";"}


class Mutant(NamedTuple):
    file: Path
    targets: list[tuple[str, Path]]  # what --shader replaces, and the shader that includes the file
    number: int  # of the line, from 1
    line: str

    def source(self) -> str:
        lines = self.file.read_text(encoding="utf-8").splitlines()
        lines[self.number - 1] = self.line
        return "\n".join(lines) + "\n"

    def code(self) -> str:
        """The mutant's name. Lines that read alike, as barriers do, are numbered so that each needs its own reason."""
        lines = [line.strip() for line in self.file.read_text(encoding="utf-8").splitlines()]
        own = lines[self.number - 1]
        code = self.line.split("//")[0].strip()
        name = f"no {own}" if code == ";" else code
        return f"{name} #{lines[: self.number].count(own)}" if lines.count(own) > 1 else name


def replacement(token: str) -> str | None:
    if token.isdigit():
        return str(int(token) + 1)
    if re.fullmatch(r"\d+\.\d*", token):
        return str(2 * float(token) or 1.0)
    if stride := re.fullmatch(r"(\w+_stride)(\d)", token):
        return stride[1] + str(abs(int(stride[2]) - 1))
    return SWAPS.get(token)


def mutants_of(file: Path, targets: list[tuple[str, Path]]) -> Iterator[Mutant]:
    """Declarations are left alone: the interface is filled in by name, and a longer array changes nothing."""
    in_interface = False
    for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1):
        is_declaration = in_interface or line.startswith(("#", "layout", "shared"))
        in_interface = (in_interface or (line.startswith("layout") and "{" in line)) and "};" not in line
        for token in [] if is_declaration else TOKEN.finditer(line):
            # An unrolled loop indexes a local array, and a round too many is undefined and compiled away.
            is_unrolled_bound = token[0] == "<" and re.search(r"unroll]] for [^;]*;[^;]*$", line[: token.start()])
            if (new := "+ 1 <" if is_unrolled_bound else replacement(token[0])) is not None:
                yield Mutant(file, targets, number, line[: token.start()] + new + line[token.end() :])


def optimised(shader: Path) -> bytes | None:
    command = ["glslc", "--target-env=vulkan1.2", "-fshader-stage=compute", "-O", "-I", SHADERS, shader, "-o", "-"]
    done = subprocess.run([str(word) for word in command], capture_output=True, check=False)
    return done.stdout if done.returncode == 0 else None


original = cache(optimised)


def passes(target: str, shader: Path, options: argparse.Namespace) -> bool:
    command = [options.fusebench, "check", "--backend", "vulkan", "--device", options.device, "--suite", "smoke,edge"]
    command += ["--shader", f"{target}={shader}", "--variant", shader.stem, "--filter", options.filter, "--fail-fast"]
    command += ["--workers", "1", "--timeout", str(options.timeout)]
    # Every mutant is compiled anew and runs briefly, and the jobs already fill the cores.
    quick = {"GALLIVM_PERF": "nopt", "MESA_SHADER_CACHE_DISABLE": "true", "LP_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=os.environ | quick)
    if done.returncode not in (0, 1):
        sys.exit(f"fusebench could not judge {target}={shader.name}:\n{done.stderr}")
    return done.returncode == 0


def fate_of(mutant: Mutant, options: argparse.Namespace) -> str:
    fate = "compiles to the same code"
    for target, shader in mutant.targets:
        with tempfile.TemporaryDirectory() as scratch:
            for source in [shader, *shader.parent.glob("*.glsl")]:
                shutil.copy(source, scratch)
            (Path(scratch) / mutant.file.name).write_text(mutant.source(), encoding="utf-8")
            copy = (Path(scratch) / shader.name).rename(Path(scratch) / "mutant.comp")
            code = optimised(copy)
            if code is None:
                return "does not compile"
            if code == original(shader):
                continue
            if not passes(target, copy, options):
                return "killed"
            fate = "SURVIVED"
    return fate


def subjects(options: argparse.Namespace) -> dict[Path, list[tuple[str, Path]]]:
    if options.shader:
        target, _, path = options.shader.partition("=")
        return {Path(path): [(target, Path(path))]}
    return {
        SHADERS / name: [(target, SHADERS / f"{target.split(':')[-1]}.comp") for target in FILES[name]]
        for name in options.files or BUNDLED
    }


def explanations() -> dict[tuple[str, str], str]:
    groups = tomllib.loads(EXPLANATIONS.read_text(encoding="utf-8"))["equivalent"]
    return {(group["file"], line): group["why"] for group in groups for line in group["mutants"]}


def stale_explanations() -> set[tuple[str, str]]:
    """Those of lines that have changed since, whose new mutants have yet to be run."""
    return explanations().keys() - {
        (name, mutant.code()) for name in FILES for mutant in mutants_of(SHADERS / name, [])
    }


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", metavar="FILE", help="only these of the bundled shaders' files")
    parser.add_argument("--shader", metavar="KERNEL=FILE", help="your own shader, as fusebench takes it")
    parser.add_argument("--fusebench", default=str(ROOT / "build/fusebench"))
    parser.add_argument("--device", default="llvmpipe")
    parser.add_argument("--filter", default="", metavar="REGEX", help="only these cases, for a quick first pass")
    parser.add_argument("--sample", type=int, metavar="N", help="only so many mutants, always the same ones")
    parser.add_argument("--timeout", type=float, default=120, metavar="SECONDS", help="after which a mutant is hung")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--resume", type=Path, metavar="FILE", help="note the dead here, and skip those noted before")
    options = parser.parse_args()
    if unknown := set(options.files) - set(FILES):
        parser.error(f"{', '.join(unknown)}: the files are {', '.join(FILES)}")
    return options


def main() -> int:
    options = parse_options()
    explained = explanations()
    noted = options.resume.read_text().splitlines() if options.resume and options.resume.exists() else []
    known: dict[str, str] = dict(line.split(" ", 1) for line in noted)

    def examine(mutant: Mutant) -> str:
        key = hashlib.sha256(mutant.source().encode()).hexdigest()[:16]
        if key in known:
            return known[key]
        if why := explained.get((mutant.file.name, mutant.code())):
            return "out of lavapipe's reach" if why.startswith("Not equivalent") else "equivalent"
        fate = fate_of(mutant, options)
        if fate == "SURVIVED":
            print(f"SURVIVED {mutant.file.name}:{mutant.number}: {mutant.code()}", flush=True)
        elif options.resume:
            with options.resume.open("a") as notes:
                notes.write(f"{key} {fate}\n")
        return fate

    files = subjects(options)
    for target, shader in dict.fromkeys(pair for targets in files.values() for pair in targets):
        if not passes(target, shader, options):
            sys.exit(f"{target}={shader.name} fails as it is, so every mutant would too")
    mutants = [mutant for file, targets in files.items() for mutant in mutants_of(file, targets)]
    if options.sample:
        mutants = random.Random(0).sample(mutants, min(options.sample, len(mutants)))
    survivors = 0
    with ThreadPoolExecutor(options.jobs) as pool:
        for file in files:
            fates = Counter(pool.map(examine, [mutant for mutant in mutants if mutant.file == file]))
            print(f"{file.name}: " + ", ".join(f"{count} {fate}" for fate, count in fates.most_common()), flush=True)
            survivors += fates["SURVIVED"]
    return int(survivors > 0)


if __name__ == "__main__":
    sys.exit(main())
