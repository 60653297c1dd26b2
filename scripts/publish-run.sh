#!/usr/bin/env bash
# publish-run.sh RUN.json RUN.txt: makes a run, and what it printed, the one in results/ that the docs quote.
set -euo pipefail
root=$(dirname "$0")/..
stem=$root/results/h100

# Google Benchmark's entries repeat the rows' samples at several times their size.
python3 -c 'import json, sys; json.dump(json.load(sys.stdin) | {"benchmarks": []}, sys.stdout)' <"$1" |
  "$root/build/fusebench" report /dev/stdin --json "$stem.json" --csv "$stem.csv"
cat "$2" >"$stem.txt"
"$root/scripts/figures.py"
"$root/scripts/figures.py" --charted | "$root/build/fusebench" report /dev/stdin --svg "$stem.svg"
