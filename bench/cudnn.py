"""Adds PyTorch's time on CUDA, where cuDNN does the work, to the GPU benchmark's CSV.

    bnorm_bench --engine=gpu --csv | python3 bench/cudnn.py

Without PyTorch or CUDA, and for layouts that PyTorch lacks, the new column stays empty.
"""

import csv
import importlib
import statistics
import sys
from collections.abc import Callable
from itertools import pairwise
from typing import Any

BYTES_PAST_THE_CACHE = 512 << 20
MAX_TENSOR_SETS = 64
RUNS = 64
COLUMN = "pytorch_cuda_us"


def make_run(torch: Any, row: dict[str, str], device: str) -> Callable[[], object]:
    """One execution of the row's problem, with scale and shift, on tensors of its own."""
    shape = [int(size) for size in row["shape"].split("x")]
    dtype = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}[row["type"]]
    src = torch.rand(shape, dtype=dtype, device=device)
    if row["layout"] == "nhwc":
        src = src.movedim(1, -1).contiguous().movedim(-1, 1)
    mean, variance, scale, shift = (torch.ones(shape[1], device=device) for _ in range(4))

    def forward() -> Any:
        training = row["pass"] != "inference"
        return torch.nn.functional.batch_norm(src, mean, variance, scale, shift, training)

    if row["pass"] != "backward":
        return forward
    inputs = [tensor.requires_grad_() for tensor in (src, scale, shift)]
    dst = forward()
    diff_dst = torch.rand_like(dst)
    return lambda: torch.autograd.grad(dst, inputs, diff_dst, retain_graph=True)


def microseconds(torch: Any, row: dict[str, str]) -> float:
    """The median time from the end of one run to the end of the next, as bnorm_bench takes it."""
    sets = min(BYTES_PAST_THE_CACHE // int(row["bytes"]) + 1, MAX_TENSOR_SETS)
    runs = [make_run(torch, row, "cuda") for _ in range(sets)]
    for run in runs:
        run()
    ends = [torch.cuda.Event(enable_timing=True) for _ in range(RUNS)]
    for index, end in enumerate(ends):
        runs[index % sets]()
        end.record()
    torch.cuda.synchronize()
    return 1000 * float(statistics.median(a.elapsed_time(b) for a, b in pairwise(ends)))


def torch_with_cuda() -> Any:
    try:
        torch = importlib.import_module("torch")
    except ImportError:
        return None
    return torch if torch.cuda.is_available() else None


def main() -> None:
    torch = torch_with_cuda()
    if torch is None:
        print("cudnn.py: no PyTorch with CUDA here, so its column stays empty", file=sys.stderr)
    rows = csv.DictReader(sys.stdin)
    columns = list(rows.fieldnames or [])
    if not {"shape", "layout", "type", "pass", "bytes"} <= set(columns):
        sys.exit("cudnn.py: standard input is not the output of bnorm_bench --csv")
    # The benchmark must be done with the device before PyTorch starts on it.
    finished = list(rows)
    out = csv.DictWriter(sys.stdout, [*columns, COLUMN], lineterminator="\n")
    out.writeheader()
    for row in finished:
        if torch is not None and row["layout"] in ("nchw", "nhwc"):
            row[COLUMN] = f"{microseconds(torch, row):.3f}"
        out.writerow(row)


if __name__ == "__main__":
    main()
