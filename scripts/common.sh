# Sourced by the other scripts: installing packages, and building.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

say() { echo "fusebench: $*" >&2; }

# Takes Debian or Ubuntu package names. PACKAGE:COMMAND is also satisfied by that command on PATH.
# Where it cannot install, it names what is missing and carries on: the build then leaves out what it must.
install_packages() {
  local entry missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o Acquire::http::Timeout=15)
  for entry in "$@"; do
    if [[ $entry == *:* ]] && command -v "${entry#*:}" >/dev/null; then continue; fi
    [[ $(dpkg-query -W -f='${db:Status-Status}' "${entry%:*}" 2>/dev/null) == installed* ]] || missing+=("${entry%:*}")
  done
  ((${#missing[@]})) || return 0

  if command -v apt-get >/dev/null && { ((EUID == 0)) || may_sudo; }; then
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    say "installing ${missing[*]}"
    "${apt[@]}" update >/dev/null 2>&1 || true
    if "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null; then return 0; fi
  fi
  say "could not install these Debian packages (or their equals on your system): ${missing[*]}"
}

may_sudo() { command -v sudo >/dev/null && { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }; }

install_build_packages() {
  install_packages g++:g++ cmake:cmake ninja-build:ninja libeigen3-dev libfmt-dev nlohmann-json3-dev libcli11-dev \
    libbenchmark-dev libicu-dev libpcre2-dev libtomlplusplus-dev libdlpack-dev pkgconf:pkg-config libvulkan-dev \
    libvulkan1 glslc:glslc mesa-vulkan-drivers "$@"
  if ! command -v nvcc >/dev/null && [[ ! -x /usr/local/cuda/bin/nvcc ]]; then
    say "no nvcc, so no CUDA backend; for it, install the CUDA Toolkit 12 or later from" \
      "https://developer.nvidia.com/cuda-downloads and put nvcc on PATH"
  fi
}

# install_or_skip TESTS PREFIX PACKAGE...: installs from conda-forge, once. Where it cannot, the script ends as skipped.
install_or_skip() {
  local tests=$1 prefix=$2
  shift 2
  if ! command -v micromamba >/dev/null; then
    echo "SKIPPED: $tests need micromamba, to install conda-forge's $*"
    exit 0
  fi
  [[ ! -e $prefix/.complete ]] || return 0
  rm -rf "$prefix"
  if ! micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@"; then
    echo "SKIPPED: $tests need conda-forge's $*, which could not be installed"
    exit 0
  fi
  touch "$prefix/.complete"
}

# configure PRESET [CMAKE FLAG...]
configure() {
  local preset=$1
  shift
  if command -v ninja >/dev/null; then export CMAKE_GENERATOR=Ninja; fi # only a new build directory heeds it
  if command -v ccache >/dev/null; then export CMAKE_CXX_COMPILER_LAUNCHER=ccache CMAKE_CUDA_COMPILER_LAUNCHER=ccache; fi
  cmake -S "$root" --preset "$preset" "$@" >&2
}

# build DIRECTORY [CMAKE FLAG...]
build() { cmake --build "$root/$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "${@:2}" >&2; }
