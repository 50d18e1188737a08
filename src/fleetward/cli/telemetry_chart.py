"""A line chart in Braille dots, for a terminal."""

from collections.abc import Callable, Sequence
from itertools import pairwise

_ROWS = 12
_DOTS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))


def draw(points: Sequence[tuple[float, float]], width: int, show_time: Callable[[float], str]) -> list[str]:
    """`points` are times and values, in order of time."""
    first, last = points[0][0], points[-1][0]
    low, high = min(value for _, value in points), max(value for _, value in points)
    labels = [f"{high:.6g}", *[""] * (_ROWS - 2), f"{low:.6g}"]
    margin = max(map(len, labels))
    columns = max(10, width - margin - 2)
    dots = [
        (
            round((time - first) / (last - first or 1) * (2 * columns - 1)),
            round((high - value) / (high - low or 1) * (4 * _ROWS - 1)),
        )
        for time, value in points
    ]
    cells = [[0x2800] * columns for _ in labels]
    for (x, y), (next_x, next_y) in pairwise([dots[0], *dots]):
        steps = max(next_x - x, abs(next_y - y), 1)
        for step in range(steps + 1):
            across, down = x + round((next_x - x) * step / steps), y + round((next_y - y) * step / steps)
            cells[down // 4][across // 2] |= _DOTS[down % 4][across % 2]
    lines = [f"{label:>{margin}} │{''.join(map(chr, row))}" for label, row in zip(labels, cells, strict=True)]
    left = show_time(first)
    return [*lines, f"{'':{margin}}  {left}{show_time(last):>{max(columns - len(left), 1)}}"]
