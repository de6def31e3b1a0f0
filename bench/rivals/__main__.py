"""Times bnorm beside its rivals, and prints a table with the time of one layer in each."""

import argparse
import ctypes
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from c_api import Library

from rivals import chart
from rivals.cases import CASES, TIMES, Case, Inputs, Pair, Run, expected, pair_of_chains
from rivals.libraries import BLOCKED_TAGS, LibraryChain
from rivals.pytorch import pytorch_pair
from rivals.runtimes import THREADS, onnxruntime_chain, openvino_chain, spellings_of

RIVALS = tuple(chart.MARKS)
TOLERANCE = 1e-3  # Of the largest result. It tells a wrong formula, and lets any rounding pass.
TURN = 0.03  # Seconds.

Way = tuple[str, str]  # A contender, and its layout or spelling.


class Contenders:
    def __init__(self, libbnorm: str, libdnnl: str, runner: str) -> None:
        self.bnorm = partial(LibraryChain, Library(libbnorm, "bnorm"), ctypes.CDLL(runner))
        self.onednn = partial(LibraryChain, Library(libdnnl, "dnnl"), ctypes.CDLL(runner))

    def ways(self, case: Case, inputs: Inputs) -> Iterator[tuple[Way, Callable[[], Pair]]]:
        def chains(chain: Callable[..., Run], *settings: object) -> Callable[[], Pair]:
            return partial(pair_of_chains, case, partial(chain, case, inputs, *settings))

        # oneDNN has fast kernels for blocked layouts only in batch normalization.
        for layout in (*case.layouts, *(BLOCKED_TAGS if case.kind == "batch" else ())):
            yield ("bnorm", layout), chains(self.bnorm, layout, True)
            yield ("oneDNN", layout), chains(self.onednn, layout, False)
            if case.activation:
                yield ("oneDNN", f"{layout}, fused"), chains(self.onednn, layout, True)
        for layout in case.layouts:
            yield ("torch.compile", layout), partial(pytorch_pair, case, inputs, layout, True)
            yield ("Eager PyTorch", layout), partial(pytorch_pair, case, inputs, layout, False)
        for spelling in spellings_of(case):
            yield ("OpenVINO", spelling), chains(openvino_chain, spelling)
            yield ("ONNX Runtime", spelling), chains(onnxruntime_chain, spelling)

    def checked_pairs(self, case: Case, inputs: Inputs) -> Iterator[tuple[Way, Pair]]:
        """A rival's way that fails or gives a wrong result is reported, and left out."""
        right = cache(partial(expected, case, inputs))
        for (contender, how), make_pair in self.ways(case, inputs):
            try:
                pair = make_pair()
                check(pair.long(), right(pair.links))
            except Exception as error:
                if contender == "bnorm":
                    raise
                reason = " ".join(str(error).split())[:300]
                print(f"{case}: {contender} ({how}) is left out: {reason}", file=sys.stderr)
            else:
                yield (contender, how), pair


def check(result: Any, right: Any) -> None:
    error = np.abs(result.reshape(right.shape) - right).max() / np.abs(right).max()
    if not error < TOLERANCE:
        raise ArithmeticError(f"its result is off by {error:.2g} of the largest value")


def seconds_of(run: Run) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def wait_for_quiet() -> None:
    """Waits up to a second for the threads of the turn before to stop spinning."""
    for _ in range(100):
        start = time.process_time()
        time.sleep(0.01)
        if time.process_time() - start < 0.001:
            return


def take_turn(pair: Pair) -> float:
    """Returns the seconds of one link."""
    wait_for_quiet()
    pair.long(), pair.short()
    differences: list[float] = []
    deadline = time.perf_counter() + TURN
    while len(differences) < 3 or time.perf_counter() < deadline:
        differences.append(seconds_of(pair.long) - seconds_of(pair.short))
    # On a busy machine, noise can make the difference negative.
    return max(statistics.median(differences) / pair.extra_links, 1e-9)


def measure(contenders: Contenders, case: Case, turns: int, verbose: bool) -> dict[str, float]:
    """The seconds that each contender takes in its fastest way."""
    inputs = Inputs(case)
    pairs = dict(contenders.checked_pairs(case, inputs))
    rounds = [{way: take_turn(pair) for way, pair in pairs.items()} for _ in range(turns)]
    fastest: dict[str, float] = {}
    for contender, how in pairs:
        seconds = statistics.median(times[contender, how] for times in rounds)
        fastest[contender] = min(seconds, fastest.get(contender, seconds))
        if verbose:
            print(f"  {contender} ({how}): {microseconds(seconds)}", file=sys.stderr)
    return fastest


def microseconds(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds * 1e6:.{2 if seconds < 1e-5 else 0}f}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev rivals", description=__doc__)
    for library in ("libbnorm", "libdnnl", "runner"):
        parser.add_argument(f"--{library}", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--only", default="", help="time the cases whose names have this text")
    parser.add_argument("--turns", type=int, default=15, help="for each contender (default 15)")
    parser.add_argument("--chart", type=Path, help="also draw the results into this SVG file")
    parser.add_argument("--verbose", action="store_true", help="print the time of every way")
    options = parser.parse_args()
    cases = [case for case in CASES if options.only in str(case)]
    if not cases or options.turns < 1:
        parser.error(
            "--turns must be at least 1, and --only a part of one of:\n"
            + "\n".join(map(str, CASES))
        )
    contenders = Contenders(options.libbnorm, options.libdnnl, options.runner)
    versions = ", ".join(f"{name} {version(name)}" for name in ("openvino", "onnxruntime", "torch"))
    print(f"Microseconds on {THREADS} threads, with {versions}\n")
    print("| Case | bnorm |", " | ".join(RIVALS), "| Over the fastest |")
    print("|---" * (len(RIVALS) + 3) + "|")
    speedups = {}
    for case in cases:
        seconds = measure(contenders, case, options.turns, options.verbose)
        speedups[str(case)] = {
            name: seconds[name] / seconds["bnorm"] for name in RIVALS if name in seconds
        }
        times = " | ".join(microseconds(seconds.get(name)) for name in ("bnorm", *RIVALS))
        print(
            f"| {case} | {times} | {min(speedups[str(case)].values()):.2f}{TIMES} |",
            flush=True,
        )
    mean = statistics.geometric_mean(min(case.values()) for case in speedups.values())
    print(f"| **Geometric mean** |{' |' * (len(RIVALS) + 1)} **{mean:.2f}{TIMES}** |")
    if options.chart:
        options.chart.write_text("\n".join(chart.draw(speedups)) + "\n", encoding="utf-8")


main()
