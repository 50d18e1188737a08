"""The recent past of a value that holds until it is replaced, in fixed memory.

The past is a row of spans, each with its mean. A value that holds for a twentieth of the window or longer
has a span to itself, so slow input is exact. Faster input shares spans a twentieth long, and the one that
is leaving the window counts pro rata. Without a window there is one span, which never ends.
"""

import math
from typing import Any

import numpy as np

from fleetward.models.steps import EARLIEST, NEVER, Fields, helper

PARTS = 20


def capacity(window: int | None) -> int:
    """The window may hold part of an old span, and the start of a new one."""
    return 1 if window is None else PARTS + 2


def past(window: int | None, spread: bool = False) -> dict[str, Any]:
    """The state for the functions below. Span `i` runs from `edges[i]` to `edges[i + 1]`.

    `held` has held since the last edge. `spreads` are the variances within spans, for blocks that need them.
    """
    size = capacity(window)
    return {
        "count": 0,
        "held": math.nan,
        "edges": np.full(size + 1, EARLIEST),
        "means": np.zeros(size),
        "spreads": np.zeros(size if spread else 1),
    }


@helper
def width(window: int) -> int:
    return NEVER if window == NEVER else (window + PARTS - 1) // PARTS


@helper
def started(state: Fields) -> bool:
    return not math.isnan(state.held)


@helper
def restart(state: Fields, now: int) -> None:
    state.count = 0
    state.edges[0] = now


@helper
def replace(state: Fields, now: int, value: float, window: int) -> None:
    """Ends the time for which the last value held, and holds `value` from now."""
    if not started(state):
        restart(state, now)
    count, edges, means, spreads = state.count, state.edges, state.means, state.spreads
    with_spread = len(spreads) == len(means)
    length = edges[count] - edges[count - 1] if count else NEVER
    if length < width(window):
        extra = min(now - edges[count], width(window) - length)
        weight, gap = extra / (length + extra), state.held - means[count - 1]
        means[count - 1] += weight * gap
        if with_spread:
            spreads[count - 1] = (1 - weight) * (spreads[count - 1] + weight * gap * gap)
        edges[count] += extra
    if edges[count] < now:
        gone = int(count == len(means))  # it is only full if the device's window has grown
        while gone < count and edges[gone + 1] <= now - window:
            gone += 1
        if gone:
            count -= gone
            for at in range(count):
                edges[at], means[at] = edges[at + gone], means[at + gone]
                if with_spread:
                    spreads[at] = spreads[at + gone]
            edges[count] = edges[count + gone]
        means[count], edges[count + 1] = state.held, now
        if with_spread:
            spreads[count] = 0.0
        state.count = count + 1
    state.held = value


@helper
def follow(state: Fields, now: int, value: float, reset: bool, window: int) -> None:
    """Takes in a block's latched value and its reset."""
    if reset:
        restart(state, now)
    if value != state.held:
        replace(state, now, value, window)


@helper
def covered(state: Fields, now: int, window: int) -> int:
    """How much of the window has had a value."""
    return min(int(now - state.edges[0]), window)


@helper
def within(state: Fields, span: int, since: int) -> int:
    return max(int(state.edges[span + 1] - max(state.edges[span], since)), 0)


@helper
def excess(state: Fields, now: int, window: int) -> float:
    """The integral over the window of the value less the one now held, which is exactly 0 if it is steady."""
    total: float = 0.0
    for span in range(state.count):
        total += within(state, span, now - window) * (state.means[span] - state.held)
    return total


@helper
def mean(state: Fields, now: int, window: int) -> float:
    length = covered(state, now, window)
    return float(state.held + excess(state, now, window) / length if length else state.held)


@helper
def variance(state: Fields, now: int, window: int, centre: float) -> float:
    length = covered(state, now, window)
    total: float = min(now - state.edges[state.count], window) * (state.held - centre) ** 2
    for span in range(state.count):
        total += within(state, span, now - window) * (state.spreads[span] + (state.means[span] - centre) ** 2)
    return total / length if length else 0.0


@helper
def reaches(state: Fields, now: int, window: int, level: float, rising: bool, averaged: bool) -> int:
    """When the mean, or else the integral over microseconds, will reach `level` if no input comes."""
    length, sign = covered(state, now, window), 1.0 if rising else -1.0
    base = level if averaged else 0.0
    # What is short of the level is linear in time between the instants at which an edge leaves the window.
    short = -sign * (excess(state, now, window) + (state.held - base) * length - (level - base))
    time = now
    for edge in range(state.count + 1):
        end = NEVER if window == NEVER else int(state.edges[edge]) + window
        if end > time:
            rate = sign * (state.held - (state.means[edge - 1] if edge else base))
            if rate > 0 and short <= rate * (end - time) and short / rate < NEVER / 2:
                return time + int(np.ceil(max(short, 0.0) / rate))
            short -= rate * (end - time)
            time = end
    return NEVER
