#!/usr/bin/env bash
# Tests --backend ggml against conda-forge's llama.cpp, which has ggml's CPU and Vulkan backends.
# Usage: .ci/ggml.sh [BUILD_FOLDER]. The folder must be configured already, and is left as it was found.
set -euo pipefail

build=$(realpath "${1:-build}")
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/fusebench/llama.cpp-9222

if ! command -v micromamba >/dev/null; then
  echo "SKIPPED: the ggml tests need micromamba, to install conda-forge's llama.cpp"
  exit 0
fi
if [[ ! -e $prefix/.complete ]]; then
  rm -rf "$prefix"
  if ! micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge 'llama.cpp=9222=cpu*'; then
    echo "SKIPPED: the ggml tests need conda-forge's llama.cpp, which could not be installed"
    exit 0
  fi
  touch "$prefix/.complete"
fi

build_with() {
  cmake -B "$build" -S "$(dirname "$0")/.." -DFUSEBENCH_GGML="$1" >/dev/null
  cmake --build "$build" --target fusebench --parallel "$(nproc)"
}

previous=$(sed -n 's/^FUSEBENCH_GGML:[A-Z]*=//p' "$build/CMakeCache.txt")
trap 'build_with "$previous"' EXIT
build_with "$prefix"

# Without this device the tests would skip, and look green.
devices=$(GGML_VK_VISIBLE_DEVICES=0 "$build/fusebench" devices)
grep '^ggml .*Vulkan0' <<<"$devices" || { echo "ggml has no Vulkan device: $devices" >&2; exit 1; }
ctest --test-dir "$build" --tests-regex '^ggml_test$' --no-tests=error --verbose

# scripts/lint.sh sees these files only in a build that has a ggml.
printf '%s\0' "$(dirname "$0")"/../bench/outside/ggml/*.cpp | grep -zv absent.cpp |
  xargs -0 -P "$(nproc)" -n 1 clang-tidy -p "$build" --quiet --extra-arg=-Wno-unknown-warning-option
