#!/usr/bin/env bash
# Installs what is missing, builds, and runs every test. Arguments go to ctest.
# A test that needs a missing device or tool shows as skipped.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

install_build_packages libgtest-dev libgmock-dev vulkan-validationlayers python3 python3-jsonschema python3-numpy \
  python3-venv spirv-tools spirv-headers
configure "${FUSEBENCH_PRESET:-default}" -DFUSEBENCH_TESTS=ON
build build
# Idle OpenMP threads would otherwise spin on the cores that the next test needs.
OMP_WAIT_POLICY=passive FUSEBENCH_CACHE=$root/build/kernel-cache \
  ctest --test-dir "$root/build" --output-on-failure --parallel 2 --no-tests=error "$@"
