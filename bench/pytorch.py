"""Times the Python package beside plain PyTorch on the CPU, in turns in one process."""

import argparse
import contextlib
import copy
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import accumulate, starmap
from typing import Any

import bnorm
import bnorm.torch
import numpy as np
import pytorch_models
import torch
from bnorm import _core
from pytorch_models import Model
from torch import Tensor, nn

Inputs = tuple[Tensor, ...]
Work = Callable[[], object]
# Work, and whether it runs with enable().
Contender = tuple[Work, bool]


def switched(is_enabled: bool) -> contextlib.AbstractContextManager[None]:
    return bnorm.torch.enable() if is_enabled else bnorm.torch.disable()


def race(contenders: list[Contender], seconds: float, runs: int = 1) -> tuple[float, list[float]]:
    """Returns the first one's median time, and each other's median speedup over it in a turn."""
    turns: list[list[float]] = []
    deadline = 0.0
    while len(turns) < 2 or time.perf_counter() < deadline:
        times = [0.0] * len(contenders)
        # Each inherits the allocator's state from another, so the order turns around.
        for i in range(len(contenders))[:: -1 if len(turns) % 2 else 1]:
            work, is_enabled = contenders[i]
            with switched(is_enabled):
                if runs > 1:
                    work()
                start = time.perf_counter()
                for _ in range(runs):
                    work()
                times[i] = (time.perf_counter() - start) / runs
        turns.append(times)
        # The first turn is not counted, and may have compiled.
        deadline = deadline or time.perf_counter() + seconds
    warm = turns[1:]
    speedups = [statistics.median(t[0] / t[i] for t in warm) for i in range(1, len(contenders))]
    return statistics.median(t[0] for t in warm), speedups


def step_of(module: Any, inputs: Inputs, trains: bool, saves_memory: bool = False) -> Work:
    """A training step has the loss, the backward pass and the update."""
    module.train(trains)
    if not trains:
        return torch.inference_mode()(lambda: module(*inputs))
    optimizer = torch.optim.SGD(module.parameters(), lr=1e-6)

    def step() -> None:
        optimizer.zero_grad()
        with bnorm.torch.save_memory() if saves_memory else contextlib.nullcontext():
            output = module(*inputs)
        (output if isinstance(output, Tensor) else output[0]).square().mean().backward()
        optimizer.step()

    return step


def layers_reached(module: Any, inputs: Inputs) -> int:
    """The executions that the library logs in a forward pass."""
    with tempfile.TemporaryFile() as log, bnorm.torch.enable(), torch.no_grad():
        stdout = os.dup(1)
        os.dup2(log.fileno(), 1)
        _core.set_verbose(1)
        module(*inputs)
        _core.set_verbose(0)
        os.dup2(stdout, 1)
        os.close(stdout)
        log.seek(0)
        return sum(b",exec," in line and b",simd:" in line for line in log)


def fused_copy(plain: Any) -> Any:
    """It shares the parameters, and so the caches treat both alike."""
    torch.compiler.reset()
    return bnorm.torch.convert(
        copy.deepcopy(plain, {id(p): p for p in plain.parameters()}), fuse=True
    )


def time_model(model: Model, seconds: float) -> list[float]:
    plain, inputs = model.make().train(model.trains), model.inputs()
    fused = fused_copy(plain)
    found = bnorm.torch.report(fused)
    reached = f"{layers_reached(fused, inputs)}/{len(found.taken) + len(found.left)}"
    modules = plain, plain, fused, torch.compile(plain, backend="bnorm")
    contenders = [(step_of(m, inputs, model.trains), i > 0) for i, m in enumerate(modules)]
    usual, speedups = race(contenders, seconds)
    label = f"{model.name}, {'training' if model.trains else 'inference'}, {len(inputs[0])}"
    print(f"{label:<48} {reached:>8} {usual * 1e3:11.1f}{ratios(speedups)}", flush=True)
    return speedups


def ratios(speedups: list[float]) -> str:
    return "".join(f"{speedup:9.2f}x" for speedup in speedups)


def chosen(models: list[Model], options: argparse.Namespace) -> list[Model]:
    return [model for model in models if options.only.lower() in model.name.lower()]


def time_models(options: argparse.Namespace) -> None:
    print(f"{'Model, step, batch':<48}   layers  PyTorch ms  enable()  and fuse   backend")
    for models in (pytorch_models.NORMALIZING, pytorch_models.CONVOLUTIONAL, pytorch_models.OTHERS):
        if results := [time_model(model, options.seconds) for model in chosen(models, options)]:
            means = [statistics.geometric_mean(column) for column in zip(*results, strict=True)]
            print(f"{'Geometric mean':<69}{ratios(means)}", flush=True)


def peak_bytes(work: Work, is_enabled: bool) -> int:
    """The most that the tensors which the work makes hold at one time."""
    with switched(is_enabled), torch.profiler.profile(profile_memory=True) as profile:
        work()
    events = profile.profiler.kineto_results.events()
    changes = sorted((e.start_ns(), e.nbytes()) for e in events if e.name() == "[memory]")
    return int(max(accumulate(size for _, size in changes)))


def measure_memory(options: argparse.Namespace) -> None:
    print(f"{'Peak memory of a training step, and its speed':<60} of PyTorch     speed")
    for model in chosen(pytorch_models.IMAGE_NETWORKS, options):
        plain, inputs = model.make(), model.inputs()
        ways = {"fuse": fused_copy(plain), "backend": torch.compile(plain, backend="bnorm")}
        contenders = {"": (step_of(plain, inputs, True), False)}
        for name, module in ways.items():
            contenders[name] = step_of(module, inputs, True), True
            contenders[f"{name} and save_memory"] = step_of(module, inputs, True, True), True
        _, speedups = race(list(contenders.values()), options.seconds)
        usual, *peaks = starmap(peak_bytes, contenders.values())
        print(f"{model.name}: {usual / 2**20:.0f} MB")
        for name, peak, speedup in zip(list(contenders)[1:], peaks, speedups, strict=True):
            print(f"  {name:<58} {peak / usual:10.2f}{ratios([speedup])}", flush=True)


def single_layers() -> Iterator[tuple[nn.Module, tuple[int, ...]]]:
    for rows in (1, 128, 4096):
        yield nn.LayerNorm(768), (rows, 768)
        yield nn.RMSNorm(768), (rows, 768)
    for shape in ((1, 64, 7, 7), (1, 256, 14, 14), (4, 64, 56, 56), (32, 256, 56, 56)):
        yield nn.BatchNorm2d(shape[1]), shape
        yield nn.GroupNorm(32, shape[1]), shape
        yield nn.InstanceNorm2d(shape[1], affine=True), shape
    yield nn.GroupNorm(32, 512), (64, 512)


def time_layer(layer: nn.Module, x: Tensor, seconds: float) -> list[float]:
    sources, diff_y = [x.requires_grad_(), *layer.parameters()], torch.randn_like(x)
    runs = max(1, min(200, 2_000_000 // x.numel()))
    speedups = []
    for trains in (False, True):
        layer.train(trains)

        def work(trains: bool = trains) -> object:
            return torch.autograd.grad(layer(x), sources, diff_y) if trains else layer(x)

        with torch.set_grad_enabled(trains):
            speedups += race([(work, False), (work, True)], seconds, runs)[1]
    return speedups


def time_layers(options: argparse.Namespace) -> None:
    print(f"{'One layer with enable()':<48} inference  training")
    for layer, shape in single_layers():
        x = torch.randn(shape)
        layouts = {"": x}
        if x.dim() == 4:
            layouts["channels last"] = x.contiguous(memory_format=torch.channels_last)
        for name, data in layouts.items():
            label = f"{type(layer).__name__} {'x'.join(map(str, shape))} {name}"
            print(f"{label:<48}{ratios(time_layer(layer, data, options.seconds / 30))}", flush=True)


def time_arrays(options: argparse.Namespace) -> None:
    x, vector = np.ones((2, 8), np.float32), np.ones(8, np.float32)
    _, mean, variance = bnorm.batch_norm(x, return_stats=True)
    calls: dict[str, Work] = {
        "layer_norm": lambda: bnorm.layer_norm(x, vector, vector),
        "batch_norm with return_stats": lambda: bnorm.batch_norm(x, return_stats=True),
        "batch_norm_backward": lambda: bnorm.batch_norm_backward(x, x, mean, variance, vector),
    }
    for name, call in calls.items():
        usual, _ = race([(call, False)], options.seconds / 30, 1000)
        print(f"{name + ' on a 2x8 array':<48}{usual * 1e6:7.1f} us")


def main() -> None:
    parts = {
        "models": time_models,
        "memory": measure_memory,
        "layers": time_layers,
        "arrays": time_arrays,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=parts, help="time only these")
    parser.add_argument("--only", default="", metavar="TEXT", help="models with this in their name")
    parser.add_argument("--seconds", type=float, default=30, help="the time for each model")
    parser.add_argument("--quick", action="store_true", help="only see that it runs")
    options = parser.parse_args()
    if options.quick:
        options.seconds = 0
    threads = torch.get_num_threads()
    print(f"PyTorch {torch.__version__}, bnorm {bnorm.__version__}, threads: {threads}")
    for name, run in parts.items():
        if options.part in (None, name):
            print()
            run(options)


if __name__ == "__main__":
    main()
