"""What a block's `step` may use. All of it works compiled and in plain Python."""

import json
import math
import threading
import zlib
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np

from fleetward.models import wires

#: The named fields that a step reads and sets: inputs, fresh, params, state and out.
Fields: TypeAlias = Any

#: What a step returns when it needs no waking, and what a duration is when it is not set.
NEVER = 1 << 62
#: Earlier than any instant. Failure codes lie below it.
EARLIEST = -(1 << 62)

#: A pulse without properties, for a compiled step to put on an output.
FIRE = wires.to_number(wires.PROPERTIES)
#: No value, for state that holds a value of any type.
ABSENT = wires.to_number(wires.ABSENT_WORD)
#: Booleans as an `any` wire carries them.
FALSE, TRUE = wires.to_number(wires.FALSE_WORD), wires.to_number(wires.TRUE_WORD)

CAUSES: dict[int, str] = {}

Function = TypeVar("Function", bound=Callable[..., object])

_unregistered: list[Callable[..., object]] = []
_registering = threading.Lock()


def helper(function: Function) -> Function:
    """Lets compiled steps call a function."""
    _unregistered.append(function)
    return function


def register_helpers() -> None:
    """Before a step is compiled. Until then nothing needs Numba, which is slow to load."""
    from numba.extending import register_jitable

    with _registering:
        while _unregistered:
            register_jitable(_nrt=False, error_model="numpy", forceinline=True)(_unregistered.pop())


def failure(cause: str) -> int:
    """A code for a compiled step to return in place of raising. It is the same in every process."""
    code = EARLIEST - 1 - zlib.crc32(cause.encode())
    CAUSES[code] = cause
    return code


NOT_FINITE = failure("the value is not a finite number")
NOT_A_NUMBER = failure("got text or a pulse where a number is due")


@helper
def word(value: float) -> int:
    return np.float64(value).view(np.int64)  # type: ignore[return-value]


@helper
def known(value: float) -> bool:
    """Whether a float, string or any input has had a value."""
    return word(value) != wires.ABSENT_WORD


@helper
def unusable(value: float) -> bool:
    """Whether a float input holds NaN or an infinity, which would spoil a sum for good."""
    return not math.isfinite(value) and known(value)


@helper
def is_number(value: float) -> bool:
    return word(value) < wires.BOXED


@helper
def is_boolean(value: float) -> bool:
    return wires.FALSE_WORD <= word(value) <= wires.TRUE_WORD


@helper
def is_pulse(value: float) -> bool:
    return word(value) >= wires.PROPERTIES


@helper
def same(one: float, other: float) -> bool:
    """Whether two values of any type are equal. No pulse repeats another."""
    return not is_pulse(one) if word(one) == word(other) else one == other


@helper
def truth(value: float) -> bool:
    """Whether a value of any type is true, a pulse, or neither zero nor empty."""
    if is_number(value):
        return value != 0
    return word(value) == wires.TRUE_WORD or word(value) > wires.TEXT


def as_text(value: Any) -> str:
    """A value of a Python block as text. Whole numbers have no `.0`; properties become JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    return json.dumps(value, ensure_ascii=False)
