#!/usr/bin/env bash
# Runs the GPU tests and benchmark from the folder that `./dev gpu-kit` makes. It needs an OpenCL
# driver, but no network and no compiler. Arguments go to the benchmark.
set -euo pipefail
cd "$(dirname "$0")"
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$PWD/lib

# Containers often have NVIDIA's driver without the file that tells the loader about it.
if ! ./example_opencl >/dev/null 2>&1; then
    echo "No OpenCL GPU answered; trying libnvidia-opencl.so.1 directly." >&2
    OCL_ICD_VENDORS=$(mktemp -d)
    export OCL_ICD_VENDORS
    trap 'rm -r "$OCL_ICD_VENDORS"' EXIT
    echo libnvidia-opencl.so.1 >"$OCL_ICD_VENDORS/nvidia.icd"
    ./example_opencl
fi

status=0
# The sweep would compile a specialized program for almost every problem.
BNORM_TEST_ENGINE=gpu BNORM_OPENCL_SPECIALIZE=0 ./bnorm_tests '~[host]~[.]' >&2 || status=1
BNORM_TEST_ENGINE=gpu ./bnorm_opencl_tests '~[.],[.specialized]' >&2 || status=1
# Each of these may say that it skipped, with the status 77.
for test in 'bnorm_tests [.far_f16]' 'bnorm_tests [.far_f32]' 'bnorm_opencl_tests [.out_of_order]'; do
    BNORM_TEST_ENGINE=gpu "./${test% *}" --abort "${test#* }" >&2 || (($? == 77)) || status=1
done
if command -v python3 >/dev/null; then
    ./bnorm_bench --engine=gpu --csv "$@" | python3 cudnn.py
else
    ./bnorm_bench --engine=gpu --csv "$@"
fi
exit $status
