"""Blocks that choose, hold back or delay values."""

import math
from typing import Any, Literal, Self

import numpy as np
from pydantic import JsonValue, model_validator

from fleetward.limits import Limit
from fleetward.models.block import Block, Boxed, Category, Duration, Port, numbered, parameter
from fleetward.models.steps import (
    ABSENT,
    EARLIEST,
    FALSE,
    FIRE,
    NEVER,
    NOT_A_NUMBER,
    Fields,
    is_boolean,
    is_number,
    is_pulse,
    known,
    same,
    truth,
    word,
)
from fleetward.models.wires import ANY, BOOLEAN, FLOAT, PULSE, STRING, Wire

DELAYED = Limit("model_delayed_values", 10_000, "values waiting in one device's time_delay block")

Constant = bool | float | str | dict[str, JsonValue]

_VALUE = Port("value", ANY, "The input.")


def type_of(*constants: Any) -> Wire:
    """The type of an output that gives these constants as an `any` wire carries them."""
    kinds = {
        {float: FLOAT, str: STRING, dict: PULSE}.get(type(each), ANY)
        for each in constants
        if each is not None
    }
    return kinds.pop() if len(kinds) == 1 else ANY


class _Passing(Block):
    """An `any` output has the type of what it passes on. A boolean stays as `any` carries it."""

    category = Category.FLOW

    def output_type(self, port: Port) -> Wire:
        passed = {
            self.sources[each.name] for each in self.ports() if each.type is ANY and each.name in self.sources
        }
        return passed.pop() if port.type is ANY and len(passed) == 1 and BOOLEAN not in passed else port.type


class Combiner(_Passing):
    """Makes one value of several. Where inputs come at once, the one with the highest number wins."""

    inputs = numbered("value", ANY, "Counts once it has had a value.")
    outputs = (Port("value", ANY, "The result."),)

    mode: Literal["min", "max", "mean", "latest_changed", "latest"] = parameter(
        "How to combine them.", "latest"
    )

    def output_type(self, port: Port) -> Wire:
        return super().output_type(port) if self.mode.startswith("latest") else FLOAT

    def state(self) -> dict[str, Any]:
        return {"last": np.full(len(self.inputs), ABSENT)}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        count, total, least, most = 0, 0.0, math.inf, -math.inf
        for port in range(len(state.last)):
            value = inputs.each[port]
            if params.mode_latest or params.mode_latest_changed:
                if fresh.each[port] and (params.mode_latest or not same(value, state.last[port])):
                    out.value = state.last[port] = value
            elif known(value):
                if is_boolean(value):
                    value = 1.0 if truth(value) else 0.0
                elif not is_number(value):
                    return NOT_A_NUMBER
                count, total, least, most = count + 1, total + value, min(least, value), max(most, value)
        if count:
            out.value = least if params.mode_min else most if params.mode_max else total / count
        return NEVER


class Gate(_Passing):
    """Passes its input while it is both enabled and open, starting with the latest one.

    It starts disabled if `enable` is wired, and closed if `open` is. With both pulses at once, it closes.
    """

    inputs = (
        _VALUE,
        Port("enable", BOOLEAN, "Whether it is enabled.", optional=True),
        Port("open", PULSE, "Opens it.", optional=True),
        Port("close", PULSE, "Closes it.", optional=True),
    )
    outputs = (
        Port("value", ANY, "The input, or else the null value."),
        Port("activated", PULSE, "When it starts to pass."),
        Port("deactivated", PULSE, "When it stops."),
    )
    timers = True

    null_value: Constant | None = parameter(
        "What it gives while it does not pass; by default, nothing.", None
    )
    close_duration: Duration | None = parameter("It opens again this long after the last `close`.", None)

    def output_type(self, port: Port) -> Wire:
        passed = super().output_type(port)
        return (
            passed
            if port.type is not ANY or self.null_value is None or type_of(self.null_value) is passed
            else ANY
        )

    def state(self) -> dict[str, Any]:
        opens = NEVER if "open" in self.sources else EARLIEST
        return {"opens": opens, "active": not self.sources.keys() & {"open", "enable"}}

    def constants(self) -> dict[str, Any]:
        return super().constants() | {"null_value": Boxed(self.null_value)}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if fresh.close:
            state.opens = min(now + params.close_duration, NEVER)
        elif fresh.open:
            state.opens = now
        active = state.opens <= now and (inputs.enable != 0 or not params.enable_wired)
        switched = active != state.active
        if switched:
            out.each[1 if active else 2], state.active = FIRE, active
        if not active:
            if (fresh.value or switched) and known(params.null_value):
                out.value = params.null_value
        elif fresh.value or (switched and known(inputs.value) and not is_pulse(inputs.value)):
            out.value = inputs.value
        return state.opens if state.opens > now else NEVER


class LatchValues(_Passing):
    """Passes its input only when that has changed, and only while it is enabled."""

    aliases = ("latch",)
    inputs = (_VALUE, Port("enable", BOOLEAN, "If wired, it starts disabled.", optional=True))
    outputs = (
        Port("value", ANY, "The last value passed."),
        Port("changed", PULSE, "With each of them."),
        Port("enabled", PULSE, "On being enabled."),
        Port("disabled", PULSE, "On being disabled."),
    )

    def state(self) -> dict[str, Any]:
        return {"last": ABSENT, "enabled": "enable" not in self.sources}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        enabled = inputs.enable != 0 or not params.enable_wired
        if enabled != state.enabled:
            out.each[2 if enabled else 3], state.enabled = FIRE, enabled
        if enabled and not same(inputs.value, state.last) and (fresh.value or not is_pulse(inputs.value)):
            out.value = state.last = inputs.value
            out.changed = FIRE
        return NEVER


class Pulse(Block):
    """Turns values into pulses."""

    category = Category.FLOW
    inputs = (_VALUE,)
    outputs = (Port("pulse", PULSE, "The pulse."),)

    mode: Literal["change", "every", "true"] = parameter(
        "On a change to anything but false; on every input; or on each that is not false, zero or empty.",
        "change",
    )

    def state(self) -> dict[str, Any]:
        return {"last": ABSENT}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        value = inputs.value
        changed = not same(value, state.last) and word(value) != word(FALSE)
        if params.mode_every or (changed if params.mode_change else truth(value)):
            out.pulse = value if is_pulse(value) else FIRE
        state.last = value
        return NEVER


class Selector(Block):
    """Gives the constant of the first input that is true."""

    category = Category.FLOW
    inputs = numbered("input", BOOLEAN, "Selects the constant in its place.")
    outputs = (Port("value", ANY, "The constant."),)
    fixed = ("values", "otherwise")

    values: list[Constant | None] = parameter(
        "A constant for each input, in order.", min_length=1, max_length=5
    )
    otherwise: Constant | None = parameter("The constant for when none is true; by default, no output.", None)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for port in self.inputs[len(self.values) :]:
            if port.name in self.sources:
                raise ValueError(f"{port.name} is wired, and values has no constant for it")
        return self

    def output_type(self, port: Port) -> Wire:
        return type_of(*self.values, self.otherwise)

    def constants(self) -> dict[str, Any]:
        values = [*self.values, *[None] * (5 - len(self.values)), self.otherwise]
        return {"values": [Boxed(value) for value in values]}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        port = 0
        while port < len(params.values) - 1 and not inputs.each[port]:
            port += 1
        if known(params.values[port]):
            out.value = params.values[port]
        return NEVER


class Switch(_Passing):
    """Passes one of its inputs, chosen by name. In a template, the choice can be a parameter."""

    inputs = numbered("input", ANY, "One choice. Inputs may have any names.")
    outputs = (Port("value", ANY, "The chosen input."),)
    named_inputs = True

    selected: str | None = parameter("The name of the input to pass; by default, none.", None)

    def constants(self) -> dict[str, Any]:
        return {"port": list(self.sources).index(self.selected) if self.selected in self.sources else -1}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if params.port >= 0 and fresh.each[params.port]:
            out.value = inputs.each[params.port]
        return NEVER


class RateLimiter(_Passing):
    """Passes an input at once, and diverts those that follow it within a period."""

    category = Category.AGGREGATE
    inputs = (_VALUE,)
    outputs = (
        Port("passed", ANY, "The inputs that pass."),
        Port("suppressed", ANY, "The others."),
        Port("suppressed_count", FLOAT, "How many were diverted since one passed."),
    )

    period: Duration = parameter("The least time between two that pass.")

    def state(self) -> dict[str, Any]:
        return {"opens": EARLIEST, "count": 0}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if now >= state.opens:
            out.passed, state.opens, state.count = inputs.value, now + params.period, 0
        else:
            out.suppressed, state.count = inputs.value, state.count + 1
        out.suppressed_count = state.count
        return NEVER


class TimeDelay(_Passing):
    """Passes each input after a delay."""

    inputs = (_VALUE,)
    outputs = (Port("value", ANY, "The input, later."),)
    compiled = False
    timers = True

    delay: Duration = parameter("How long each value waits.")

    def state(self) -> dict[str, Any]:
        return {"waiting": []}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        waiting = state.waiting
        while waiting and waiting[0][0] <= now:
            out.value = waiting.pop(0)[1]
        if fresh.value:
            if len(waiting) >= DELAYED.value:
                waiting.clear()
                raise ValueError(DELAYED.exceeded().message)
            waiting.append([now + params.delay, inputs.value])
        return waiting[0][0] if waiting else NEVER
