"""Carries stored secrets from one secret key to another."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from fleetward.errors import Invalid
from fleetward.storage.secrets import Secrets

#: How each encrypted value begins.
_FERNET = "gAAAAA"


def rekeyed(rows: Iterable[Sequence[Any]], old: Secrets, new: Secrets) -> Iterator[tuple[Any, ...]]:
    """A secret is whatever the old key opens, so no list of columns can fall behind the tables."""

    def convert(text: str) -> str:
        with suppress(Invalid):
            return new.encrypt(old.decrypt(text))
        return text

    for row in rows:
        yield tuple(
            [convert(each) if type(each) is str and each.startswith(_FERNET) else each for each in row]
        )
