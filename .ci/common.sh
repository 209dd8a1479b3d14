# shellcheck shell=bash
# Shared by the scripts here. They run from the top of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
tools=${LINALG_CI_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/linalg-ci}

# The stages build the same sources with the same flags many times over.
scripts/install-dependencies ccache
export CCACHE_DIR=$tools/ccache CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CUDA_COMPILER_LAUNCHER=ccache

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# quietly COMMAND...: shows the output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || fail "$*"$'\n'"$output"
}

# portable_build FOLDER SANITIZERS BUILD_OPTION...: with neither CUDA nor the kernels for AVX, so that it is quick.
portable_build() {
    quietly cmake -B "$1" -G Ninja -DLINALG_CUDA=OFF -DLINALG_X86_KERNELS=OFF -DLINALG_SANITIZERS="$2" \
        -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS='-O1 -g1'
    quietly cmake --build "$1" "${@:3}"
}

# take_turn PREFIX: holds a lock until the calling subshell ends, since two lanes may want one environment.
take_turn() {
    mkdir -p "$tools"
    exec {lock}>"$1.lock"
    flock "$lock"
}

# python_environment NAME PACKAGE...: installs them from PyPI once, and prints the prefix. MXNet needs Python 3.11.
python_environment() {
    local prefix=$tools/python-$1 version=${PYTHON_VERSION:-3.11} base
    take_turn "$prefix"
    if [[ $(cat "$prefix/.packages" 2>/dev/null) != "${*:2}" ]]; then
        base=$(conda_environment "python-$version" "python=$version")
        quietly "$base/bin/python" -m venv --clear "$prefix"
        quietly "$prefix/bin/pip" install --no-compile "${@:2}"
        echo "${*:2}" >"$prefix/.packages"
    fi
    echo "$prefix"
}

# conda_environment NAME PACKAGE...: installs them from conda-forge once, and prints the prefix.
conda_environment() {
    local prefix=$tools/$1
    take_turn "$prefix"
    if [[ $(cat "$prefix/.packages" 2>/dev/null) != "${*:2}" ]]; then
        command -v micromamba >/dev/null || fail "micromamba is needed to install $1"
        rm -rf "$prefix"
        quietly micromamba create --yes --prefix "$prefix" --override-channels --channel conda-forge "${@:2}"
        echo "${*:2}" >"$prefix/.packages"
    fi
    echo "$prefix"
}

# cuda_toolkit VERSION: prints its prefix. 12.1 goes without NVTX, so that the matrix covers that case too.
cuda_toolkit() {
    local packages=(cuda-nvcc-impl cuda-cudart-dev cuda-cudart-static libcublas-dev cuda-cuobjdump)
    [[ $1 == 12.1 ]] || packages+=(cuda-nvtx-dev)
    conda_environment "cuda-$1" "cuda-version=$1" "${packages[@]}"
}

# pip's build needs CMake 3.26, and each release orders the flags in its own way. So the stages that compile CUDA all take
# this one, and share their objects. The others keep the system's, which may be the oldest that is supported.
use_common_cmake() {
    PATH=$(conda_environment cmake 'cmake=4.*')/bin:$PATH
    export CC=cc
}

# pytorch_environment main|oldest|newest: prints its prefix.
pytorch_environment() {
    case $1 in
    main)
        python_environment torch torch==2.11.0 transformers==5.27.1 'jax==0.10.*' numpy ninja setuptools expecttest pytest \
            matplotlib scipy ruff==0.17.8 mypy==2.5.0
        ;;
    oldest) python_environment torch-oldest torch==2.9.0 numpy scipy pytest ;;
    newest) python_environment torch-newest 'torch==2.16.*' numpy scipy pytest ;;
    esac
}
