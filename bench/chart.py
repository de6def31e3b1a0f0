"""Draws the benchmark's speedups over oneDNN as an SVG chart, one dot for each row.

Usage: ./dev bench --csv | python3 bench/chart.py > doc/speedup.svg
"""

import csv
import math
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator

LEFT, RIGHT, TOP, LINE = 215, 700, 40, 22
COLOURS = {"JIT": "#0b6fb8", "plain": "#c26100", "reference": "#777777"}
PASSES = ("inference", "training", "backward")

Groups = dict[tuple[str, str], list[float]]


def kernel_of(implementation: str) -> str:
    return "JIT" if "jit" in implementation else "reference" if "ref" in implementation else "plain"


def read_speedups(lines: Iterable[str]) -> Groups:
    """By oneDNN's kind of kernel and the pass."""
    groups: Groups = defaultdict(list)
    for row in csv.DictReader(lines):
        if row.get("onednn_us"):
            speedup = float(row["onednn_us"]) / float(row["bnorm_us"])
            groups[kernel_of(row["onednn_impl"]), row["pass"]].append(speedup)
    return groups


def draw(groups: Groups) -> Iterator[str]:
    keys = [(kernel, name) for kernel in COLOURS for name in PASSES if (kernel, name) in groups]
    powers = [math.log2(speedup) for speedups in groups.values() for speedup in speedups]
    lowest, highest = min(0, math.floor(min(powers))), max(1, math.ceil(max(powers)))
    bottom = TOP + LINE * len(keys)

    def x_of(speedup: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (math.log2(speedup) - lowest) / (highest - lowest), 1)

    yield f'<svg xmlns="http://www.w3.org/2000/svg" width="{RIGHT + 30}" height="{bottom + 25}"'
    yield ' font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>'
    yield '<text x="10" y="22" font-size="14">Speedup over oneDNN: rows, and geometric means</text>'
    for tick in (2.0**power for power in range(lowest, highest + 1)):
        colour = "black" if tick == 1 else "#dddddd"
        yield f'<path d="M{x_of(tick)} {TOP}V{bottom}" stroke="{colour}"/>'
        yield f'<text x="{x_of(tick)}" y="{bottom + 16}" text-anchor="middle">{tick:g}&#215;</text>'
    for line, (kernel, name) in enumerate(keys):
        y = TOP + LINE * line + LINE // 2
        mean = statistics.geometric_mean(groups[kernel, name])
        yield f'<text x="10" y="{y + 4}">Its {kernel} code, {name}</text>'
        yield f'<g fill="{COLOURS[kernel]}" fill-opacity="0.5">'
        yield "".join(f'<circle cx="{x_of(s)}" cy="{y}" r="4"/>' for s in groups[kernel, name])
        yield f'</g><path d="M{x_of(mean)} {y - 8}v16" stroke="black" stroke-width="2"/>'
    yield "</svg>"


def main() -> None:
    groups = read_speedups(sys.stdin)
    if not groups:
        sys.exit("chart.py: the input has no row with a time for oneDNN; see ./dev bench --csv")
    print("\n".join(draw(groups)))


if __name__ == "__main__":
    main()
