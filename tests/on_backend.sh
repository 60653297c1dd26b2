#!/usr/bin/env bash
# on_backend.sh FUSEBENCH BACKEND COMMAND...: runs the command, or exits 77 (skipped) where the backend cannot run.
set -eu
fusebench=$1 backend=$2
shift 2

skip() {
  echo "skipped: $1"
  exit 77
}

if [[ ${LP_NATIVE_VECTOR_WIDTH:-} == 512 ]] && ! grep -qw avx512f /proc/cpuinfo; then
  skip "lavapipe needs AVX-512 for subgroups of 16"
fi
devices=$("$fusebench" devices)
if missing=$(grep "^$backend *missing" <<<"$devices"); then
  skip "$missing"
fi
if [[ -n ${LP_NATIVE_VECTOR_WIDTH:-} ]] && ! grep -q "^vulkan *0: llvmpipe" <<<"$devices"; then
  skip "the first Vulkan device is not lavapipe"
fi
exec "$@"
