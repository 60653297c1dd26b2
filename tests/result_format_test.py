"""Real output keeps to the published schema, and to Google Benchmark's format."""

import csv
import json
import statistics
import unittest
from xml.etree import ElementTree

from commands import SOURCE, STORED_RUN, CommandTest, skip_all

try:
    import jsonschema
except ImportError:
    skip_all("install python3-jsonschema")

SCHEMA = json.loads((SOURCE / "docs/results.schema.json").read_text(encoding="utf-8"))
SELECTION = ["--backend", "cpu", "--suite", "smoke", "--op", "hc_post_gate"]
MICROSECONDS = {"ns": 1e-3, "us": 1, "ms": 1e3, "s": 1e6}


class ResultFormat(CommandTest):
    def written(self, *arguments):
        self.fusebench(*arguments, "--json", "out.json")
        text = (self.folder / "out.json").read_text(encoding="utf-8")
        file = json.loads(text, parse_constant=lambda word: self.fail(f"{word} is not JSON"))
        jsonschema.validate(file, SCHEMA)
        self.assertTrue(file["results"])
        return file

    def test_the_schema_names_every_field_written(self):
        file = self.written("report", STORED_RUN)
        definitions = SCHEMA["definitions"]
        self.assertEqual(list(file["results"][0]), list(definitions["row"]["properties"]))
        self.assertEqual(list(file["model_view"][0]), list(definitions["token_row"]["properties"]))
        self.assertEqual(list(file["context"]["devices"][0]), list(definitions["device"]["properties"]))

    def test_the_schema_refuses_a_time_for_a_failure(self):
        file = self.written("report", STORED_RUN)
        next(row for row in file["results"] if row["median_us"])["status"] = "fail"
        self.assertRaises(jsonschema.ValidationError, jsonschema.validate, file, SCHEMA)

    def test_check_writes_the_same_rows_in_every_format(self):
        rows = self.written("check", *SELECTION, "--csv", "out.csv", "--junit", "out.xml")["results"]
        with open(self.folder / "out.csv", newline="", encoding="utf-8") as file:
            lines = list(csv.DictReader(file))
        self.assertEqual(list(lines[0]), list(rows[0]))
        self.assertEqual([line["case"] for line in lines], [row["case"] for row in rows])
        self.assertEqual(len(ElementTree.parse(self.folder / "out.xml").findall("testsuite/testcase")), len(rows))

    def test_run_keeps_google_benchmarks_format(self):
        file = self.written("run", *SELECTION, "--benchmark_repetitions", "3")
        self.assertLessEqual({"date", "host_name", "num_cpus", "caches", "library_build_type"}, set(file["context"]))
        families = {}
        samples = {}
        for entry in file["benchmarks"]:
            self.assertEqual(entry["family_index"], families.setdefault(entry["run_name"], len(families)))
            if entry["run_type"] == "iteration":
                samples.setdefault(entry["name"], []).append(entry["real_time"] * MICROSECONDS[entry["time_unit"]])
        medians = [statistics.median(times) for times in samples.values()]
        for row in file["results"]:
            if row["status"] == "pass":
                self.assertLess(min(abs(median - row["median_us"]) for median in medians), 1e-4, row["case"])

        # compare.py joins two files on these names.
        again = self.written("run", *SELECTION, "--benchmark_repetitions", "3")
        self.assertEqual({entry["run_name"] for entry in again["benchmarks"]}, set(families))


if __name__ == "__main__":
    unittest.main()
