#!/usr/bin/env bash
# Follows docs/install.md: from the archive that CPack makes, and from a fresh clone of the last commit.
# Usage: .ci/package.sh [BUILD_FOLDER]. The folder must be built already.
set -euo pipefail

source=$(realpath "$(dirname "$0")/..")
build=$(realpath "${1:-build}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cached() { sed -n "s/^$1:[A-Z]*=//p" "$build/CMakeCache.txt"; }

# expect_exit CODE TEXT COMMAND...
expect_exit() {
  local status=0 output
  output=$("${@:3}" 2>&1) || status=$?
  if [[ $status != "$1" || $output != *"$2"* ]]; then
    printf '%s\nExpected exit %s and "%s", got exit %s: %s\n' "$output" "$1" "$2" "$status" "${*:3}" >&2
    exit 1
  fi
}

try_main_job() {
  expect_exit 0 "fusebench $(cached CMAKE_PROJECT_VERSION)" "$1/bin/fusebench" --version
  expect_exit 0 "0 failed" "$1/bin/fusebench" run --backend cpu --op hc_post_gate --json run.json
  expect_exit 0 "" "$1/bin/fusebench" report run.json --html run.html
}

echo "== the archive"
cpack --config "$build/CPackConfig.cmake" -B "$scratch/archive" >/dev/null
mkdir "unpacked here"
tar -xzf archive/fusebench-*.tar.gz -C "unpacked here" --strip-components 1
prefix="$scratch/unpacked here"
expect_exit 0 "$prefix/bin/../$(cached CMAKE_INSTALL_LIBDIR)/fusebench/libfmt" ldd "$prefix/bin/fusebench"
try_main_job "$prefix"

cp "$source/tests/adapters/configs/zamba2-7b.json" config.json
expect_exit 0 "n_head=112" "$prefix/bin/fusebench" list --backend cpu --model-config config.json

cp "$prefix/share/fusebench/examples/shader/mine.comp" .
expect_exit 0 "pass mine" "$prefix/bin/fusebench" check --backend vulkan --suite smoke --variant mine \
  --shader hc_post_gate=mine.comp

PATH=/usr/bin:$PATH expect_exit 0 "pass mine" "$prefix/bin/fusebench" check --op hc_post_gate --variant mine \
  --python "$prefix/share/fusebench/examples/python/numpy_gate.py"

echo "== docs/your-fusion.md"
tutorial="$prefix/share/doc/fusebench/docs/your-fusion.md"
fence=$'\x60\x60\x60'
sed -n "/^${fence}toml/,/^$fence/p" "$tutorial" | grep -v "^$fence" >gated_norm.toml
grep '^fusebench ' "$tutorial" | grep -v -e cuda -e edge | PATH="$prefix/bin:$PATH" bash -e >/dev/null

echo "== the example plug-in"
cp -r "$prefix/share/fusebench/examples/plugin" mine
cmake -S mine -B mine/build -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_CUDA_COMPILER="$(cached CMAKE_CUDA_COMPILER)" >/dev/null
cmake --build mine/build
check_plugin=("$prefix/bin/fusebench" check --suite smoke --variant mine --plugin mine/build/libmine.so)
if [[ $("$prefix/bin/fusebench" devices) =~ cuda\ +missing ]]; then
  expect_exit 3 "the variant 'mine' needs --backend cuda" "${check_plugin[@]}"
  echo "SKIPPED: the plug-in builds and loads, but running it needs an NVIDIA GPU"
else
  expect_exit 0 "pass mine" "${check_plugin[@]}"
fi

# Without the GPU toolchains, which also shows that they are optional. If the first build used ccache with its own
# checkout as CCACHE_BASEDIR, little is compiled twice.
echo "== a fresh clone"
git clone --quiet "file://$source" clone
export CCACHE_BASEDIR=$scratch/clone
cmake -S clone -B clone/build -G "$(cached CMAKE_GENERATOR)" -DFUSEBENCH_TESTS=OFF \
  -DFUSEBENCH_CUDA=OFF -DFUSEBENCH_VULKAN=OFF -DFUSEBENCH_WERROR="$(cached FUSEBENCH_WERROR)" \
  -DCMAKE_CXX_COMPILER_LAUNCHER="$(cached CMAKE_CXX_COMPILER_LAUNCHER)" >/dev/null
cmake --build clone/build --parallel "$(nproc)"
cmake --install clone/build --prefix installed >/dev/null
rm -rf clone
try_main_job "$scratch/installed"
echo "The archive and the clone both work outside the checkout."
