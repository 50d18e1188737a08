"""Blocks that calculate from the latest values."""

import math
import string
from fractions import Fraction
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from fleetward.models.block import Block, Category, Duration, Port, parameter
from fleetward.models.blocks.averages import RESET, VALUE
from fleetward.models.blocks.thresholds import check_ends
from fleetward.models.steps import CAUSES, NEVER, NOT_FINITE, Fields, known, unusable
from fleetward.models.wires import FLOAT, STRING
from fleetward.times import SECOND

_DIGITS = string.digits + string.ascii_uppercase
_FRACTION_DIGITS = 16


class _Calculation(Block):
    category = Category.CALCULATION


class Delta(_Calculation):
    """The change from each input to the next. It is silent on the first."""

    inputs = (VALUE, RESET)
    outputs = (Port("delta", FLOAT, "The new value less the one before."),)

    def state(self) -> dict[str, Any]:
        return {"last": math.nan}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if fresh.reset:
            state.last = math.nan
        if unusable(inputs.value):
            return NOT_FINITE
        if fresh.value:
            if not math.isnan(state.last):
                out.delta = inputs.value - state.last
            state.last = inputs.value
        return NEVER


class RateOfChange(_Calculation):
    """The change from each input to the next, over the time between them. For noise, use `gradient`."""

    inputs = (VALUE, RESET)
    outputs = (Port("rate", FLOAT, "The change in each `per`."),)

    per: Duration = parameter("The unit of time.", SECOND)

    def state(self) -> dict[str, Any]:
        return {"last": math.nan, "time": 0}

    def memory(self) -> int:
        return 0

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if fresh.reset:
            state.last = math.nan
        if unusable(inputs.value):
            return NOT_FINITE
        if fresh.value:
            if not math.isnan(state.last):
                out.rate = (inputs.value - state.last) * (params.per / (now - state.time))
            state.last, state.time = inputs.value, now
        return NEVER


class CounterIncrease(_Calculation):
    """How much a meter has counted, by the rules of the `increase` aggregate.

    A fall of a tenth or more is a restart of the meter. A lone zero, after which it carries on, is skipped.
    """

    inputs = (
        VALUE,
        Port("reset", RESET.type, "Zeroes the total, after counting this instant.", optional=True),
    )
    outputs = (
        Port("increase", FLOAT, "The step from the reading before."),
        Port("total", FLOAT, "The sum of the steps."),
    )

    def state(self) -> dict[str, Any]:
        return {"last": math.nan, "before_zero": math.nan, "total": 0.0}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if unusable(inputs.value):
            return NOT_FINITE
        if fresh.value:
            value = inputs.value
            last = state.before_zero if value >= state.before_zero else state.last
            if not math.isnan(last):
                restarted = value < last and last - value >= abs(last) / 10
                out.increase = value if restarted else value - last
                state.total += out.increase
            state.before_zero = last if value == 0 and last > 0 else math.nan
            state.last = value
        out.total = state.total
        if fresh.reset:
            state.total = 0.0
        return NEVER


class Difference(_Calculation):
    """The gap between two values, once both have arrived."""

    inputs = (Port("value1", FLOAT, "The first value."), Port("value2", FLOAT, "The second value."))
    outputs = (
        Port("absolute", FLOAT, "The size of the gap."),
        Port("signed", FLOAT, "The first less the second."),
    )

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if known(inputs.value1) and known(inputs.value2):
            out.signed = inputs.value1 - inputs.value2
            out.absolute = abs(out.signed)
        return NEVER


class Limit(_Calculation):
    """Keeps a value within bounds."""

    inputs = (VALUE,)
    outputs = (Port("value", FLOAT, "The value, or the bound that it passed."),)

    lower: float | None = parameter("The least output.", None)
    upper: float | None = parameter("The greatest output.", None)

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_ends(self.lower, self.upper)
        return self

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        value = params.lower if inputs.value < params.lower else inputs.value
        out.value = params.upper if value > params.upper else value
        return NEVER


class Rounding(_Calculation):
    """Rounds a value as it is written in decimal."""

    inputs = (VALUE,)
    outputs = (Port("value", FLOAT, "The rounded value."),)

    places: int = parameter("Decimal places; -2 rounds to hundreds.", 0, ge=-15, le=15)
    rule: Literal["nearest", "even", "ceiling", "floor", "toward_zero"] = parameter(
        "`nearest` rounds a tie up, and `even` to the even neighbour.", "nearest"
    )

    def constants(self) -> dict[str, Any]:
        return super().constants() | {"up": 10.0 ** max(self.places, 0), "down": 10.0 ** max(-self.places, 0)}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        scaled = inputs.value * params.up / params.down
        if not abs(scaled) < 2.0**52:
            out.value = inputs.value
            return NEVER
        # 0.29 * 100 falls just short of 29, and 1.005 * 100 of the tie that it is in decimal.
        half = np.rint(2 * scaled) / 2
        if half * params.down / params.up == inputs.value:
            scaled = half
        if params.rule_nearest:
            whole = np.floor(scaled) + (scaled - np.floor(scaled) >= 0.5)
        elif params.rule_even:
            whole = np.rint(scaled)
        elif params.rule_ceiling or (params.rule_toward_zero and scaled < 0):
            whole = np.ceil(scaled)
        else:
            whole = np.floor(scaled)
        out.value = whole * params.down / params.up + 0.0
        return NEVER


class _Base(_Calculation):
    compiled = False

    base: int = parameter("From 2 to 36.", 16, ge=2, le=36)
    radix: Literal["dot", "comma"] = parameter("What comes before a fraction.", "dot")

    @property
    def point(self) -> str:
        return "." if self.radix == "dot" else ","


class FromBaseN(_Base):
    """Reads a number that is written in another base, such as `FF.8`."""

    inputs = (Port("value", STRING, "The digits."),)
    outputs = (Port("value", FLOAT, "The number."),)

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        whole, _, fraction = inputs.value.strip().partition(params.point)
        try:
            out.value = int(whole + fraction, params.base) / params.base ** len(fraction)
        except (ValueError, OverflowError):
            raise ValueError(f"{inputs.value!r:.80} is not a number in base {params.base}") from None
        return NEVER


class ToBaseN(_Base):
    """Writes a number in another base, with up to 16 places."""

    inputs = (VALUE,)
    outputs = (Port("value", STRING, "The digits."),)

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if not math.isfinite(inputs.value):
            raise ValueError(CAUSES[NOT_FINITE])
        rest, digits = round(abs(Fraction(repr(inputs.value))) * params.base**_FRACTION_DIGITS), ""
        while rest or len(digits) <= _FRACTION_DIGITS:
            rest, digit = divmod(rest, params.base)
            digits = _DIGITS[digit] + digits
        whole, fraction = digits[:-_FRACTION_DIGITS], digits[-_FRACTION_DIGITS:].rstrip("0")
        out.value = "-" * (inputs.value < 0) + whole + (fraction and params.point + fraction)
        return NEVER
