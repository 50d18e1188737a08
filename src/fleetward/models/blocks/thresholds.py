"""Blocks that say where a value stands against limits."""

import math
from typing import Any, Literal, Self

from pydantic import JsonValue, model_validator

from fleetward.models.block import Block, Category, Duration, Port, parameter
from fleetward.models.blocks.averages import RESET, VALUE
from fleetward.models.steps import FIRE, NEVER, Fields, failure
from fleetward.models.wires import ANY, BOOLEAN, FLOAT, PULSE, STRING

_NAN = failure("the value is NaN")
_UNKNOWN = -2


class Threshold(Block):
    """Compares a value with a limit. Hysteresis and a minimum duration keep a noisy value from flapping."""

    category = Category.CALCULATION
    inputs = (VALUE, RESET)
    outputs = (
        Port("breached", BOOLEAN, "Whether the limit is breached."),
        Port("within", BOOLEAN, "Whether it is not."),
        Port("crossed", PULSE, "On each change between the two."),
    )

    value: float = parameter("The limit.")
    direction: Literal["above", "above_or_equal", "below", "below_or_equal", "crossing"] = parameter(
        "Which values breach it. `crossing` is `above`, for use with `crossed`.", "above"
    )
    hysteresis: float = parameter(
        "How far back past the limit the value must come to end a breach.", 0.0, ge=0
    )
    duration: Duration | None = parameter(
        "How long a breach must last to count, with or without input.", None
    )

    def has_timers(self) -> bool:
        return self.duration is not None

    def state(self) -> dict[str, Any]:
        return {"side": _UNKNOWN, "counts_at": NEVER}

    def constants(self) -> dict[str, Any]:
        """Every direction becomes "strictly above": mirrored if need be, and from the float just below."""
        sign = -1.0 if self.direction.startswith("below") else 1.0
        begins, ends = sign * self.value, sign * self.value - self.hysteresis
        if self.direction.endswith("equal"):
            begins, ends = math.nextafter(begins, -math.inf), math.nextafter(ends, -math.inf)
        return {"sign": sign, "begins": begins, "ends": ends, "duration": self.duration or 0}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if fresh.reset:
            state.side, state.counts_at = _UNKNOWN, NEVER
            if not fresh.value:
                return NEVER
        if math.isnan(inputs.value):
            return _NAN
        value, wake = params.sign * inputs.value, NEVER
        breached = (value > params.begins) | ((value > params.ends) & (state.side == 1))
        if params.duration:
            state.counts_at = min(state.counts_at, now + params.duration) if breached else NEVER
            if breached and state.counts_at > now:
                if state.side == _UNKNOWN:
                    return int(state.counts_at)
                breached, wake = False, state.counts_at
        # The side differs from one device to the next, but seldom changes. So the one branch is on a change.
        out.breached, out.within = 1.0 * state.side, 1.0 - state.side
        if state.side != breached:
            if state.side != _UNKNOWN:
                out.crossed = FIRE
            out.breached, out.within, state.side = 1.0 * breached, 1.0 - breached, breached
        return wake


class Range(Block):
    """Whether a value lies in a range. Jumping over the range counts as crossing it."""

    category = Category.CALCULATION
    inputs = (VALUE, RESET)
    outputs = (
        Port("out", BOOLEAN, "Whether it is outside."),
        Port("in", BOOLEAN, "Whether it is inside."),
        Port("crossed", PULSE, "On passing either end."),
    )

    lower: float | None = parameter("The lower end.", None)
    upper: float | None = parameter("The upper end.", None)
    include_lower: bool = parameter("Whether the lower end is inside.", True)
    exclude_upper: bool = parameter("Whether the upper end is outside.", True)

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_ends(self.lower, self.upper)
        return self

    def state(self) -> dict[str, Any]:
        return {"side": _UNKNOWN}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if fresh.reset:
            state.side = _UNKNOWN
        if fresh.value:
            value = inputs.value
            if math.isnan(value):
                return _NAN
            below = value < params.lower or (value == params.lower and not params.include_lower)
            above = value > params.upper or (value == params.upper and params.exclude_upper != 0)
            side = int(above) - int(below)
            if state.side != side and state.side != _UNKNOWN:
                out.crossed = FIRE
            state.side = side
            out.each[0], out.each[1] = side != 0, side == 0
        return NEVER


def check_ends(lower: float | None, upper: float | None) -> None:
    if lower is None and upper is None:
        raise ValueError("give lower, upper or both")
    if lower is not None and upper is not None and lower > upper:
        raise ValueError(f"lower ({lower:g}) is above upper ({upper:g})")


class RangeLookup(Block):
    """Maps ranges of a value to other values, such as a level to `low`, `normal` or `high`."""

    category = Category.CALCULATION
    inputs = (VALUE,)
    outputs = (
        Port("mapped", ANY, "The value of the first row that fits."),
        Port("failed", BOOLEAN, "Whether none does."),
    )
    compiled = False

    rows: list[tuple[float, JsonValue]] = parameter(
        "Pairs of an upper bound and a value, the bounds rising: `[[10, low], [90, normal]]`.", min_length=1
    )
    minimum: float | None = parameter("The lower bound of the first row.", None)
    exclude_upper: bool = parameter("Whether a bound belongs to the row after it.", True)

    @model_validator(mode="after")
    def _check(self) -> Self:
        bounds = [bound for bound, _ in self.rows]
        if bounds != sorted(set(bounds)):
            raise ValueError("the bounds of the rows must rise")
        return self

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        def under(bound: float) -> bool:
            return bool(inputs.value < bound if params.exclude_upper else inputs.value <= bound)

        fitting = [value for bound, value in params.rows if under(bound)]
        out.failed = not fitting or (params.minimum is not None and under(params.minimum))
        if not out.failed:
            out.mapped = fitting[0]
        return NEVER


class Kpi(Block):
    """Judges a value by a red and a yellow range.

    The ranges come from the parameters, or from the properties of `kpi`, such as an object in a shadow.
    """

    category = Category.CALCULATION
    inputs = (
        VALUE,
        Port("kpi", ANY, "Properties, named as the parameters, that override them.", optional=True),
    )
    outputs = (
        Port("red", BOOLEAN, "Whether the value is in the red range."),
        Port("yellow", BOOLEAN, "Whether it is in the yellow range."),
        Port("unit", STRING, "The unit."),
        Port("label", STRING, "The label."),
    )
    compiled = False

    red_min: float | None = parameter("The lower end of red.", None)
    red_max: float | None = parameter("The upper end of red.", None)
    yellow_min: float | None = parameter("The lower end of yellow.", None)
    yellow_max: float | None = parameter("The upper end of yellow.", None)
    red_exclusive: bool = parameter("Whether red leaves out its upper end.", False)
    yellow_exclusive: bool = parameter("Whether yellow leaves out its upper end.", False)
    unit: str | None = parameter("The value's unit.", None)
    label: str | None = parameter("What the value is.", None)

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        kpi = vars(params) | (inputs.kpi if isinstance(inputs.kpi, dict) else {})

        def inside(colour: str) -> bool:
            low, high, value = kpi[f"{colour}_min"], kpi[f"{colour}_max"], inputs.value
            under = high is None or value < high or (value == high and not kpi[f"{colour}_exclusive"])
            return (low is not None or high is not None) and (low is None or value >= low) and under

        if inputs.value is not None:
            out.red, out.yellow, out.unit, out.label = (
                inside("red"),
                inside("yellow"),
                kpi["unit"],
                kpi["label"],
            )
        return NEVER


class DirectionDetection(Block):
    """Whether a value is rising or falling, and where it last turned."""

    category = Category.CALCULATION
    inputs = (VALUE, RESET)
    outputs = (
        Port("upward", BOOLEAN, "Whether it is rising, given when that changes."),
        Port("inflection_point", FLOAT, "The value at which it turned."),
    )

    hysteresis: float = parameter(
        "How far it must come back from a turning point for that to count.", 0.0, ge=0
    )

    def state(self) -> dict[str, Any]:
        return {"direction": 0, "least": math.inf, "most": -math.inf}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if fresh.reset:
            state.direction, state.least, state.most = 0, math.inf, -math.inf
        if fresh.value:
            value = inputs.value
            if math.isnan(value):
                return _NAN
            up = state.direction <= 0 and value > state.least and value - state.least >= params.hysteresis
            down = state.direction >= 0 and value < state.most and state.most - value >= params.hysteresis
            if up or down:
                if state.direction:
                    out.inflection_point = state.least if up else state.most
                out.upward = up
                state.direction, state.least, state.most = 1 if up else -1, value, value
            state.least, state.most = min(state.least, value), max(state.most, value)
        return NEVER
