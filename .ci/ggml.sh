#!/usr/bin/env bash
# Tests --ggml and `import` against conda-forge's llama.cpp, which has ggml's CPU and Vulkan backends.
# Usage: .ci/ggml.sh [BUILD_FOLDER]. The folder must be built already.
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

export FUSEBENCH_GGML=$prefix

# Without this device the tests would skip, and look green.
devices=$(GGML_VK_VISIBLE_DEVICES=0 "$build/fusebench" devices)
grep '^ggml .*Vulkan0' <<<"$devices" || { echo "ggml has no Vulkan device: $devices" >&2; exit 1; }
ctest --test-dir "$build" --tests-regex '^(ggml|pull_request)_test$' --no-tests=error --verbose

# The build never compiles the shims, so scripts/lint.sh does not see them.
source=$(dirname "$0")/..
clang-tidy --quiet "$source"/adapters/ggml/shim/*.cpp -- -std=c++17 -Wall -Wextra -I "$source" -isystem "$prefix/include"
