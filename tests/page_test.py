"""The HTML report, in headless Chromium."""

import html
import json
import re
import shutil
import subprocess
import unittest

from commands import SOURCE, STORED_RUN, CommandTest, skip_all

BROWSER = shutil.which("chromium") or shutil.which("google-chrome") or skip_all("install chromium")
HOSTILE = "</script><img src=x onerror=document.body.remove()>\"'<!--"
WATCH = "<script>const errors = []; addEventListener('error', (event) => errors.push(event.message))</script>"
PROBE = """<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((node) => node.textContent);
function enter(selector, value, event) {
  all(selector)[0].value = value;
  all(selector)[0].dispatchEvent(new Event(event));
}
const answer = (() => { STEPS })();
document.body.textContent = JSON.stringify({ errors, answer });
</script>"""


class Page(CommandTest):
    def setUp(self):
        super().setUp()
        self.run_file = json.loads(STORED_RUN.read_text(encoding="utf-8"))

    def evaluate(self, steps, *flags):
        """What the JavaScript `steps` return, run on the page that `self.run_file` gives."""
        (self.folder / "run.json").write_text(json.dumps(self.run_file), encoding="utf-8")
        self.fusebench("report", "run.json", "--html", "page.html")
        page = self.folder / "page.html"
        text = page.read_text(encoding="utf-8").replace("<body>", "<body>" + WATCH)
        page.write_text(text.replace("</body>", PROBE.replace("STEPS", steps) + "</body>"), encoding="utf-8")
        # Containers run as root, where Chromium's sandbox cannot start.
        command = [BROWSER, "--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={self.folder}/profile"]
        done = subprocess.run(
            [*command, *flags, "--dump-dom", page.as_uri()], capture_output=True, timeout=120, check=True
        )
        body = re.search(r"<body>(\{.*\})\s*</body>", done.stdout.decode(), re.DOTALL)
        self.assertTrue(body, done.stdout[-2000:])
        result = json.loads(html.unescape(body[1]))
        self.assertEqual(result["errors"], [])
        return result["answer"]

    def test_every_section_draws_from_the_file_alone(self):
        page = self.evaluate("""return {
          hidden: all("section[hidden]").map(({ id }) => id),
          fetched: performance.getEntriesByType("resource").length,
          speedups: texts("#headline .speedup"), floors: all("#scaling polyline").length,
          whiskers: all("#variants .whisker").length, broken: /NaN|undefined|null/.test(all("main")[0].innerHTML) }""")
        self.assertEqual(
            (page["hidden"], page["fetched"], page["broken"], page["floors"]), (["peers", "shares"], 0, False, 2)
        )
        self.assertGreater(page["whiskers"], 0)
        row = next(row for row in self.run_file["results"] if row["speedup"])
        self.assertIn(f"{row['speedup']:.2f}×", page["speedups"])

    def test_a_token_with_shares_shows_them(self):
        self.run_file = json.loads((SOURCE / "results/h100.json").read_text(encoding="utf-8"))
        page = self.evaluate("""return { hidden: all("#shares")[0].hidden, shares: all("#shares")[0].textContent }""")
        self.assertFalse(page["hidden"])
        self.assertIn("delta_net_block", page["shares"])

    def test_a_peer_that_wins_is_shown_to_win_in_the_chosen_mode(self):
        rows = self.run_file["results"]
        fused = next(row for row in rows if (row["variant"], row["mode"], row["cache"]) == ("fused", "eager", "warm"))
        times = {field: fused[field] / 4 for field in ("median_us", "ci_low_us", "ci_high_us")}
        rows.append(fused | times | {"variant": "theirs", "role": "user", "version": HOSTILE, "precision_met": "bf16"})
        page = self.evaluate("""
          const hidden = all("#peers")[0].hidden;
          enter("#choose-mode", "eager", "change");
          return { hidden, cells: texts("#peers td") };""")
        self.assertTrue(page["hidden"])
        self.assertEqual(page["cells"][3:5] + page["cells"][-1:], [f"theirs {HOSTILE}", "bf16", "peer, 4.00×"])

    def test_the_table_sorts_and_filters_and_the_mode_switches(self):
        page = self.evaluate("""
          enter("#rows input", "VULKAN fused", "input");
          const title = all("#rows th button").find((button) => button.textContent === "µs");
          title.click();
          title.click();
          const before = texts("#headline .speedup");
          enter("#choose-mode", "eager", "change");
          return { times: texts("#rows td:nth-child(8)"), before, after: texts("#headline .speedup") };""")
        rows = [row for row in self.run_file["results"] if (row["backend"], row["variant"]) == ("vulkan", "fused")]
        self.assertEqual(len(page["times"]), len(rows))
        for shown, time in zip(page["times"], sorted((row["median_us"] for row in rows), reverse=True), strict=True):
            self.assertAlmostEqual(float(shown) / time, 1, delta=0.01)
        self.assertNotEqual(page["before"], page["after"])

    def test_names_stay_text(self):
        rows = self.run_file["results"]
        rows.append(rows[0] | {"case": "__proto__", "status": "fail", "reason": HOSTILE, "replay": HOSTILE})
        for row in rows + self.run_file["model_view"]:
            row.update({field: HOSTILE + row[field] for field in ("model", "device", "op", "level") if field in row})
        page = self.evaluate("""return { images: all("img").length, sections: texts("header, #headline, #support") }""")
        self.assertEqual(page["images"], 0)
        self.assertEqual([HOSTILE in text for text in page["sections"]], [True] * 3)

    def test_a_file_with_no_times_shows_the_checks(self):
        self.run_file["model_view"] = []
        fields = ("case", "op", "variant", "backend", "status")
        self.run_file["results"] = [{field: row[field] for field in fields} for row in self.run_file["results"]]
        shown = self.evaluate("""return all("section:not([hidden])").map((section) => section.id)""")
        self.assertEqual(shown, ["support", "rows", "sources"])

    def test_dark_has_light_text_on_a_dark_page(self):
        steps = "const style = getComputedStyle(document.body); return [style.color, style.backgroundColor]"
        colours = self.evaluate(steps, "--blink-settings=preferredColorScheme=0")
        text, page = (sum(map(int, re.findall(r"\d+", colour))) for colour in colours)
        self.assertGreater(text - page, 500)


if __name__ == "__main__":
    unittest.main()
