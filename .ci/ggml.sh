#!/usr/bin/env bash
# Tests --ggml and `import` against conda-forge's llama.cpp, which has ggml's CPU and Vulkan backends.
# Usage: .ci/ggml.sh [BUILD_FOLDER]. The folder must be built already.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../scripts/common.sh"

build=$(realpath "${1:-build}")
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/fusebench/llama.cpp-9222
install_or_skip "the ggml tests" "$prefix" 'llama.cpp=9222=cpu*'

export FUSEBENCH_GGML=$prefix

# Without this device the tests would skip, and look green.
devices=$(GGML_VK_VISIBLE_DEVICES=0 "$build/fusebench" devices)
grep '^ggml .*Vulkan0' <<<"$devices" || { echo "ggml has no Vulkan device: $devices" >&2; exit 1; }
ctest --test-dir "$build" --tests-regex '^(ggml|pull_request)_test$' --no-tests=error --verbose

# The build never compiles the shims, so scripts/lint.sh does not see them.
source=$(dirname "$0")/..
clang-tidy --quiet "$source"/adapters/ggml/shim/*.cpp -- -std=c++17 -Wall -Wextra -I "$source" -isystem "$prefix/include"
