"""The block that runs an expression."""

import functools
from typing import Any

import numpy as np
from pydantic import ValidationInfo, field_validator

from fleetward.models.block import Block, Category, Port, numbered, parameter
from fleetward.models.expressions import interpreter, machine
from fleetward.models.expressions.program import Program, translate
from fleetward.models.steps import NEVER, Fields, known
from fleetward.models.wires import ANY, Wire


class Expression(Block):
    """Calculates with its inputs, in the [expression language](expressions.md).

    It runs on each input, once all those that it uses have a value. Inputs may have any names.
    """

    category = Category.CALCULATION
    inputs = numbered("input", ANY, "A value that the expression uses by this name.")
    outputs = (Port("result", ANY, "A number, a boolean or text, as the expression gives."),)
    named_inputs = True
    fixed = ("expression",)

    expression: str = parameter("Such as `(input1 - 32) / 1.8 > 80`.")

    @field_validator("expression")
    @classmethod
    def _check(cls, text: str, info: ValidationInfo) -> str:
        translate(text, info.data["sources"])
        return text

    @functools.cached_property
    def program(self) -> Program:
        return translate(self.expression, self.sources)

    def output_type(self, port: Port) -> Wire:
        return self.program.type

    def implementation(self) -> type[Block]:
        return _TextExpression if self.program.has_text else Expression

    def constants(self) -> dict[str, Any]:
        program = self.program
        code, registers = np.zeros((machine.MAX_STEPS, 4), int), np.zeros(machine.REGISTERS)
        if program.code:
            code[: len(program.code)] = program.code
        registers[: len(program.registers)] = program.registers
        return {
            "ports": len(self.sources),
            "needed": sum(1 << port for port in program.needed),
            "result": program.result,
            "length": 4 * len(program.code),
            "code": code.ravel(),
            "registers": registers,
        }

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        for port in range(params.ports):
            if params.needed >> port & 1 and not known(inputs.each[port]):
                return NEVER
            params.registers[port] = inputs.each[port]
        failure = machine.run(params.code, params.length, params.registers, fresh.each)
        if failure:
            return failure
        out.result = params.registers[params.result]
        return NEVER


class _TextExpression(Block):
    compiled = False

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        values = list(vars(inputs).values())
        if all(values[port] is not None for port in params.program.needed):
            out.result = interpreter.run(params.program, values, list(vars(fresh).values()))
        return NEVER
