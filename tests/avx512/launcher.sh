#!/usr/bin/env bash
# A launcher for Clang, which turns the sources that ask for AVX-512 into code for AVX2.
#
# Clang makes most intrinsics plain operations on vectors, which LLVM can split for any CPU. The
# others become calls to instructions.cpp, so one that is missing there fails to link.
set -euo pipefail
[[ " $* " == *" -mavx512f "* ]] || exec "$@"

arguments=("$@")
for i in "${!arguments[@]}"; do
    [[ ${arguments[i]} == -o ]] && object=${arguments[i + 1]}
done

"$@" -S -emit-llvm -Xclang -disable-llvm-passes -Wno-unused-command-line-argument -o - |
    sed -E -e '/^attributes/ s/,\+(avx512[a-z0-9]+|evex512)//g' \
        -e '/@llvm\.x86\.avx512/ { s/@llvm\.x86\./@/; s/ immarg//g }' |
    "$1" -x ir -O2 -fPIC -Wno-pass-failed -c - -o "$object"
