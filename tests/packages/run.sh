#!/usr/bin/env bash
# Installs bnorm in each way that it offers, and uses it from a folder outside the checkout.
# Usage: run.sh SHARED_BUILD TOOLS WHEEL, where TOOLS has the environments that ./dev packages makes.
# The Python package that comes from git is that of the last commit.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
shared_build=$(realpath "$1")
tools=$(realpath "$2")
wheel=$(realpath "$3")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp -r "$root/tests/packages/consumer" .
cp "$root"/examples/{inference.c,training.cpp,ffi.py,ffi.rs} consumer
unset PYTHONPATH
row='-1.342 -0.447 0.447 1.342'

step() { echo "packages: $*"; }
quietly() { "$@" >log 2>&1 || { cat log && return 1; }; }

# expect TEXT COMMAND...
expect() {
    quietly "${@:2}"
    grep -qF -- "$1" log || { echo "expected '$1' from ${*:2}, but got:" && cat log && return 1; }
}

run_programs() {
    expect '(0.50, 1.00)' "$1/inference"
    expect 'diff_scale: 1.789' "$1/training"
}

build_consumer() {
    rm -rf built
    quietly cmake -S consumer -B built -G Ninja "$@"
    quietly cmake --build built
    run_programs built
    if grep -E -- '-Wextra|-fopenmp|-ffp-contract|-fvisibility|-mavx' built/compile_commands.json; then
        echo "these flags leaked into the consumer" && return 1
    fi
}

use_installed() {
    local flags
    build_consumer -DCMAKE_PREFIX_PATH="$1"
    read -ra flags < <(PKG_CONFIG_PATH=$(echo "$1"/lib*/pkgconfig) pkg-config --cflags --libs bnorm)
    cc consumer/inference.c -o inference "${flags[@]}"
    c++ consumer/training.cpp -o training "${flags[@]}"
    LD_LIBRARY_PATH=$1/lib run_programs .
}

step "the tarball and the .deb, through find_package and pkg-config"
quietly cpack --config "$shared_build/CPackConfig.cmake" -B packed
mkdir shared
tar xf packed/*.tar.gz -C shared --strip-components 1
expect 'libbnorm.so.0]' readelf -d shared/lib/libbnorm.so
use_installed "$work/shared"
expect libgomp dpkg-deb --field packed/*.deb Depends
dpkg-deb --extract packed/*.deb deb
use_installed "$work/deb/usr"

step "ctypes and Rust"
expect "$row $row" python3 consumer/ffi.py shared/lib/libbnorm.so
rustc --edition 2021 -D warnings consumer/ffi.rs -L shared/lib
LD_LIBRARY_PATH=shared/lib expect "$row $row" ./ffi

# install_static PREFIX OPTION...
install_static() {
    quietly cmake -S "$root" -B static-build -G Ninja -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG= \
        -DBUILD_SHARED_LIBS=OFF -DBNORM_BUILD_BENCH=OFF -DBNORM_BUILD_EXAMPLES=OFF -DBNORM_AVX512=OFF "${@:2}"
    quietly cmake --build static-build
    quietly cmake --install static-build --prefix "$1"
}

step "a static library"
install_static static
use_installed "$work/static"

# run_project FOLDER PREFIX OPTION...
run_project() {
    quietly cmake -S "$1" -B "$1-build" -G Ninja -DCMAKE_PREFIX_PATH="$2" "${@:3}"
    quietly cmake --build "$1-build"
    "$1-build/runtime" >"$1.txt"
}

step "a project for oneDNN, before and after the commands of doc/porting.md"
cp -r "$root/tests/packages/onednn_project" original
cp -r original renamed
(cd renamed && awk '/^```$/ && inside { exit } inside; /^```sh$/ { inside = 1 }' "$root/doc/porting.md" | bash -e)
install_static pooled -DBNORM_CPU_RUNTIME=THREADPOOL
run_project original "$tools/onednn-threadpool" -DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-shlib-undefined
run_project renamed "$work/pooled"
expect 'pool 1' cat renamed.txt
paste original.txt renamed.txt |
    awk '$1 != $3 || ($2 - $4) ^ 2 > 1e-10 * (1 + $2 ^ 2) { print "they differ: " $0; bad = 1 } END { exit bad }'

step "FetchContent, with Clang and Highway 1.4 and without OpenMP"
CC=clang CXX=clang++ build_consumer -DBNORM_SOURCE="$root" -DBNORM_OPENMP=OFF -DBNORM_WERROR=ON \
    -DBNORM_HIGHWAY_INCLUDE_DIR="$tools/highway/include"

step "the Python package, from a git URL"
/usr/bin/python3 -m venv from-git
quietly from-git/bin/pip install --config-settings=cmake.build-type=Debug \
    --config-settings=cmake.define.BNORM_AVX512=OFF "git+file://$root@$(git -C "$root" rev-parse HEAD)"
expect "$row" from-git/bin/python "$root/tests/packages/use_python.py"

step "the wheel, alone and then before and after PyTorch"
uv=$tools/wheel/bin/uv
quietly "$uv" venv --python "$tools/wheel/bin/python" from-wheel
quietly "$uv" pip install --python from-wheel --no-build "$wheel"
expect "$row" from-wheel/bin/python "$root/tests/packages/use_python.py"
quietly "$uv" pip install --python from-wheel torch
expect "$row" from-wheel/bin/python "$root/tests/packages/use_python.py" bnorm torch
expect "$row" from-wheel/bin/python "$root/tests/packages/use_python.py" torch bnorm
step "all work"
