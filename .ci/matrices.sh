#!/usr/bin/env bash
# Checks the shaders that use cooperative matrices. Debian 12's glslc cannot compile them, nor its lavapipe run them, so
# both come from conda-forge. build/ must be configured already, with the tests.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../scripts/common.sh"
cd "$root"

prefix=${XDG_CACHE_HOME:-$HOME/.cache}/fusebench/shaderc-2026.3-lavapipe-26.2
install_or_skip "the matrix shaders" "$prefix" shaderc=2026.3 mesa-lavapipe=26.2

# Only the Vulkan library is built again.
glslc=$(sed -n 's/^FUSEBENCH_GLSLC:[A-Z]*=//p' build/CMakeCache.txt)
trap 'cmake -B build -DFUSEBENCH_GLSLC="$glslc" >/dev/null' EXIT
cmake -B build -DFUSEBENCH_GLSLC="$prefix/bin/glslc" >/dev/null
build build --target fusebench vulkan_planners_test
build/tests/vulkan_planners_test --gtest_brief=1

VK_ICD_FILENAMES=$(echo "$prefix"/share/vulkan/icd.d/lvp_icd.*.json)
# lavapipe compiles these shaders anew for each shape, which is slow if it optimises them.
export VK_ICD_FILENAMES GALLIVM_PERF=nopt

# Under a cap, `check` says what ran: the portable shader would pass too.
said=$(build/fusebench check --backend vulkan --cap sms=1 --suite edge --variant fused --op lightning_indexer \
  --filter 'key_type=f16,n_head=(27|40|64),') || { echo "$said" >&2; exit 1; }
grep -q "ran lightning_indexer_matrices" <<<"$said" || { echo "the matrix shader never ran: $said" >&2; exit 1; }
