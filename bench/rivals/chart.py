"""Draws each rival's time over bnorm's as an SVG chart, with a line for each case."""

import math
from collections.abc import Iterator
from html import escape

LEFT, RIGHT, TOP, LINE = 380, 780, 62, 22
# Each has a shape too, for readers who cannot tell the colours apart.
MARKS = {
    "oneDNN": ("#0b6fb8", "m-5 0a5 5 0 1 0 10 0a5 5 0 1 0 -10 0"),
    "OpenVINO": ("#8c4fb5", "m0 -6l6 6l-6 6l-6 -6z"),
    "ONNX Runtime": ("#1b8a5a", "m-4.5 -4.5h9v9h-9z"),
    "torch.compile": ("#d55e00", "m0 -6l6 11h-12z"),
    "Eager PyTorch": ("#666666", "m0 6l6 -11h-12z"),
}


def mark(rival: str, x: float, y: float) -> str:
    colour, outline = MARKS[rival]
    return f'<path d="M{x} {y}{outline}" fill="{colour}" fill-opacity="0.85"/>'


def draw(speedups: dict[str, dict[str, float]]) -> Iterator[str]:
    """The speedups are by case, and then by rival."""
    powers = [math.log2(speedup) for case in speedups.values() for speedup in case.values()]
    lowest, highest = min(-1, math.floor(min(powers))), max(1, math.ceil(max(powers)))
    bottom = TOP + LINE * len(speedups)

    def x_of(speedup: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (math.log2(speedup) - lowest) / (highest - lowest), 1)

    yield f'<svg xmlns="http://www.w3.org/2000/svg" width="{RIGHT + 30}" height="{bottom + 25}"'
    yield ' font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>'
    yield '<text x="10" y="22" font-size="14">The time of each rival over that of bnorm.'
    yield " To the right of the black line, bnorm is faster.</text>"
    for index, rival in enumerate(MARKS):
        x = 16 + 120 * index
        yield f'{mark(rival, x, 42)}<text x="{x + 11}" y="46">{rival}</text>'
    for tick in (2.0**power for power in range(lowest, highest + 1)):
        colour = "black" if tick == 1 else "#dddddd"
        yield f'<path d="M{x_of(tick)} {TOP}V{bottom}" stroke="{colour}"/>'
        yield f'<text x="{x_of(tick)}" y="{bottom + 16}" text-anchor="middle">{tick:g}&#215;</text>'
    for line, (case, by_rival) in enumerate(speedups.items()):
        y = TOP + LINE * line + LINE // 2
        yield f'<text x="10" y="{y + 4}">{escape(case)}</text>'
        yield f'<path d="M{LEFT} {y}H{RIGHT}" stroke="#eeeeee"/>'
        yield "".join(mark(rival, x_of(speedup), y) for rival, speedup in by_rival.items())
    yield "</svg>"
