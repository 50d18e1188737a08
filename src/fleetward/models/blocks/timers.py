"""Blocks that act on the passing of time."""

import functools
from typing import Any, Self

from cronsim import CronSim, CronSimError
from pydantic import model_validator

from fleetward import times
from fleetward.errors import Invalid
from fleetward.models import block
from fleetward.models.block import Block, Boxed, Port, parameter
from fleetward.models.blocks.flow import Constant, type_of
from fleetward.models.steps import ABSENT, EARLIEST, NEVER, Fields, same
from fleetward.models.wires import ANY, BOOLEAN, FLOAT, PULSE, Wire


class MissingData(Block):
    """Turns true when no input has come for a while, also for a device that has never sent one.

    Time for which the server was down does not count.
    """

    inputs = (
        Port("value", ANY, "What should keep coming."),
        Port("reset", PULSE, "Stops the wait.", optional=True),
    )
    outputs = (
        Port("missing", BOOLEAN, "Whether the input is overdue."),
        Port("present", BOOLEAN, "Whether it is not."),
    )
    timers = True
    starts = True
    times_silence = True

    duration: block.Duration = parameter("How long a silence may last.")
    ignore_repeats: bool = parameter(
        "Whether the same value again counts as silence, as from a stuck sensor.", False
    )

    def state(self) -> dict[str, Any]:
        return {"overdue": EARLIEST, "last": ABSENT}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if fresh.reset:
            state.overdue, state.last = NEVER, ABSENT
            out.missing, out.present = False, True
        if fresh.value and not (params.ignore_repeats and same(inputs.value, state.last)):
            state.overdue, state.last = now + params.duration, inputs.value
            out.missing, out.present = False, True
        elif state.overdue == EARLIEST:
            state.overdue = now + params.duration
        elif state.overdue <= now:
            state.overdue = NEVER
            out.missing, out.present = True, False
        return int(state.overdue)


class Toggle(Block):
    """A switch that pulses turn on and off, each perhaps after a delay. A new pulse cancels one that waits.

    Both pulses at once flip it.
    """

    inputs = (
        Port("set", PULSE, "Turns it on.", optional=True),
        Port("reset", PULSE, "Turns it off.", optional=True),
    )
    outputs = (Port("value", BOOLEAN, "Whether it is on."),)
    timers = True

    set_delay: block.Duration | None = parameter("How long after `set` it turns on.", None)
    reset_delay: block.Duration | None = parameter("How long after `reset` it turns off.", None)

    def state(self) -> dict[str, Any]:
        return {"on": False, "sets": NEVER, "resets": NEVER}

    def constants(self) -> dict[str, Any]:
        return {"set_delay": self.set_delay or 0, "reset_delay": self.reset_delay or 0}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if fresh.set or fresh.reset:
            state.sets = now + params.set_delay if fresh.set else NEVER
            state.resets = now + params.reset_delay if fresh.reset else NEVER
        sets, resets = state.sets <= now, state.resets <= now
        if sets or resets:
            state.on = not state.on if sets and resets else sets
            state.sets, state.resets = NEVER if sets else state.sets, NEVER if resets else state.resets
            out.value = state.on
        return int(min(state.sets, state.resets))


class Duration(Block):
    """A stopwatch. Pulses that come at once act in the order `measure`, `reset`, `start`."""

    inputs = (
        Port("start", PULSE, "Starts it, unless it is running.", optional=True),
        Port("measure", PULSE, "Gives an output.", optional=True),
        Port("reset", PULSE, "Stops and zeroes it.", optional=True),
        Port("restart", PULSE, "Zeroes it and leaves it running.", optional=True),
    )
    outputs = (Port("duration", FLOAT, "Seconds since it started, or 0 if it is not running."),)
    timers = True

    period: block.Duration | None = parameter(
        "While it runs, it also gives an output this often.", None, ge=100_000
    )

    def state(self) -> dict[str, Any]:
        return {"since": NEVER, "due": NEVER}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if fresh.measure or state.due <= now:
            out.duration = max(now - state.since, 0) / times.SECOND
        if state.due <= now:
            state.due = min(now + params.period, NEVER)
        if fresh.reset:
            state.since = state.due = NEVER
        if fresh.restart or (fresh.start and state.since == NEVER):
            state.since, state.due = now, min(now + params.period, NEVER)
        return int(state.due)


class ConstantValue(Block):
    """Gives a constant when the instance starts, or else on each trigger.

    With a parameter that comes from the device, it gives that device's value, and again when it changes.
    """

    aliases = ("constant",)
    inputs = (
        Port("trigger", BOOLEAN, "If wired, gives the constant each time that it is true.", optional=True),
    )
    outputs = (Port("value", ANY, "The constant. An object is a pulse with properties."),)
    starts = True

    value: Constant = parameter("A number, a boolean, text or an object.")

    def output_type(self, port: Port) -> Wire:
        return type_of(self.value)

    def constants(self) -> dict[str, Any]:
        return super().constants() | {"value": Boxed(self.value)}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if not params.trigger_wired or (fresh.trigger and inputs.trigger):
            out.value = params.value
        return NEVER


@functools.lru_cache(maxsize=1024)
def _next_tick(schedule: str, zone: str, second: int) -> int:
    after = times.to_datetime(second * times.SECOND).astimezone(times.parse_zone(zone))
    tick = next(CronSim(schedule, after), None)
    return NEVER if tick is None else times.from_datetime(tick)


class CronTimer(Block):
    """Pulses on a schedule, by each device's clock."""

    outputs = (
        Port("tick", PULSE, "At each scheduled time."),
        Port("time", FLOAT, "That time, in seconds since 1970."),
    )
    compiled = False
    timers = True
    starts = True

    schedule: str = parameter(
        "Minute, hour, day, month and weekday, as in `0 6 * * 1-5`. A sixth field in front is the second.",
        max_length=500,
    )
    timezone: str = parameter("The zone of the schedule, such as Europe/Berlin.", "UTC")

    @model_validator(mode="after")
    def _check(self) -> Self:
        try:
            _next_tick(self.schedule, self.timezone, 0)
        except CronSimError as error:
            raise ValueError(f"{self.schedule!r} is not a cron schedule: {str(error).lower()}") from None
        except Invalid as error:
            raise ValueError(error.message) from None
        return self

    def state(self) -> dict[str, Any]:
        return {"due": NEVER}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if state.due <= now:
            out.tick, out.time = True, now / times.SECOND
        state.due = _next_tick(params.schedule, params.timezone, now // times.SECOND)
        return int(state.due)
