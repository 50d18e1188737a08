"""Blocks that look across all the devices of a model."""

import math
from typing import Any

from fleetward.models import windows
from fleetward.models.block import STATISTICS, CrossDeviceBlock, Duration, Port, parameter
from fleetward.models.blocks.averages import VALUE
from fleetward.models.steps import NEVER, NOT_FINITE, Fields, helper, known, unusable
from fleetward.models.wires import FLOAT


class _Sharing(CrossDeviceBlock):
    inputs = (VALUE, *STATISTICS)

    window: Duration | None = parameter(
        "Each device counts with its mean over this long, not its latest value.", None
    )

    def state(self) -> dict[str, Any]:
        return {"share": math.nan} | windows.past(self.window)


@helper
def _share(now: int, inputs: Fields, window: int, state: Fields) -> None:
    if known(inputs.value):
        state.share = inputs.value
        if window != NEVER:
            windows.follow(state, now, inputs.value, False, window)
            state.share = windows.mean(state, now, window)


class GroupStatistics(_Sharing):
    """Statistics over every device that has sent a value, given to all of them each period.

    An output block that follows it and names a device writes once, not once for each device.
    """

    outputs = (
        Port("average", FLOAT, "The mean over the devices."),
        Port("min", FLOAT, "The least."),
        Port("max", FLOAT, "The greatest."),
        Port("device_count", FLOAT, "How many devices count."),
        Port("standard_deviation", FLOAT, "The spread between them."),
        Port("variance", FLOAT, "Its square."),
    )
    uniform = True

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if unusable(inputs.value):
            return NOT_FINITE
        _share(now, inputs, params.window, state)
        if fresh.count:
            out.average, out.min, out.max, out.device_count = (
                inputs.mean,
                inputs.least,
                inputs.most,
                inputs.count,
            )
            out.standard_deviation, out.variance = math.sqrt(inputs.variance), inputs.variance
        return NEVER


class PeerZScore(_Sharing):
    """How many standard deviations a device lies from the mean of the other devices, each period.

    The device is left out of the statistics, so that it can stand out even from a few peers. The block is
    silent while there are under two of them, or they are all equal.
    """

    outputs = (Port("score", FLOAT, "Positive above its peers."), Port("average", FLOAT, "The peers' mean."))

    least_deviation: float = parameter(
        "A floor for the peers' spread, for when they barely differ.", 0.0, ge=0
    )

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if unusable(inputs.value):
            return NOT_FINITE
        own, peers = inputs.own, inputs.count - 1
        _share(now, inputs, params.window, state)
        if fresh.count and peers >= 2 and not math.isnan(own):
            mean = inputs.mean - (own - inputs.mean) / peers
            squares = inputs.count * inputs.variance - (own - inputs.mean) * (own - mean)
            noise = 1e-12 * inputs.count * inputs.variance + (1e-12 * mean) ** 2
            deviation = max(math.sqrt(squares / peers) if squares > noise else 0.0, params.least_deviation)
            out.average = mean
            if deviation:
                out.score = (own - mean) / deviation
        return NEVER
