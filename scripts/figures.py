#!/usr/bin/env python3
"""Rewrites the figures in README.md and docs/ from the run in results/.

Each lies between `<!-- figure: NAME -->` and `<!-- end -->`.
"""

import argparse
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
STEM = ROOT / "results/h100"
BLOCK = re.compile(r"(<!-- figure: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
BACKENDS = {"cuda": "CUDA", "vulkan": "Vulkan"}
MODELS = ("qwen4exp", "zamba2-7b")

Row = dict[str, Any]


class Case(NamedTuple):
    op: str
    model: str
    tokens: int = 1
    seqs: int = 1
    context: int | None = None
    in_readme: bool = False

    def has(self, row: Row) -> bool:
        sizes = row["params"]
        found = (row["op"], row["model"], sizes.get("n_tokens"), sizes.get("n_seqs", 1), sizes.get("n_kv"))
        return found == self[:5]

    def cells(self) -> list[str]:
        sizes = [f"T {self.tokens}", f"S {self.seqs}" * (self.seqs > 1), f"L {self.context}" * bool(self.context)]
        return [f"`{self.op}`", ", ".join([self.model, *filter(None, sizes)])]


CASES = [
    Case("hc_post_gate", "qwen4exp", in_readme=True),
    Case("hc_post_gate", "qwen4exp", 512),
    Case("hc_post_gate", "qwen4exp", 4096),
    Case("hc_post_gate", "deepseek-v4-flash"),
    Case("hc_post_gate", "deepseek-v4-flash", 512),
    Case("ssm_scan", "zamba2-7b"),
    Case("ssm_scan", "zamba2-7b", seqs=32),
    Case("ssm_scan", "zamba2-7b", 128),
    Case("ssm_scan", "zamba2-7b", 512),
    Case("ssm_scan", "zamba2-7b", 2048),
    Case("ssm_scan", "mamba2-2.7b", in_readme=True),
    Case("ssm_scan", "mamba2-2.7b", 512, in_readme=True),
    Case("ssm_scan", "falcon-h1-7b", 512),
    Case("top_k_mask", "qwen4exp", context=131072, in_readme=True),
    Case("top_k_mask", "qwen4exp", 512, context=131072),
    Case("top_k_mask", "deepseek-v3.2", 512, context=32768),
    Case("hc_post_gate_norm", "qwen4exp"),
    Case("hc_post_gate_norm", "qwen4exp", 4096),
    Case("ssm_scan_gate", "zamba2-7b", in_readme=True),
    Case("ssm_scan_gate", "zamba2-7b", 512),
    Case("top_k_select_mask", "qwen4exp", context=131072, in_readme=True),
    Case("top_k_select_mask", "qwen4exp", 512, context=131072),
]
LAYER_CASES = [
    Case("gated_delta_net", "qwen4exp"),
    Case("gated_delta_net", "qwen4exp", seqs=32),
    Case("gated_delta_net", "qwen4exp", 512, in_readme=True),
    Case("gated_delta_net", "qwen4exp", 2048),
    Case("delta_net_block", "qwen4exp", in_readme=True),
    Case("delta_net_block", "qwen4exp", 512),
    Case("ssm_conv_silu", "zamba2-7b", in_readme=True),
    Case("ssm_conv_silu", "zamba2-7b", 512),
    Case("moe_route", "qwen4exp", in_readme=True),
    Case("moe_route", "qwen4exp", 512),
    Case("lightning_indexer", "qwen4exp", context=131072),
    Case("lightning_indexer", "qwen4exp", 512, context=131072),
    Case("lightning_indexer", "deepseek-v3.2", context=32768),
    Case("hc_comb", "deepseek-v4-flash"),
]
CHAINS = [
    Case("add_rms_norm", "zamba2-7b", in_readme=True),
    Case("add_rms_norm", "zamba2-7b", 4096),
    Case("rms_norm_gate", "qwen4exp"),
    Case("rms_norm_gate", "qwen4exp", 4096),
    Case("gate_rms_norm", "zamba2-7b"),
    Case("gate_rms_norm", "zamba2-7b", 512),
    Case("hc_pre_gated", "qwen4exp"),
    Case("hc_pre_gated", "qwen4exp", 4096),
    Case("expert_sum", "qwen4exp"),
    Case("expert_sum", "qwen4exp", 512),
    Case("rms_norm_rope", "qwen4exp"),
    Case("rms_norm_rope", "qwen4exp", 512),
    Case("rms_norm_rope_cache", "qwen4exp", in_readme=True),
    Case("rms_norm_rope_cache", "qwen4exp", 512),
]
HEADLINES = [case for case in CASES + LAYER_CASES + CHAINS if case.in_readme]


def number(value: float) -> str:
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def precision(row: Row) -> str:
    return f"`{row['precision_met']}`" + (f", but for {row['known_loss']}" if row["known_loss"] else "")


def error(row: Row) -> str:
    return f"{row['nmse'] ** 0.5:.1e}"


def table(heads: list[str], rows: Iterable[list[str]], text_columns: int = 2) -> str:
    rule = "|" + "---|" * text_columns + "--:|" * (len(heads) - text_columns)
    head, *body = ("| " + " | ".join(cells) + " |" for cells in [heads, *rows])
    return "\n".join([head, rule, *body]) + "\n"


class Run:
    """Each public method returns the figure of its name."""

    def __init__(self, stem: Path) -> None:
        self._file = json.loads(stem.with_suffix(".json").read_text(encoding="utf-8"))
        self._terminal = stem.with_suffix(".txt").read_text(encoding="utf-8")

    def _timed(self, case: Case, backend: str, cache: str = "warm", device: str = "") -> dict[str, Row]:
        """The `graph` rows that have a time, by variant."""
        return {
            row["variant"]: row
            for row in self._file["results"]
            if case.has(row)
            and (row["backend"], row["mode"], row["cache"]) == (backend, "graph", cache)
            and row["device"].startswith(device)
            and row["median_us"]
        }

    def _token(self, model: str, backend: str, mode: str) -> dict[str, Row]:
        view = self._file["model_view"]
        return {
            row["level"]: row for row in view if (row["model"], row["backend"], row["mode"]) == (model, backend, mode)
        }

    def charted(self) -> str:
        """A result file of the README's ops and models alone, so that its chart fits a screen."""
        shown = {(case.op, case.model) for case in HEADLINES}
        rows = [row for row in self._file["results"] if (row["op"], row["model"]) in shown]
        return json.dumps(self._file | {"results": rows})

    def source(self) -> str:
        context = self._file["context"]
        devices = [[device["backend"], device["name"], device["driver"]] for device in context["devices"]]
        return (
            f"    {context['command']}\n\nIt ran on {context['date'][:10]}, at commit `{context['commit']}`.\n\n"
            + table(["backend", "device", "driver"], devices, 3)
        )

    def output(self) -> str:
        first_case = self._terminal.split("\n\n")[1].splitlines()
        shown = first_case[:2] + [line for line in first_case[2:] if re.match(r"  (cuda|vulkan) +\w+ warm", line)]
        return "```\n" + "\n".join(shown) + "\n```\n"

    def headline(self) -> str:
        def cells(case: Case) -> list[str]:
            rows = [self._timed(case, backend)["fused"] for backend in BACKENDS]
            rivals = dict.fromkeys(re.sub(r".*\((\w+)\)", r"our rendering, `\1`", row["rival"]) for row in rows)
            result = [*case.cells(), "; ".join(rivals)]
            for row in rows:
                speedup = (
                    "none"
                    if row["rival_speedup"] == 1
                    else f"{row['rival_speedup']:.{1 + (row['rival_speedup'] < 1.1)}f}×"
                )
                result += [f"{number(row['rival_us'])} → {number(row['median_us'])}", speedup]
            return result

        heads = ["op", "case", "against", "CUDA, µs", "speed-up", "Vulkan, µs", "speed-up"]
        return table(heads, map(cells, HEADLINES), 3)

    def times(self) -> str:
        def cells(case: Case, backend: str) -> list[str]:
            warm, cold = self._timed(case, backend), self._timed(case, backend, "cold")["fused"]
            ggml = self._timed(case, "ggml", device=BACKENDS[backend]).values()
            figures = [
                *(warm[name]["median_us"] if name in warm else None for name in ("fused", "simple", "unfused")),
                min((row["median_us"] for row in ggml), default=None),
                warm["fused"]["floor_us"],
                cold["median_us"],
                cold["floor_us"],
            ]
            return [*case.cells(), BACKENDS[backend], *(number(figure) if figure else "" for figure in figures)]

        heads = [
            "op",
            "case",
            "on",
            "`fused`",
            "`simple`",
            "`unfused`",
            "ggml",
            "floor",
            "`fused`, cold",
            "floor, cold",
        ]
        return table(heads, (cells(case, backend) for case in CASES + LAYER_CASES for backend in BACKENDS), 3)

    def generated(self) -> str:
        def cells(case: Case, backend: str) -> list[str]:
            rows, ggml = self._timed(case, backend), self._timed(case, "ggml", device=BACKENDS[backend])
            own = rows.get("generated", rows["fused"])
            fastest = min(ggml.values(), key=lambda row: row["median_us"], default=None)
            beside = [own, rows["fused"] if "generated" in rows else None, rows["unfused"], fastest]
            times = (number(row["median_us"]) if row else "" for row in beside)
            return [*case.cells(), BACKENDS[backend], *times, number(own["floor_us"])]

        cases = CHAINS + [case for case in CASES if "generated" in self._timed(case, "cuda")]
        heads = ["op", "case", "on", "generated", "hand-written", "`unfused`", "ggml", "floor"]
        return table(heads, (cells(case, backend) for case in cases for backend in BACKENDS), 3)

    def peers(self) -> str:
        def cells(row: Row, ours: Row) -> list[str]:
            time = number(row["median_us"])
            wins = row["ci_high_us"] < ours["ci_low_us"] and row["median_us"] < 0.99 * ours["median_us"]
            return [precision(row), error(row), f"**{time}**" if wins else time]

        def lines(case: Case) -> Iterator[list[str]]:
            timed = self._timed(case, "cuda")
            ours = timed["fused"]
            theirs = sorted((row for row in timed.values() if row["role"] == "user"), key=lambda row: row["median_us"])
            if theirs:
                yield [*case.cells(), "`fused`", *cells(ours, ours)]
            for kind, in_bf16 in {"f32": False, "bf16": True}.items():
                if best := next((row for row in theirs if (row["precision"] == "bf16") == in_bf16), None):
                    yield ["", "", f"{best['version']} in {kind}", *cells(best, ours)]

        heads = ["op", "case", "kernel", "class met", "relative RMS error", "µs"]
        return table(heads, (line for case in CASES + LAYER_CASES + CHAINS for line in lines(case)), 4)

    def accuracy(self) -> str:
        case = Case("ssm_scan", "mamba2-2.7b", 512)
        scans = {f"fusebench, {name}": self._timed(case, backend) for backend, name in BACKENDS.items()}
        scans |= {f"ggml, {name}": self._timed(case, "ggml", device=name) for name in BACKENDS.values()}
        errors = ([who, precision(rows["fused"]), error(rows["fused"])] for who, rows in scans.items())
        return table(["scan", "class met", "relative RMS error"], errors)

    def _tokens(self, modes: list[str]) -> str:
        def cells(model: str, backend: str, mode: str) -> list[str]:
            levels = self._token(model, backend, mode)
            saved = levels["upstream"]["median_us"] - levels["deeper"]["median_us"]
            costs = (
                f"{number(levels[name]['median_us'])} ({levels[name]['launches']})"
                for name in ("unfused", "upstream", "deeper")
            )
            return [model, f"{BACKENDS[backend]}, `{mode}`", *costs, number(saved)]

        heads = ["model", "on", "unfused", "upstream, as we render it", "deeper fusions", "saved on upstream"]
        return table(
            heads,
            (cells(model, backend, mode) for model in MODELS for backend in BACKENDS for mode in modes),
        )

    def graph_tokens(self) -> str:
        return self._tokens(["graph"])

    def tokens(self) -> str:
        return self._tokens(["graph", "eager"])

    def shares(self) -> str:
        def cells(model: str, share: Row) -> list[str]:
            launches = f"{share['upstream_launches']} → {share['launches']}"
            times = f"{number(share['upstream_us'])} → {number(share['median_us'])}"
            percents = (f"{round(100 * share[key])}%" for key in ("time_share", "saving_share"))
            return [model, f"`{share['op']}`", launches, times, *percents]

        heads = ["model", "op", "launches", "µs", "of upstream's time", "of the saving"]
        shares = ((model, share) for model in MODELS for share in self._token(model, "cuda", "graph")["deeper"]["ops"])
        return table(heads, (cells(*share) for share in shares))

    def fallback(self) -> str:
        def cells(backend: str) -> list[str]:
            levels = self._token("zamba2-7b", backend, "eager")
            each = levels["host_none"]["saved_us"] / levels["host_all"]["host_calls"]
            times = [levels[name]["median_us"] for name in ("host_all", "host_share", "host_none")]
            return [BACKENDS[backend], *(number(time / 1000) for time in [*times, each])]

        return table(["on", "all on the host", "28%", "none", "one fallback"], map(cells, BACKENDS), 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only say whether any figure is out of date")
    parser.add_argument("--charted", action="store_true", help="only print the results that the README's chart shows")
    options = parser.parse_args()
    run = Run(STEM)
    if options.charted:
        print(run.charted())
        return 0

    def rewritten(block: re.Match[str]) -> str:
        figure: Callable[[], str] = getattr(run, block[2])
        return block[1] + figure() + block[3]

    stale = False
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        before = page.read_text(encoding="utf-8")
        after = BLOCK.sub(rewritten, before)
        if after != before and options.check:
            print(f"{page.relative_to(ROOT)} is out of date; run scripts/figures.py", file=sys.stderr)
            stale = True
        elif after != before:
            page.write_text(after, encoding="utf-8")
    return int(stale)


if __name__ == "__main__":
    sys.exit(main())
