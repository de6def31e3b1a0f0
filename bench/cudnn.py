"""Runs the GPU benchmark, and adds PyTorch's time on CUDA to each row of its CSV as it comes.

    cudnn.py BNORM_BENCH 'ARGUMENT ...' ...

Each quoted list of arguments is one run of the benchmark. PyTorch gives batch normalization to
cuDNN where that takes it, and has kernels of its own for the rest. Without PyTorch or CUDA, and
for problems that PyTorch lacks, the new column stays empty.
"""

import csv
import importlib
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

BYTES_PAST_THE_CACHE = 512 << 20
MAX_TENSOR_SETS = 64
RUNS_IN_A_GRAPH = 32
REPLAYS = 5
COLUMN = "pytorch_cuda_us"

Row = dict[str, str]


def layout_of(row: Row) -> str:
    return row["layout"].split()[0]


def pytorch_has(row: Row) -> bool:
    if not row["operation"] or row["type"] == "s8" or layout_of(row) not in ("nchw", "nhwc"):
        return False
    return row["operation"] in ("batch", "group") or row["shape"].count("x") == 1


def make_run(torch: Any, row: Row) -> Callable[[], object]:
    """One execution of the row's problem, on tensors of its own."""
    sizes, _, groups = row["shape"].split("+")[0].partition("/")
    shape = [int(size) for size in sizes.split("x")]
    types = {"f64": torch.float64, "f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.half}
    src = torch.rand(shape, dtype=types[row["type"]], device="cuda")
    if layout_of(row) == "nhwc":
        src = src.movedim(1, -1).contiguous().movedim(-1, 1)
    operation, functional = row["operation"], torch.nn.functional
    # Only batch normalization takes parameters that are wider than the data.
    dtype = torch.promote_types(src.dtype, torch.float32) if operation == "batch" else src.dtype
    mean, variance, scale, shift = (src.new_ones(shape[1], dtype=dtype) for _ in range(4))
    training = row["pass"] != "inference"
    forward: Callable[[], object] = {
        "batch": lambda: functional.batch_norm(src, mean, variance, scale, shift, training),
        "layer": lambda: functional.layer_norm(src, shape[1:], scale, shift),
        "rms": lambda: functional.rms_norm(src, shape[1:], scale, 1e-5),
        "group": lambda: functional.group_norm(src, int(groups or 1), scale, shift),
    }[operation]
    if row["pass"] != "backward":
        return forward
    inputs = [src, scale] if operation == "rms" else [src, scale, shift]
    for tensor in inputs:
        tensor.requires_grad_()
    dst = forward()
    diff_dst = torch.rand_like(dst)
    return lambda: torch.autograd.grad(dst, inputs, diff_dst, retain_graph=True)


def microseconds(torch: Any, row: Row) -> float:
    """The time of one run in a CUDA graph, which leaves out all that Python and the host cost."""
    sets = min(BYTES_PAST_THE_CACHE // int(row["bytes"]) + 1, MAX_TENSOR_SETS)
    count = max(sets, RUNS_IN_A_GRAPH)
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        runs = [make_run(torch, row) for _ in range(sets)]
        runs[0]()
        # A result is kept until its set's next turn, so that the outputs go round as well.
        results: list[object] = [None] * sets
        with torch.cuda.graph(graph, stream=stream):
            for index in range(count):
                results[index % sets] = runs[index % sets]()
        ends = [torch.cuda.Event(enable_timing=True) for _ in range(REPLAYS + 1)]
        for end in ends:
            graph.replay()
            end.record()
    torch.cuda.synchronize()
    times = [ends[i].elapsed_time(ends[i + 1]) for i in range(REPLAYS)]
    return 1000 * float(statistics.median(times)) / count


def torch_with_cuda() -> Any:
    try:
        torch = importlib.import_module("torch")
    except ImportError:
        return None
    return torch if torch.cuda.is_available() else None


def rows_of(bench: str, arguments: str) -> Iterator[Row]:
    """The benchmark leaves the device alone until the next row is asked for."""
    command = [bench, "--engine=gpu", "--csv", "--lockstep", *arguments.split()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        assert run.stdin and run.stdout
        for row in csv.DictReader(run.stdout):
            yield row
            print(file=run.stdin, flush=True)
    if run.returncode != 0:
        sys.exit(run.returncode)


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    torch = torch_with_cuda()
    if torch is None:
        print("cudnn.py: no PyTorch with CUDA here, so its column stays empty", file=sys.stderr)
    rows = (row for arguments in sys.argv[2:] for row in rows_of(sys.argv[1], arguments))
    for index, row in enumerate(rows):
        if index == 0:
            print(*row, COLUMN, sep=",")
        time = f"{microseconds(torch, row):.3f}" if torch and pytorch_has(row) else ""
        print(*row.values(), time, sep=",", flush=True)


if __name__ == "__main__":
    main()
