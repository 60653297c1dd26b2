#!/usr/bin/env bash
# Installs what is missing, builds, then runs `fusebench run` with these arguments.
# The JSON and CSV go to results/local/, unless the arguments say where.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

install_build_packages git:git
configure default -DFUSEBENCH_TESTS=OFF
build build --target fusebench

mkdir -p "$root/results/local"
stem=$root/results/local/$(date +%Y%m%d-%H%M%S)-$$
outputs=()
for format in json csv; do
  [[ " $* " == *" --$format"[\ =]* ]] || outputs+=("--$format" "$stem.$format")
done

status=0
"$root/build/fusebench" run "${outputs[@]}" "$@" || status=$?
for file in "$stem".{json,csv}; do
  if [[ -f $file ]]; then say "saved $file"; fi
done
exit "$status"
