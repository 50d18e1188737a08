"""The types and functions of the language. `f(x, y)` and `x.f(y)` are the same call."""

import math
from collections.abc import Callable
from enum import StrEnum
from typing import Any, NamedTuple

from fleetward.models.expressions.machine import Op
from fleetward.models.steps import as_text


class Type(StrEnum):
    FLOAT = "number"
    INTEGER = "integer"
    BOOLEAN = "boolean"
    STRING = "text"
    ANY = "any"


F, N, B, S, A = Type

CONSTANTS = {"PI": math.pi, "E": math.e, "INFINITY": math.inf, "NAN": math.nan}


class Function(NamedTuple):
    takes: tuple[Type, ...]
    gives: Type
    does: Op | Callable[..., Any]
    second: float = 0.0  # the second argument of an operation that the call does not give


def _to_float(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ValueError(f"{as_text(value)!r:.80} is not a number") from None


def _replace(text: str, old: str, new: str) -> str:
    if text.count(old) * len(new) > 1_000_000:
        raise ValueError("replaceAll would make over a million characters")
    return text.replace(old, new)


FUNCTIONS = {
    **{
        name: Function((F,), F, Op[name.upper()])
        for name in ("abs", "sqrt", "exp", "ln", "log10", "sin", "cos", "tan", "asin", "acos")
    },
    **{name: Function((F, F), F, Op[name.upper()]) for name in ("min", "max", "pow", "fmod", "atan2")},
    **{name: Function((F,), N, Op[name.upper()]) for name in ("round", "floor", "ceil")},
    "atan": Function((F,), F, Op.ATAN2, 1.0),
    "integralPart": Function((F,), N, Op.TRUNCATE),
    "fractionalPart": Function((F,), F, Op.FMOD, 1.0),
    "isFinite": Function((F,), B, Op.IS_FINITE),
    "isNaN": Function((F,), B, Op.UNEQUAL),
    "toFloat": Function((A,), F, _to_float),
    "toString": Function((A,), S, as_text),
    "formatFixed": Function((F, F), S, lambda number, places: f"{number:.{min(max(int(places), 0), 20)}f}"),
    "length": Function((S,), N, len),
    "find": Function((S, S), N, str.find),
    "contains": Function((S, S), B, str.__contains__),
    "startsWith": Function((S, S), B, str.startswith),
    "endsWith": Function((S, S), B, str.endswith),
    "substring": Function((S, F, F), S, lambda text, start, end: text[int(start) : int(end)]),
    "replaceAll": Function((S, S, S), S, _replace),
    "toUpper": Function((S,), S, str.upper),
    "toLower": Function((S,), S, str.lower),
    "ltrim": Function((S,), S, str.lstrip),
    "rtrim": Function((S,), S, str.rstrip),
    "trim": Function((S,), S, str.strip),
}
