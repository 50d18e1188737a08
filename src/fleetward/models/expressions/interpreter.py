"""Runs, in Python, the expressions that work with text."""

import math
from typing import Any

import numpy as np

from fleetward.models.block import MAX_PORTS
from fleetward.models.expressions.machine import BAD_INTEGER, Op, apply
from fleetward.models.expressions.program import Program
from fleetward.models.steps import CAUSES, NOT_A_NUMBER


def run(program: Program, inputs: list[Any], fresh: list[bool]) -> Any:
    registers, at = inputs + program.registers[len(inputs) :], 0
    while at < len(program.code):
        op, target, first, second = program.code[at]
        a, b = registers[first], registers[second]
        at += 1
        if op >= Op.TEXT:
            function, arguments = program.calls[op - Op.TEXT]
            result = function(*(registers[argument] for argument in arguments))
            registers[target] = result if isinstance(result, str) else float(result)
        elif op >= Op.ADD:
            with np.errstate(all="ignore"):
                registers[target] = float(apply(op, a, b))
            if op >= Op.ROUND and math.isnan(registers[target]):
                raise ValueError(CAUSES[BAD_INTEGER])
        elif op <= Op.JUMP:
            at = target if op == Op.JUMP or not a else at
        elif op == Op.NUMBER:
            if not isinstance(a, float | bool):
                raise ValueError(CAUSES[NOT_A_NUMBER])
            registers[target] = float(a)
        elif op == Op.MOVE:
            registers[target] = a
        elif op == Op.SAME:
            registers[target] = float(type(a) is type(b) and a == b and not isinstance(a, dict))
        elif op == Op.BOX:
            registers[target] = bool(a)
        else:
            momentary = op == Op.FIRED or (isinstance(a, dict) and first < MAX_PORTS)
            registers[target] = float(fresh[first] if momentary else bool(a))
    return registers[program.result]
