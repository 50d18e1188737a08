"""Two blocks for Fleetward: one compiled, one in plain Python."""

import math
import statistics

from fleetward.models.block import Block, Category, Port, parameter
from fleetward.models.steps import NEVER, failure, known
from fleetward.models.wires import FLOAT

BAD_HUMIDITY = failure("the humidity is not above 0 and at most 100")


class DewPoint(Block):
    """The temperature at which the air's water condenses, by the Magnus formula."""

    category = Category.CALCULATION
    inputs = (Port("temperature", FLOAT, "In °C."), Port("humidity", FLOAT, "Relative, in percent."))
    outputs = (Port("dew_point", FLOAT, "In °C."),)

    offset: float = parameter("Added to the temperature, to correct the sensor.", 0.0)

    @staticmethod
    def step(now, inputs, fresh, params, state, out):
        if known(inputs.temperature) and known(inputs.humidity):
            if not 0 < inputs.humidity <= 100:
                return BAD_HUMIDITY
            air = inputs.temperature + params.offset
            gamma = math.log(inputs.humidity / 100) + 17.62 * air / (243.12 + air)
            out.dew_point = 243.12 * gamma / (17.62 - gamma)
        return NEVER


class RunningMedian(Block):
    """The median of the last few values, which a lone spike does not move."""

    category = Category.AGGREGATE
    inputs = (Port("value", FLOAT, "The input."),)
    outputs = (Port("median", FLOAT, "The median."),)
    compiled = False

    count: int = parameter("How many values it keeps.", 5, ge=1, le=1000)

    def state(self):
        return {"values": []}

    @staticmethod
    def step(now, inputs, fresh, params, state, out):
        state.values = [*state.values, inputs.value][-params.count :]
        out.median = statistics.median(state.values)
        return NEVER
