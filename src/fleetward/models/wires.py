"""What travels on a wire, and which wires may be joined.

Every value is one 64-bit word. Numbers are themselves, and so are booleans on a boolean wire (0 or 1).
Everything else is a NaN whose payload says what it is; text and properties are handles into a table.
"""

import struct
from enum import IntEnum, StrEnum


class Wire(StrEnum):
    PULSE = "pulse"
    BOOLEAN = "boolean"
    FLOAT = "float"
    STRING = "string"
    ANY = "any"


PULSE, BOOLEAN, FLOAT, STRING, ANY = Wire

#: Words from here up are not numbers. No time, count or NaN made by arithmetic is this large.
BOXED = 0x7FF9 << 48
ABSENT_WORD = BOXED  # an input that has had no value yet
SILENT_WORD = BOXED + 1  # an output that this step did not set
FALSE_WORD = BOXED + 2
TRUE_WORD = BOXED + 3
TEXT = 0x7FFA << 48  # plus a handle; handle 0 is the empty text
PROPERTIES = 0x7FFB << 48  # a pulse, plus a handle; handle 0 has no properties
STATE = 0x7FFC << 48  # plus the handle of a Python block's state
HANDLE = (1 << 48) - 1
NAN_WORD = 0x7FF8 << 48
ONE_WORD = 0x3FF << 52
UNSET_WORD = -(1 << 63)  # -0.0: a boolean input reads as false until it has had a value

_WORD, _NUMBER = struct.Struct("q"), struct.Struct("d")


def to_word(number: float) -> int:
    return int(_WORD.unpack(_NUMBER.pack(number))[0])


def to_number(word: int) -> float:
    return float(_NUMBER.unpack(_WORD.pack(word))[0])


class Conversion(IntEnum):
    """What the driver does with a word on its way along a wire."""

    COPY = 0
    NUMBER = 1  # any to float: fails on text and pulses
    RISE = 2  # boolean to pulse: on turning true
    CHANGE = 3  # to pulse: on a pulse, or on a change to anything but false
    TRUTH = 4  # to boolean: not zero and not empty; a pulse is true for its instant
    BOX = 5  # boolean to any or string
    CHAIN = 6  # from an output block to another model's input block
    EFFECT = 7  # from an output block out of the runner


def conversion(source: Wire, target: Wire) -> Conversion | None:
    """None for a wire that is not allowed."""
    if target is PULSE:
        return Conversion.RISE if source is BOOLEAN else Conversion.CHANGE
    if target is BOOLEAN:
        return Conversion.COPY if source is BOOLEAN else Conversion.TRUTH
    if target is FLOAT:
        return {FLOAT: Conversion.COPY, BOOLEAN: Conversion.COPY, ANY: Conversion.NUMBER}.get(source)
    if source is PULSE and target is STRING:
        return None
    return Conversion.BOX if source is BOOLEAN else Conversion.COPY
