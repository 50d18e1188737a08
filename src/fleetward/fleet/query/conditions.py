"""What a term asks of one value.

A value comes as its folded spelling, with whether it is a JSON number. Text that is shaped like a
number is ordered as one, but is not rounded to one: firmware `1.10` is not firmware `1.1`.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from fleetward.fleet.query.leaves import NUMBER, number_in, spell

VERSION = re.compile(r"v?([0-9]{1,18}(?:\.[0-9]{1,18})*)(?:-([^+ ]+))?(?:\+[^ ]*)?")


@dataclass(frozen=True)
class Exists:
    def accepts(self, folded: str, is_number: bool) -> bool:
        return True


@dataclass(frozen=True)
class Words:
    """The value holds one of these runs of words, or is that number."""

    texts: tuple[str, ...]

    @cached_property
    def numbers(self) -> frozenset[str]:
        """How JSON numbers that match are spelled."""
        return frozenset(
            text if text.lstrip("-").isdigit() else spell(float(text))
            for text in filter(NUMBER.fullmatch, self.texts)
        )

    @cached_property
    def _whole_values(self) -> frozenset[str]:
        return frozenset(map(_without_point, self.texts))

    def accepts(self, folded: str, is_number: bool) -> bool:
        if is_number:
            return folded in self.numbers
        if " " in folded:
            padded = f" {folded} "
            return any(f" {text} " in padded for text in self.texts)
        return _without_point(folded) in self._whole_values


@dataclass(frozen=True)
class Pattern:
    """Words with wildcards. `pieces` lie between the stars; None in a piece stands for `?`."""

    pieces: tuple[tuple[str | None, ...], ...]

    @cached_property
    def prefix(self) -> str:
        first = self.pieces[0]
        return "".join(filter(None, first[: first.index(None) if None in first else None]))

    @cached_property
    def is_prefix(self) -> bool:
        return len(self.pieces) == 2 and not self.pieces[1] and None not in self.pieces[0]

    def expression(self, between: str = "[^ ]*{}") -> str:
        first, *rest = (
            "".join("[^ ]" if character is None else re.escape(character) for character in piece)
            for piece in self.pieces
        )
        middle = "".join(between.format(piece) for piece in rest[:-1])
        return f"(?:^| ){first}{middle}{f'[^ ]*{rest[-1]}' if rest else ''}(?: |$)"

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        # The first place where a middle piece fits is as good as any, so the search never backs up.
        return re.compile(self.expression("(?>[^ ]*?{})"))

    def accepts(self, folded: str, is_number: bool) -> bool:
        return self._compiled.search(folded) is not None


@dataclass(frozen=True)
class Range:
    """The bounds are folded text; None leaves that side open."""

    order: Literal["number", "version", "text"]
    low: str | None
    high: str | None
    with_low: bool
    with_high: bool

    @cached_property
    def bounds(self) -> tuple[Any, Any]:
        low, high = (None if bound is None else self._key(bound) for bound in (self.low, self.high))
        return low, high

    def _key(self, folded: str) -> Any:
        if self.order == "text":
            return folded
        return number_in(folded) if self.order == "number" else _version_key(folded)

    def accepts(self, folded: str, is_number: bool) -> bool:
        key, (low, high) = self._key(folded), self.bounds
        return (
            key is not None
            and (low is None or key > low or (self.with_low and key == low))
            and (high is None or key < high or (self.with_high and key == high))
        )


Condition = Exists | Words | Pattern | Range


def _without_point(text: str) -> str:
    """Spreadsheets write 3 as `3.0`."""
    whole, _, fraction = text.partition(".")
    return whole if not fraction.strip("0") and NUMBER.fullmatch(text) else text


def _version_key(text: str) -> tuple[list[int], bool, str] | None:
    """2.9.0 < 2.10.0-rc1 < 2.10 = 2.10.0"""
    if not (found := VERSION.fullmatch(text)):
        return None
    numbers = [int(part) for part in found[1].split(".")]
    while numbers and numbers[-1] == 0:
        numbers.pop()
    return numbers, found[2] is None, found[2] or ""
