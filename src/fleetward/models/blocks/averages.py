"""Blocks that weigh a value by how long it held."""

import math
from typing import Any, ClassVar

from fleetward.models import windows
from fleetward.models.block import Block, Category, Duration, Port, parameter
from fleetward.models.steps import EARLIEST, NEVER, NOT_FINITE, Fields, helper, known, unusable
from fleetward.models.wires import FLOAT, PULSE
from fleetward.times import SECOND

VALUE = Port("value", FLOAT, "The input.")
RESET = Port("reset", PULSE, "Forgets the past.", optional=True)
SAMPLE = Port("sample", PULSE, "Forces an output.", optional=True)

#: Outputs that a block makes without input are at least this far apart.
_LEAST_WAIT = SECOND // 10
#: A step counts as reached this much early, so that rounding does not lose the last one.
_NEARLY = 1 - 1e-9


class Windowed(Block):
    category = Category.AGGREGATE
    inputs: ClassVar[tuple[Port, ...]] = (VALUE, RESET, SAMPLE)
    timers = True

    window: Duration | None = parameter("How far back it looks; by default, to the start or the reset.", None)


@helper
def _settling(now: int, fresh: Fields, window: int, state: Fields) -> int:
    """One window after the last input, the result has stopped changing."""
    if fresh.value or fresh.reset:
        state.settles = min(now + window, NEVER)
    return state.settles if state.settles > now else NEVER


@helper
def _is_news(result: float, forced: bool, step: float, state: Fields) -> bool:
    moved = result - state.last
    if forced or math.isnan(moved):
        state.last = result
    elif abs(moved) >= step * _NEARLY:
        # Timers fire on whole microseconds. The steps stay even if the overshoot is not carried on.
        state.last = state.last + math.copysign(step, moved) if abs(moved) < step * 1.001 else result
    else:
        return False
    return True


@helper
def _next_step(now: int, params: Fields, state: Fields, averaged: bool) -> int:
    scale, step = 1 if averaged else SECOND, params.output_threshold * (1 + _NEARLY) / 2
    up = windows.reaches(state, now, params.window, (state.last + step) * scale, True, averaged)
    down = windows.reaches(state, now, params.window, (state.last - step) * scale, False, averaged)
    return max(min(up, down), now + _LEAST_WAIT)


class _Stepped(Windowed):
    output_threshold: float | None = parameter(
        "Gives an output only when the result has moved this far, and then even without input.", None, gt=0
    )

    def state(self) -> dict[str, Any]:
        return {"settles": NEVER, "last": math.nan} | windows.past(self.window)


class Average(_Stepped):
    """The mean over time. A value holds until the next, so a new one has no weight yet.

    Without an output threshold, it gives an output for each input, and one more a window after the last.
    """

    aliases = ("mean",)
    outputs = (Port("average", FLOAT, "The mean."),)

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if not math.isfinite(inputs.value):
            return NOT_FINITE if known(inputs.value) else NEVER
        windows.follow(state, now, inputs.value, fresh.reset, params.window)
        mean = windows.mean(state, now, params.window)
        if math.isnan(params.output_threshold):
            out.average = mean
            return _settling(now, fresh, params.window, state)
        if _is_news(mean, fresh.sample or fresh.reset, params.output_threshold, state):
            out.average = mean
        return _next_step(now, params, state, True)


class Integral(_Stepped):
    """The sum of each value times the seconds for which it held, such as energy from power."""

    outputs = (Port("integral", FLOAT, "The sum."),)

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if not math.isfinite(inputs.value):
            return NOT_FINITE if known(inputs.value) else NEVER
        windows.follow(state, now, inputs.value, fresh.reset, params.window)
        held = state.held * windows.covered(state, now, params.window)
        integral = (windows.excess(state, now, params.window) + held) / SECOND
        if math.isnan(params.output_threshold):
            out.integral = integral
            return _settling(now, fresh, params.window, state)
        if _is_news(integral, fresh.sample or fresh.reset, params.output_threshold, state):
            out.integral = integral
        return _next_step(now, params, state, False)


class StandardDeviation(Windowed):
    """How much a value has varied over time.

    It gives an output for each input, and each twentieth of the window until the last input fills it.
    """

    outputs = (Port("standard_deviation", FLOAT, "The spread."), Port("variance", FLOAT, "Its square."))

    def state(self) -> dict[str, Any]:
        return {"settles": NEVER} | windows.past(self.window, spread=True)

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if not math.isfinite(inputs.value):
            return NOT_FINITE if known(inputs.value) else NEVER
        windows.follow(state, now, inputs.value, fresh.reset, params.window)
        variance = windows.variance(state, now, params.window, windows.mean(state, now, params.window))
        out.standard_deviation, out.variance = math.sqrt(variance), variance
        settles = _settling(now, fresh, params.window, state)
        return (
            NEVER if settles == NEVER else min(settles, now + max(windows.width(params.window), _LEAST_WAIT))
        )


class ZScore(Windowed):
    """How many standard deviations each value lies from the device's own recent mean.

    It is silent while the past is too short, or has not varied at all.
    """

    inputs = (VALUE, RESET)
    outputs = (
        Port("score", FLOAT, "Positive above the mean."),
        Port("average", FLOAT, "The mean before this value."),
        Port("standard_deviation", FLOAT, "The spread before this value."),
    )
    timers = False

    window: Duration = parameter("How much of the past to compare with.")
    warm_up: Duration | None = parameter("How much past it needs; by default, the whole window.", None)

    def state(self) -> dict[str, Any]:
        return windows.past(self.window, spread=True)

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if not math.isfinite(inputs.value):
            return NOT_FINITE if known(inputs.value) else NEVER
        windows.follow(state, now, inputs.value, fresh.reset, params.window)
        if windows.covered(state, now, params.window) >= min(params.warm_up, params.window):
            mean = windows.mean(state, now, params.window)
            deviation = math.sqrt(windows.variance(state, now, params.window, mean))
            out.average, out.standard_deviation = mean, deviation
            if deviation > 1e-12 * max(abs(mean), abs(inputs.value)):
                out.score = (inputs.value - mean) / deviation
        return NEVER


@helper
def _fit(state: Fields, middle: float, value: float, length: int) -> None:
    """Adds a weighted point to a regression of value on time."""
    state.weight += length
    share, ahead = length / state.weight, middle - state.time
    state.time += share * ahead
    state.level += share * (value - state.level)
    state.covariance += length * ahead * (value - state.level)
    state.spread += length * ahead * (middle - state.time)


class Gradient(Windowed):
    """The slope of the line that best fits the value over time, in units per second.

    It gives an output for each input from the third, and one more a window after the last.
    """

    outputs = (Port("gradient", FLOAT, "The slope."),)

    def state(self) -> dict[str, Any]:
        sums = dict.fromkeys(("weight", "time", "level", "covariance", "spread"), 0.0)
        return {"settles": NEVER} | sums | windows.past(self.window)

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if not math.isfinite(inputs.value):
            return NOT_FINITE if known(inputs.value) else NEVER
        if fresh.reset or not windows.started(state):
            windows.restart(state, now)
        if fresh.reset or params.window != NEVER:
            state.weight = state.time = state.level = state.covariance = state.spread = 0.0
        held, length = state.held, now - state.edges[state.count]
        windows.replace(state, now, inputs.value, params.window)
        if params.window == NEVER and length:
            _fit(state, now - state.edges[0] - length / 2, held, length)
        elif params.window != NEVER:
            for span in range(state.count):
                length = windows.within(state, span, now - params.window)
                if length:
                    _fit(state, state.edges[span + 1] - now - length / 2, state.means[span], length)
        if state.spread > 0:
            out.gradient = state.covariance / state.spread * SECOND
        elif windows.covered(state, now, params.window) == params.window:
            out.gradient = 0.0
        return _settling(now, fresh, params.window, state)


class ExponentialAverage(Block):
    """A smoothed value that needs no window. Give `alpha` for evenly spaced input, or else `half_life`."""

    category = Category.AGGREGATE
    inputs = (VALUE, RESET)
    outputs = (Port("average", FLOAT, "The smoothed value, for each input."),)

    alpha: float | None = parameter("The weight of each new value, above 0 and up to 1.", None, gt=0, le=1)
    half_life: Duration | None = parameter("The time in which the past loses half its weight.", None)

    def model_post_init(self, context: Any) -> None:
        if (self.alpha is None) == (self.half_life is None):
            raise ValueError("give either alpha or half_life")

    def state(self) -> dict[str, Any]:
        return {"average": 0.0, "time": EARLIEST}

    def memory(self) -> int:
        return 10 * (self.half_life or 0)

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if unusable(inputs.value):
            return NOT_FINITE
        if fresh.reset:
            state.time = EARLIEST
        if fresh.value:
            if state.time == EARLIEST:
                state.average = inputs.value
            elif params.half_life == NEVER:
                state.average += params.alpha * (inputs.value - state.average)
            else:
                weight = -math.expm1(-math.log(2) * (now - state.time) / params.half_life)
                state.average += weight * (inputs.value - state.average)
            state.time = now
            out.average = state.average
        return NEVER
