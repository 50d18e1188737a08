"""The bytecode of expressions, and the compiled loop that runs those without text.

An instruction is four numbers: the operation, the register for its result, and the registers of its two
arguments. The first registers are the block's inputs. Booleans are 0 or 1, and integers whole floats.
"""

import math
from enum import IntEnum, auto
from typing import Any

import numpy as np

from fleetward.models.block import MAX_PORTS
from fleetward.models.steps import (
    FALSE,
    NOT_A_NUMBER,
    TRUE,
    failure,
    helper,
    is_boolean,
    is_number,
    is_pulse,
    same,
    truth,
)

MAX_STEPS = 500
REGISTERS = MAX_PORTS + 3 * MAX_STEPS

BAD_INTEGER = failure("an integer is infinite or too large, as after a division by zero")


class Op(IntEnum):
    JUMP_UNLESS = 0  # to the instruction in the place of the result
    JUMP = auto()
    MOVE = auto()
    NUMBER = auto()  # from any
    TRUTH = auto()  # from any
    FIRED = auto()  # whether the input has a pulse now
    SAME = auto()  # of two of any
    BOX = auto()  # a boolean to any
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    LESS = auto()
    AT_MOST = auto()
    EQUAL = auto()
    UNEQUAL = auto()
    ABS = auto()
    MIN = auto()
    MAX = auto()
    SQRT = auto()
    FMOD = auto()
    POW = auto()
    EXP = auto()
    LN = auto()
    LOG10 = auto()
    SIN = auto()
    COS = auto()
    TAN = auto()
    ASIN = auto()
    ACOS = auto()
    ATAN2 = auto()
    IS_FINITE = auto()
    ROUND = auto()  # it and those below give integers
    FLOOR = auto()
    CEIL = auto()
    TRUNCATE = auto()
    BIT_AND = auto()
    BIT_OR = auto()
    BIT_XOR = auto()
    SHIFT_LEFT = auto()
    SHIFT_RIGHT = auto()
    TEXT = auto()  # the interpreter's functions on text are numbered from here


@helper
def apply(op: int, a: float, b: float) -> Any:
    """Follows IEEE 754, so that 1/0 is infinity."""
    if op == Op.ADD.value:
        return a + b
    if op == Op.SUBTRACT.value:
        return a - b
    if op == Op.MULTIPLY.value:
        return a * b
    if op == Op.DIVIDE.value:
        return np.divide(a, b)
    if op == Op.LESS.value:
        return a < b
    if op == Op.AT_MOST.value:
        return a <= b
    if op == Op.EQUAL.value:
        return a == b
    if op == Op.UNEQUAL.value:
        return a != b
    if op == Op.ABS.value:
        return abs(a)
    if op == Op.MIN.value:
        return np.minimum(a, b)
    if op == Op.MAX.value:
        return np.maximum(a, b)
    return _function(op, a, b) if op < Op.ROUND.value else _integer(op, a, b)


@helper
def _function(op: int, a: float, b: float) -> Any:
    if op == Op.SQRT.value:
        return np.sqrt(a)
    if op == Op.FMOD.value:
        return np.fmod(a, b)
    if op == Op.POW.value:
        return np.power(a, b)
    if op == Op.EXP.value:
        return np.exp(a)
    if op == Op.LN.value:
        return np.log(a)
    if op == Op.LOG10.value:
        return np.log10(a)
    if op == Op.SIN.value:
        return np.sin(a)
    if op == Op.COS.value:
        return np.cos(a)
    if op == Op.TAN.value:
        return np.tan(a)
    if op == Op.ASIN.value:
        return np.arcsin(a)
    if op == Op.ACOS.value:
        return np.arccos(a)
    if op == Op.ATAN2.value:
        return np.arctan2(a, b)
    return math.isfinite(a)


@helper
def _integer(op: int, a: float, b: float) -> Any:
    """NaN where there is no such integer."""
    if not (abs(a) <= 2.0**53 and abs(b) <= 2.0**53):
        return math.nan
    if op == Op.ROUND.value:
        return np.floor(a) + (a - np.floor(a) >= 0.5)
    if op == Op.FLOOR.value:
        return np.floor(a)
    if op == Op.CEIL.value:
        return np.ceil(a) + 0.0
    if op == Op.TRUNCATE.value:
        return int(a)
    if op == Op.BIT_AND.value:
        return int(a) & int(b)
    if op == Op.BIT_OR.value:
        return int(a) | int(b)
    if op == Op.BIT_XOR.value:
        return int(a) ^ int(b)
    shifted = np.floor(a * np.exp2(np.trunc(b if op == Op.SHIFT_LEFT.value else -b)))
    return shifted if abs(shifted) <= 2.0**53 else math.nan


@helper
def run(code: Any, length: int, registers: Any, fresh: Any) -> int:
    """Returns a failure, or 0."""
    at = 0
    while at < length:
        op, target, first = code[at], np.uint64(code[at + 1]), np.uint64(code[at + 2])
        a, b = registers[first], registers[np.uint64(code[at + 3])]
        at += 4
        if op >= Op.ADD.value:
            registers[target] = apply(op, a, b)
            if op >= Op.ROUND.value and math.isnan(registers[target]):
                return BAD_INTEGER
        elif op == Op.NUMBER.value:
            if not (is_number(a) or is_boolean(a)):
                return NOT_A_NUMBER
            registers[target] = a if is_number(a) else truth(a)
        elif op <= Op.JUMP.value:
            if op == Op.JUMP.value or not a:
                at = 4 * np.int64(target)  # type: ignore[assignment]
        elif op == Op.MOVE.value:
            registers[target] = a
        elif op == Op.SAME.value:
            registers[target] = same(a, b)
        elif op == Op.BOX.value:
            registers[target] = TRUE if a else FALSE
        else:
            momentary = op == Op.FIRED.value or (is_pulse(a) and first < MAX_PORTS)
            registers[target] = fresh[first] if momentary else truth(a)
    return 0
