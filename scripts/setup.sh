#!/usr/bin/env bash
# Installs what is missing, and says so first. Called by `make setup` and `make setup-lint`.
#   setup.sh build|test TOOLS_FOLDER NVCC
#   setup.sh lint TOOLS_FOLDER
set -euo pipefail

build_packages=(build-essential pkg-config uthash-dev libzstd-dev liblz4-dev libxxhash-dev libelf-dev libdw-dev
    zlib1g-dev nlohmann-json3-dev libopenblas-dev python3)
test_packages=(libcmocka-dev libgtest-dev clang libclang-rt-dev cmake python3-pip python3-venv python3-dev valgrind time)
lint_packages=(clang-format clang-tidy shellcheck python3-pip python3-venv)
test_modules=(pytest pytest-xdist wheel setuptools triton==3.6.0)
lint_modules=(ruff==0.17.8 mypy==2.5.0)
toolkit=(cuda-version=13 cuda-nvcc-tools cuda-nvcc-impl cuda-cudart-dev cuda-cudart-static cuda-driver-dev
    cuda-cupti-dev cuda-nvrtc-dev cuda-profiler-api libcublas-dev libcurand-dev)

tools=$2

fail() {
    echo "setup: $*" >&2
    exit 1
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        fail "there is no sudo here: run 'apt-get install ${missing[*]}' as root, then try again"
    fi
}

install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "setup: there is no apt here; make sure that you have the equivalents of: $*"
        return
    fi
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) = installed* ]] || missing+=("$package")
    done
    [ ${#missing[@]} != 0 ] || return 0
    echo "setup: installing with apt: ${missing[*]}"
    as_root apt-get update -qq || echo "setup: going on with the package lists as they are"
    # Older releases have the sanitizers' runtime in clang's own packages.
    apt-cache show libclang-rt-dev >/dev/null 2>&1 || missing=("${missing[@]/libclang-rt-dev/clang}")
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

make_tools_folder() {
    mkdir -p "$tools"
    echo '*' >"$tools/.gitignore"
}

install_modules() {
    python3 -m pip install --quiet --no-index --dry-run "$@" >/dev/null 2>&1 && return
    echo "setup: installing with pip into $tools/python: $*"
    make_tools_folder
    [ -x "$tools/python/bin/pip" ] || python3 -m venv --system-site-packages "$tools/python"
    "$tools/python/bin/pip" install --quiet --disable-pip-version-check "$@"
}

install_toolkit() {
    local conda
    conda=$(command -v micromamba || command -v mamba || command -v conda) ||
        fail "nvcc was not found. Install the CUDA toolkit (https://developer.nvidia.com/cuda-downloads; it needs" \
            "no GPU or driver) and try again. With micromamba or conda on PATH, this step fetches one for you."
    echo "setup: installing from conda-forge into $tools/cuda: ${toolkit[*]}"
    make_tools_folder
    "$conda" create --yes --prefix "$tools/cuda" --override-channels --channel conda-forge "${toolkit[@]}"
    # Conda keeps the toolkit's files in a folder for each target. Give them the places that NVIDIA's installer does.
    local target=("$tools"/cuda/targets/*-linux)
    mkdir -p "$tools/cuda/include"
    ln -sf "${target[0]}"/include/* "$tools/cuda/include/"
    ln -sfn "${target[0]}/lib" "$tools/cuda/lib64"
}

if [ "$1" = lint ]; then
    install_packages "${lint_packages[@]}"
    install_modules "${lint_modules[@]}"
else
    install_packages "${build_packages[@]}"
    if [ "$1" = test ]; then
        install_packages "${test_packages[@]}"
        install_modules "${test_modules[@]}"
    fi
    command -v "$3" >/dev/null || install_toolkit
fi
echo "setup: ready"
