"""And, or and not."""

from typing import Any, Self

import numpy as np
from pydantic import model_validator

from fleetward.models.block import Block, Category, Port, numbered
from fleetward.models.steps import FIRE, NEVER, Fields, helper
from fleetward.models.wires import BOOLEAN, PULSE, Wire


@helper
def _give(result: bool, params: Fields, out: Fields) -> int:
    if not params.pulse:
        out.each[0] = result
    elif result:
        out.each[0] = FIRE
    return NEVER


class _Gate(Block):
    category = Category.LOGIC
    inputs = numbered("value", BOOLEAN, "Counts only if it is wired.")

    def output_type(self, port: Port) -> Wire:
        return PULSE if PULSE in self.sources.values() else BOOLEAN

    def constants(self) -> dict[str, Any]:
        wired = np.array([port.name in self.sources for port in self.inputs])
        return {"wired": wired, "pulse": PULSE in self.sources.values()}


class And(_Gate):
    """True when all its inputs are. If any is a pulse the output is one too, and the pulses must coincide."""

    outputs = (Port("and", BOOLEAN, "The result."),)

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        result = True
        for port in range(len(params.wired)):
            result &= inputs.each[port] != 0 or not params.wired[port]
        return _give(result, params, out)


class Or(_Gate):
    """True when any of its inputs is. With pulses for inputs, it passes each on."""

    outputs = (Port("or", BOOLEAN, "The result."),)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if {PULSE, BOOLEAN} <= set(self.sources.values()):
            raise ValueError("mixes pulses and booleans; put a pulse block after each boolean")
        return self

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        result = False
        for port in range(len(params.wired)):
            result |= inputs.each[port] != 0 and (fresh.each[port] != 0 or not params.pulse)
        return _give(result, params, out)


class Not(Block):
    """The opposite of its input."""

    category = Category.LOGIC
    inputs = (Port("value", BOOLEAN, "The input."),)
    outputs = (Port("not", BOOLEAN, "The result."),)

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        out.each[0] = not inputs.value
        return NEVER
