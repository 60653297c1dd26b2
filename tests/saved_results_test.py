"""`compare` and `report` as a CI job calls them."""

import json
import unittest

from commands import STORED_RUN, CommandTest


class SavedResults(CommandTest):
    def setUp(self):
        super().setUp()
        self.run_file = json.loads(STORED_RUN.read_text(encoding="utf-8"))

    def save(self, name, **changes):
        (self.folder / name).write_text(json.dumps(self.run_file | changes), encoding="utf-8")
        return name

    def test_a_slowdown_exits_1_and_still_writes_its_table(self):
        self.fusebench("compare", STORED_RUN, STORED_RUN)
        row = self.run_file["results"][0]
        row["samples_us"] = [1.5 * sample for sample in row["samples_us"]]
        slower = self.save("slower.json")
        self.fusebench("compare", STORED_RUN, slower, "--markdown", "table.md", exit_code=1)
        self.assertIn("| 1.500 |", (self.folder / "table.md").read_text(encoding="utf-8"))
        self.fusebench("compare", STORED_RUN, slower, "--threshold", "60%")
        self.fusebench("compare", slower, STORED_RUN)

    def test_a_gate_that_could_judge_nothing_exits_2(self):
        for row in self.run_file["results"]:
            row["samples_us"] = row["samples_us"] and row["samples_us"][:1]
        few = self.save("few.json", model_view=[])
        self.assertIn("No verdict", self.fusebench("compare", few, few, exit_code=2).stdout)

    def test_merged_shards_equal_the_whole(self):
        rows = self.run_file["results"]
        shards = [self.save("1.json", results=rows[:3]), self.save("2.json", results=rows[3:])]
        self.assertEqual(self.fusebench("report", *shards, "--json", "all.json").stderr, "")
        whole = self.fusebench("report", STORED_RUN, "--json", "/dev/stdout").stdout
        self.assertEqual((self.folder / "all.json").read_text(encoding="utf-8"), whole)
        for merged, row in zip(json.loads(whole)["results"], rows, strict=True):
            self.assertEqual({field: merged[field] for field in row}, row)

    def test_conflicts_are_named(self):
        row = self.run_file["results"][0]
        row["median_us"] *= 2
        done = self.fusebench("report", STORED_RUN, self.save("other.json"))
        self.assertIn(f"conflict: {row['case']}", done.stderr)
        self.assertIn("### Conflicts", done.stdout)

    def test_bad_input_exits_2_and_writes_nothing(self):
        newer = self.save("newer.json", schema_version=2)
        for arguments, cause in [
            (["report", newer, "--html", "page.html"], "update fusebench"),
            (["report", STORED_RUN, "--html", "page.html", "--csv", "absent/rows.csv"], "cannot write"),
            (["report", newer, "--csv", newer], "also an input"),
            (["compare", STORED_RUN, "absent.json"], "cannot read 'absent.json'"),
            (["compare", STORED_RUN, STORED_RUN, "--threshold", "-1"], "--threshold"),
        ]:
            with self.subTest(cause):
                self.assertIn(cause, self.fusebench(*arguments, exit_code=2).stderr)
                self.assertEqual([path.name for path in self.folder.iterdir()], [newer])


if __name__ == "__main__":
    unittest.main()
