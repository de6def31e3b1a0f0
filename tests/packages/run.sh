#!/usr/bin/env bash
# Installs bnorm in each way that it offers, and uses it from a folder outside the checkout.
# Usage: run.sh SHARED_BUILD HIGHWAY_1_4_INCLUDE_DIR. The Python package is that of the last commit.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
shared_build=$(realpath "$1")
new_highway=$(realpath "$2")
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

step "a static library"
quietly cmake -S "$root" -B static-build -G Ninja -DCMAKE_BUILD_TYPE=Debug -DBUILD_SHARED_LIBS=OFF \
    -DBNORM_BUILD_BENCH=OFF -DBNORM_BUILD_EXAMPLES=OFF -DBNORM_AVX512=OFF
quietly cmake --build static-build
quietly cmake --install static-build --prefix static
use_installed "$work/static"

step "FetchContent, with Clang and Highway 1.4 and without OpenMP"
CC=clang CXX=clang++ build_consumer -DBNORM_SOURCE="$root" -DBNORM_OPENMP=OFF -DBNORM_WERROR=ON \
    -DBNORM_HIGHWAY_INCLUDE_DIR="$new_highway"

step "the Python package, from a git URL and from a wheel"
use_python() {
    /usr/bin/python3 -m venv "$1"
    quietly "$1/bin/pip" install --cache-dir cache "$2"
    expect "[[$row]]" "$1/bin/python" -c '
import importlib.resources, bnorm, sys
assert "torch" not in sys.modules
assert all((importlib.resources.files(bnorm) / name).is_file() for name in ("py.typed", "_core.pyi"))
print("[[" + " ".join(f"{y:.3f}" for y in bnorm.layer_norm([[1, 2, 3, 4]])[0]) + "]]")'
}
use_python from-git "git+file://$root@$(git -C "$root" rev-parse HEAD)"
# pip keeps the wheel that it built for a commit.
use_python from-wheel "$(find cache -name 'bnorm-*.whl')"
step "all work"
