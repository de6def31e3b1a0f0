#!/usr/bin/env bash
# Benchmarks and tests a GPU from the folder that `./dev gpu-kit` makes. It needs an OpenCL driver,
# but no network and no compiler.
set -euo pipefail
cd "$(dirname "$0")"

usage() {
    cat <<'END'
Usage: on_gpu.sh STEP

  headline              time batch, layer, RMS and group normalization on a few large tensors
  bench [ARGUMENT ...]  time any other problems; bench --help lists the arguments
  test                  run the tests, spread over the cores

The first two print CSV, with the times of a device copy and of PyTorch's CUDA kernels.
BNORM_OPENCL_DEVICE_TYPE=all lets a device that is no GPU stand in.
END
}

find_driver() {
    local reason
    reason=$(./example_opencl 2>&1) && return
    # Containers often have NVIDIA's driver without the file that tells the loader about it.
    echo libnvidia-opencl.so.1 >"$work/nvidia.icd"
    # NVIDIA's own loader needs the slash.
    export OCL_ICD_VENDORS=$work/
    ./example_opencl >/dev/null 2>"$work/error" && return
    printf '%s\nLoading libnvidia-opencl.so.1 directly gave: %s\n' "$reason" "$(<"$work/error")" >&2
    return 1
}

# bench 'ARGUMENT ...' ...
bench() {
    if command -v python3 >/dev/null; then
        python3 cudnn.py ./bnorm_bench "$@"
        return
    fi
    local arguments
    for arguments in "$@"; do xargs ./bnorm_bench --engine=gpu --csv <<<"$arguments"; done
}

step_headline() {
    bench '--time=0.03 --layouts=nchw,nhwc mb64ic256ih56' \
        '--time=0.03 --layer mb16384ic4096' \
        '--time=0.03 --group --passes=training,backward g32mb32ic320ih64'
}

step_bench() { bench "$*"; }

# run_job 'VARIABLE=VALUE ...' PROGRAM CASES: prints one line, and the output unless it passed.
run_job() {
    local output status=0 start=$SECONDS settings
    read -ra settings <<<"$1"
    output=$(env BNORM_TEST_ENGINE=gpu "${settings[@]}" "./$2" --warn NoTests "$3" 2>&1) || status=$?
    case $status in
        0) echo "passed in $((SECONDS - start)) s: $*" ;;
        77) printf 'skipped: %s\n%s\n' "$*" "$output" ;;
        *) printf 'FAILED: %s\n%s\n' "$*" "$output" && return 1 ;;
    esac
}

# jobs_for 'VARIABLE=VALUE ...' PROGRAM CASES: a job for each of the cases, as run_job takes it.
jobs_for() {
    local name
    # Catch2 exits with the number of names.
    { "./$2" --list-test-names-only "$3" || true; } | sed 's/[][,\\]/\\&/g' |
        while IFS= read -r name; do printf '%s\0' "$1" "$2" "$name"; done
}

# The longest come first.
list_jobs() {
    # The sweeps would compile a specialized program for almost every problem.
    local general=BNORM_OPENCL_SPECIALIZE=0 specialized=BNORM_OPENCL_SPECIALIZE=1 quarter
    jobs_for $specialized bnorm_opencl_tests '[.specialized]'
    jobs_for $general bnorm_tests '[.far_f16],[.far_f32],[large]~[host]'
    for quarter in 0 1 2 3; do
        jobs_for "$general BNORM_TEST_QUARTER=$quarter" bnorm_tests 'Any small problem*'
    done
    jobs_for $general bnorm_tests '[kernels]~[large]~[host]~Any small problem*'
    printf '%s\0' $general bnorm_tests '~[kernels]~[large]~[graph]~[host]~[.]' \
        $general bnorm_tests '[graph]~[host]' \
        $specialized bnorm_opencl_tests '~[.]' \
        $general bnorm_opencl_tests '[.out_of_order]'
}

step_test() {
    export -f run_job
    # PoCL 3.1 aborts when it compiles a general program for a work-group of one or two items.
    export POCL_WORK_GROUP_SPECIALIZATION=0
    list_jobs | OMP_NUM_THREADS=1 xargs -0 -n 3 -P "$(nproc)" bash -c 'run_job "$@"' job ||
        { echo "Some tests failed." && return 1; }
    echo "No test failed."
}

[[ ${1:-} == --help ]] && usage && exit
[[ $(type -t "step_${1:-}") == function ]] || { usage >&2 && exit 2; }
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$PWD/lib
[[ $1 == bench && " $* " == *' --help '* ]] && exec ./bnorm_bench --help
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
find_driver
"step_$1" "${@:2}"
