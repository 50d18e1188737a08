"""Blocks that count values, or find their extremes."""

import math
from typing import Any, Literal

import numpy as np

from fleetward.models import windows
from fleetward.models.block import Block, Category, Port, parameter
from fleetward.models.blocks.averages import RESET, VALUE, Windowed
from fleetward.models.steps import ABSENT, FIRE, NEVER, NOT_FINITE, Fields, helper, known, unusable, word
from fleetward.models.wires import ANY, BOOLEAN, FLOAT, PULSE


@helper
def _greatest(values: Any, ends: Any, count: int, now: int, replaced: float, window: int) -> int:
    """Keeps the replaced values that may yet be the greatest, in falling order. Returns how many there are.

    Those that end in the same twentieth of a window are one entry, the greatest with the latest end.
    """
    gone = 0
    while gone < count and not now < ends[gone] <= now + window:  # the device's window may have shrunk
        gone += 1
    if gone:
        count -= gone
        for at in range(count):
            values[at], ends[at] = values[at + gone], ends[at + gone]
    if not math.isnan(replaced):
        while count and values[count - 1] <= replaced:
            count -= 1
        end, width = min(now + window, NEVER), windows.width(window)
        if not count or (ends[count - 1] < end - end % width and count < len(values)):
            values[count] = replaced
            count += 1
        ends[count - 1] = end
    return count


class MinMax(Windowed):
    """The least and greatest value. It gives an output when either changes, also by leaving the window."""

    inputs = (VALUE, RESET)
    outputs = (Port("min", FLOAT, "The least."), Port("max", FLOAT, "The greatest."))

    def state(self) -> dict[str, Any]:
        size = windows.capacity(self.window)
        return {"held": math.nan, "min": math.nan, "max": math.nan, "low_count": 0, "high_count": 0} | {
            "lows": np.zeros(size),
            "low_ends": np.zeros(size, int),
            "highs": np.zeros(size),
            "high_ends": np.zeros(size, int),
        }

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if not math.isfinite(inputs.value):
            return NOT_FINITE if known(inputs.value) else NEVER
        if fresh.reset:
            state.low_count = state.high_count = 0
            state.held = state.min = math.nan
        replaced = math.nan if state.held == inputs.value else state.held
        state.low_count = _greatest(
            state.lows, state.low_ends, state.low_count, now, -replaced, params.window
        )
        state.high_count = _greatest(
            state.highs, state.high_ends, state.high_count, now, replaced, params.window
        )
        least = most = state.held = inputs.value
        wake = NEVER
        if state.low_count and -state.lows[0] < least:
            least, wake = -state.lows[0], state.low_ends[0]
        if state.high_count and state.highs[0] > most:
            most, wake = state.highs[0], min(wake, state.high_ends[0])
        if least != state.min or most != state.max:
            out.min = state.min = least
            out.max = state.max = most
        return wake


def _buckets(window: int | None, *sums: str) -> dict[str, Any]:
    """Each bucket holds the samples of a twentieth of the window, and empties whole at its end."""
    size = windows.capacity(window)
    return {"ends": np.zeros(size, int), "counts": np.zeros(size)} | {name: np.zeros(size) for name in sums}


@helper
def _expire(state: Fields, now: int, reset: bool) -> bool:
    expired = False
    for at in range(len(state.counts)):
        if state.counts[at] and (reset or state.ends[at] <= now):
            state.counts[at], expired = 0, not reset
    return expired


@helper
def _count_in(state: Fields, now: int, window: int) -> int:
    """Counts a sample, and returns its bucket."""
    index = now // windows.width(window)
    at = index % len(state.counts)
    state.ends[at] = NEVER if window == NEVER else (index + 1) * windows.width(window) + window
    state.counts[at] += 1
    return at


@helper
def _next_end(state: Fields) -> int:
    end = NEVER
    for at in range(len(state.counts)):
        if state.counts[at]:
            end = min(end, state.ends[at])
    return end


class DiscreteStatistics(Windowed):
    """Statistics that weigh all samples alike. Samples stay up to a twentieth longer than the window.

    With `sample` wired, it samples the value on each pulse, and divides the variance by N-1.
    """

    inputs = (
        VALUE,
        Port("sample", PULSE, "Takes a sample; if unwired, each input is one.", optional=True),
        RESET,
    )
    outputs = (
        Port("sum", FLOAT, "Their sum."),
        Port("count", FLOAT, "How many there are."),
        Port("average", FLOAT, "Their mean."),
        Port("standard_deviation", FLOAT, "Their spread."),
        Port("min", FLOAT, "The least."),
        Port("max", FLOAT, "The greatest."),
    )

    def state(self) -> dict[str, Any]:
        return _buckets(self.window, "sums", "squares", "lows", "highs")

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        changed, value = _expire(state, now, fresh.reset), inputs.value
        if unusable(value):
            return NOT_FINITE
        if known(value) and (fresh.sample or not params.sample_wired):  # noqa: SIM102
            if fresh.value or (fresh.sample and not fresh.reset):
                at, changed = _count_in(state, now, params.window), True
                before = state.counts[at] - 1
                if before:
                    state.squares[at] += (value - state.sums[at] / before) ** 2 * before / (before + 1)
                    state.sums[at] += value
                    state.lows[at], state.highs[at] = min(state.lows[at], value), max(state.highs[at], value)
                else:
                    state.squares[at], state.sums[at], state.lows[at], state.highs[at] = (
                        0.0,
                        value,
                        value,
                        value,
                    )
        count, total, squares, least, most = 0.0, 0.0, 0.0, math.inf, -math.inf
        for at in range(len(state.counts)):
            if state.counts[at]:
                count, total = count + state.counts[at], total + state.sums[at]
                least, most = min(least, state.lows[at]), max(most, state.highs[at])
        if changed and count:
            for at in range(len(state.counts)):
                if state.counts[at]:
                    gap = state.sums[at] / state.counts[at] - total / count
                    squares += state.squares[at] + state.counts[at] * gap * gap
            out.sum, out.count, out.average, out.min, out.max = total, count, total / count, least, most
            if count > params.sample_wired:
                out.standard_deviation = math.sqrt(squares / (count - params.sample_wired))
        return _next_end(state)


class CrossingCounter(Windowed):
    """Counts how often a value crosses a threshold. A value that equals the threshold stays on its side."""

    category = Category.CALCULATION
    inputs = (VALUE, RESET, Port("sample", BOOLEAN, "Forces an output.", optional=True))
    outputs = (Port("count", FLOAT, "Crossings in the window."), Port("crossing", PULSE, "On each one."))

    threshold: float = parameter("The level. The default suits a boolean.", 0.5)
    direction: Literal["up", "down", "both"] = parameter("Which crossings count.", "up")

    def state(self) -> dict[str, Any]:
        return {"side": 0} | _buckets(self.window)

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        changed = (
            _expire(state, now, fresh.reset) or fresh.reset != 0 or (fresh.sample != 0 and inputs.sample != 0)
        )
        side = int(inputs.value > params.threshold) - int(inputs.value < params.threshold)
        if side and side != state.side:
            if state.side and not (params.direction_down if side > 0 else params.direction_up):
                _count_in(state, now, params.window)
                out.crossing, changed = FIRE, True
            changed |= state.side == 0
            state.side = side
        if changed:
            out.count = 0.0
            for count in state.counts:
                out.count += count
        return _next_end(state)


@helper
def _count_up(count: int, maximum: int, loop: bool) -> int:
    return count + 1 if count < maximum or not maximum else 1 if loop else maximum


class Counter(Block):
    """Counts its inputs, and how many in a row were the same."""

    category = Category.AGGREGATE
    inputs = (
        Port("value", ANY, "What to count."),
        Port("reset", BOOLEAN, "Zeroes both counts.", optional=True),
    )
    outputs = (Port("count", FLOAT, "All inputs."), Port("number_same", FLOAT, "Equal inputs in a row."))

    maximum: int = parameter("The highest count; 0 for no limit.", 0, ge=0, lt=2**53)
    loop: bool = parameter("Whether the count then starts again at 1, or stays.", True)
    maximum_same: int = parameter("Likewise, for `number_same`.", 0, ge=0, lt=2**53)
    loop_same: bool = parameter("Likewise, for `number_same`.", True)

    def state(self) -> dict[str, Any]:
        return {"count": 0, "same": 0, "last": ABSENT}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if fresh.reset and inputs.reset:
            state.count = state.same = 0
        elif not fresh.value:
            return NEVER
        if fresh.value:
            same = state.same if word(inputs.value) == word(state.last) else 0
            state.count = _count_up(state.count, params.maximum, params.loop)
            state.same, state.last = _count_up(same, params.maximum_same, params.loop_same), inputs.value
        out.count, out.number_same = state.count, state.same
        return NEVER
