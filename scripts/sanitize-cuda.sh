#!/usr/bin/env bash
# sanitize-cuda.sh [FUSEBENCH [FLAG...]]: runs compute-sanitizer's four tools over the CUDA kernels. It needs an NVIDIA
# GPU. The flags go to `check`, as in --cap rtx3090. SANITIZER_TOOLS names fewer tools, between spaces.
set -euo pipefail
fusebench=${1:-$(dirname "$0")/../build/fusebench}
sanitizer=$(command -v compute-sanitizer || echo /usr/local/cuda/bin/compute-sanitizer)

# The tools slow kernels a hundredfold, so the cases that are only large, or only repeated, are left out.
filter='^(?!.*(layout=far|fault=(grid_limit|wide_offsets|binding_range|missing_barrier|unstable_ties|decay_start|chunk_boundary)))'
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT

# racecheck is by far the slowest, so its verdict comes last.
read -ra tools <<<"${SANITIZER_TOOLS:-memcheck initcheck synccheck racecheck}"

declare -A jobs
for tool in "${tools[@]}"; do
  "$sanitizer" --tool "$tool" --target-processes all --error-exitcode 1 \
    "$fusebench" check --backend cuda --suite smoke,edge --filter "$filter" "${@:2}" >"$logs/$tool" 2>&1 &
  jobs[$tool]=$!
done

status=0
for tool in "${tools[@]}"; do
  # Kernels run in a child process, so the summary decides as well as the exit code.
  if wait "${jobs[$tool]}" && grep -qE 'SUMMARY: 0 (errors|hazards)' "$logs/$tool"; then
    echo "$tool: clean; $(grep ' cases: ' "$logs/$tool")"
  else
    echo "$tool: FAILED"
    grep -E '^=====|FAIL|CRASHED|fusebench:|sanitizer' "$logs/$tool" | head -n 40 || true
    status=1
  fi
done
exit $status
