"""Times the Python package beside PyTorch's CPU kernels, in turns in one process."""

import argparse
import copy
import statistics
import time
from collections.abc import Callable

import bnorm
import bnorm.torch
import timm
import torch
from torch import Tensor, nn

# Channels and side.
RESNET50 = (
    (64, 112),
    (64, 56),
    (256, 56),
    (128, 28),
    (512, 28),
    (256, 14),
    (1024, 14),
    (512, 7),
    (2048, 7),
)
FORMATS = {"nchw": torch.contiguous_format, "nhwc": torch.channels_last}

Work = Callable[[], object]


def compare(label: str, theirs: Work, ours: Work, turns: int, runs: int = 3) -> float:
    """Prints the two medians, and returns the speedup."""
    samples: list[list[float]] = [[], []]
    for _ in range(turns):
        for work, times in zip((theirs, ours), samples, strict=True):
            work()
            for _ in range(runs):
                start = time.perf_counter()
                work()
                times.append(time.perf_counter() - start)
    slow, fast = map(statistics.median, samples)
    print(f"{label:<42} {slow * 1e3:10.3f} {fast * 1e3:10.3f} {slow / fast:7.2f}x", flush=True)
    return slow / fast


def both_passes(module: nn.Module, x: Tensor) -> Work:
    diff_dst = torch.randn_like(module(x))
    inputs = [t for t in (x, *module.parameters()) if t.requires_grad]
    return lambda: torch.autograd.grad(module(x), inputs, diff_dst)


def compare_modules(label: str, module: nn.Module, x: Tensor, turns: int, runs: int = 3) -> float:
    converted = bnorm.torch.convert(copy.deepcopy(module))
    return compare(label, both_passes(module, x), both_passes(converted, x), turns, runs)


def compare_layer_norm_over_channels(batch: int, turns: int) -> None:
    x, scale, shift = torch.randn(batch, 96, 56, 56), torch.randn(96), torch.randn(96)

    def permuting() -> Tensor:
        y = nn.functional.layer_norm(x.permute(0, 2, 3, 1), (96,), scale, shift)
        return y.permute(0, 3, 1, 2)

    def direct() -> object:
        return bnorm.layer_norm(x, scale, shift, axis=1)

    compare(f"layer norm over C of {batch}x96x56x56", permuting, direct, turns)
    compare("  with PyTorch's result back in nchw", lambda: permuting().contiguous(), direct, turns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="small batches, only to see that it runs"
    )
    batch, turns = (2, 1) if parser.parse_args().quick else (32, 5)
    print(
        f"PyTorch {torch.__version__}, bnorm {bnorm.__version__},",
        f"threads: {torch.get_num_threads()}",
    )
    print(f"{'':<42} PyTorch ms   bnorm ms  speedup")
    speedups = []
    for name, memory_format in FORMATS.items():
        for channels, side in RESNET50:
            x = torch.randn(batch, channels, side, side).contiguous(memory_format=memory_format)
            label = f"both passes, {batch}x{channels}x{side}x{side} {name}"
            speedups.append(
                compare_modules(label, nn.BatchNorm2d(channels), x.requires_grad_(), turns)
            )
    print(f"{'geometric mean':<64} {statistics.geometric_mean(speedups):7.2f}x")
    compare_layer_norm_over_channels(batch, turns)
    for name, memory_format in FORMATS.items():
        model = timm.create_model("resnet50")
        model.to(memory_format=memory_format)  # type: ignore[call-overload]
        images = torch.randn(batch // 2, 3, 224, 224).contiguous(memory_format=memory_format)
        compare_modules(
            f"all of ResNet-50, batch {batch // 2}, {name}", model, images, (turns + 1) // 2, 1
        )


if __name__ == "__main__":
    main()
