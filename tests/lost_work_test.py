"""However a run ends, its finished rows are kept, and it does not claim success."""

import json
import os
import signal
import subprocess
import unittest

from commands import BINARY, STORED_RUN, CommandTest

LONG_RUN = [BINARY, "check", "--backend", "cpu", "--suite", "edge", "--json", "out.json", "--csv", "out.csv"]
LONG_RUN += ["--junit", "out.xml"]


class LostWork(CommandTest):
    def cut_short(self, stop):
        """Stops a run once it has shown three cases, and returns its exit status."""
        with subprocess.Popen(
            LONG_RUN, cwd=self.folder, stdout=subprocess.PIPE, text=True, start_new_session=True
        ) as run:
            shown = next(line for line in run.stdout if line.startswith("[3/")).split()[1]
            stop(run)
            run.wait()
        saved = json.loads((self.folder / "out.json").read_text())
        self.assertTrue(saved["context"]["interrupted"])
        self.assertIn((shown, "pass"), [(row["case"], row["status"]) for row in saved["results"]])
        self.assertIn(shown, (self.folder / "out.csv").read_text())
        self.assertIn('errors="1"', (self.folder / "out.xml").read_text())
        return run.returncode

    def test_signals_keep_the_rows_that_were_shown(self):
        for number, status in ((signal.SIGINT, 130), (signal.SIGHUP, 130), (signal.SIGKILL, -signal.SIGKILL)):
            with self.subTest(number):
                self.assertEqual(self.cut_short(lambda run, number=number: os.killpg(run.pid, number)), status)

    def test_a_closed_pipe_keeps_them_too(self):
        self.assertEqual(self.cut_short(lambda run: run.stdout.close()), 141)

    def test_a_failed_write_is_never_success(self):
        commands = [["--help"], ["devices"], ["report", STORED_RUN], ["compare", STORED_RUN, STORED_RUN]]
        for arguments in [*commands, ["list", "--backend", "cpu"], ["selftest", "--backend", "cpu"]]:
            with self.subTest(arguments[0]), open("/dev/full", "w") as full:
                done = subprocess.run([BINARY, *arguments], stdout=full, stderr=subprocess.PIPE, text=True, check=False)
                self.assertEqual(done.returncode, 2)
                self.assertIn("cannot write to standard output", done.stderr)

    def test_one_file_that_cannot_be_written_does_not_cost_the_others(self):
        self.check("--op", "hc_post_gate", "--json", "/dev/full", "--csv", "out.csv", exit_code=2)
        self.assertIn("hc_post_gate", (self.folder / "out.csv").read_text())

    def test_a_huge_file_of_the_wrong_kind_is_refused_unread(self):
        for size, words in ((6 * 2**30, "too large"), (900 * 2**20, "no result file")):
            with open(self.folder / "huge", "wb") as file:
                file.truncate(size)
            self.assertIn(words, self.fusebench("report", "huge", exit_code=2).stderr)
            self.assertIn("too large", self.fusebench("list", "--model-config", "huge", exit_code=2).stderr)
            self.check("--inputs", "huge", exit_code=2)


if __name__ == "__main__":
    unittest.main()
