#!/usr/bin/env bash
# Runs the formatters and linters. clang-tidy needs the packages that scripts/test.sh installs.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
cd "$root"

install_packages git:git clang-format:clang-format clang-tidy:clang-tidy libomp-dev shellcheck:shellcheck python3-venv
tools=build/lint-tools
if [[ ! -x $tools/bin/mypy ]]; then
  python3 -m venv $tools
  $tools/bin/pip install --quiet ruff==0.6.9 mypy==1.11.2
fi

each() { git ls-files -z -- "${@:2}" | xargs -0r bash -c "$1"' "$@"' --; }
each 'clang-format --dry-run --Werror' '*.cpp' '*.hpp' '*.h' '*.cu' '*.cuh'
each 'shellcheck -x' '*.sh' .ci/run
each "$tools/bin/ruff check" '*.py'
each "$tools/bin/ruff format --check" '*.py'
each "$tools/bin/mypy --strict --cache-dir build/mypy-cache" 'scripts/*.py' 'python/*.py'

# Debian 12's clang cannot parse current CUDA headers, so .cu files are left to nvcc's warnings, which are errors in CI.
# A file that this configuration does not build has no flags to lint it with; the stand-ins need only the root.
configure lint
git ls-files '*.cpp' | while read -r file; do
  if [[ $file == */absent.cpp ]] || grep -qF "\"$root/$file\"" build-lint/compile_commands.json; then echo "$file"; fi
done | xargs -P "$(nproc)" -n 1 clang-tidy -p build-lint --quiet --extra-arg=-Wno-unknown-warning-option 2> >(grep -v 'warnings\? generated' >&2)
say "the linters found nothing"
