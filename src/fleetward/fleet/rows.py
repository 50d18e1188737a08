"""Reads rows by many keys at once, and the JSON that they hold."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

import msgspec
from pyroaring import AbstractBitMap
from sqlalchemy import ColumnElement, FunctionElement, Select, Text, bindparam, cast
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from fleetward.errors import Invalid
from fleetward.storage import Prepared, Reader, Storage

AnySelect: TypeAlias = "Select[*tuple[Any, ...]]"

_KEYS_IN_A_STATEMENT = 2_000


def reading(storage: Storage, tx: Reader | None) -> AbstractContextManager[Reader]:
    return storage.state.read() if tx is None else nullcontext(tx)


class Lookup:
    """A query for the rows whose `key` is among the given ones."""

    def __init__(self, statement: AnySelect, key: ColumnElement[Any]) -> None:
        self._one = Prepared(statement.where(key == bindparam("key")))
        self._range = Prepared(statement.where(key.between(bindparam("first"), bindparam("last"))))
        self._many = statement.where(key.in_(bindparam("keys", expanding=True)))

    def one(self, db: Reader, key: object) -> list[Any]:
        return list(db.execute(self._one, {"key": key}))

    def __call__(self, db: Reader, keys: Sequence[Any] | AbstractBitMap) -> Iterator[Any]:
        if len(keys) == 1:
            yield from self.one(db, keys[0])
        elif isinstance(keys, AbstractBitMap) and keys and keys.max() - keys.min() + 1 == len(keys):
            yield from db.execute(self._range, {"first": keys.min(), "last": keys.max()})
        else:
            keys = list(keys)
            for start in range(0, len(keys), _KEYS_IN_A_STATEMENT):
                yield from db.execute(self._many, {"keys": keys[start : start + _KEYS_IN_A_STATEMENT]})


class _Lines(FunctionElement[str]):
    inherit_cache = True
    type = Text()


@compiles(_Lines)
def _compile_lines(element: _Lines, compiler: SQLCompiler, **options: Any) -> str:
    function = "group_concat" if compiler.dialect.name == "sqlite" else "string_agg"
    return f"{function}({compiler.process(element.clauses, **options)}, '\n')"


class Columns:
    """A `Lookup` that gives each column as a list of text. No value may be null or hold a line break.

    The database joins each column into one value, without the GIL. Fetching row by row would give the
    GIL up and wait for it again for every row.
    """

    def __init__(self, statement: AnySelect, key: ColumnElement[Any]) -> None:
        joined = [_Lines(cast(column, Text)) for column in statement.selected_columns]
        self._lookup = Lookup(statement.with_only_columns(*joined, maintain_column_froms=True), key)
        self._width = len(joined)

    def __call__(self, db: Reader, keys: AbstractBitMap) -> list[list[str]]:
        columns: list[list[str]] = [[] for _ in range(self._width)]
        for row in self._lookup(db, keys):
            for column, text in zip(columns, row if row[0] is not None else (), strict=False):
                column += text.split("\n")
        return columns


def load_each(texts: list[str]) -> list[Any]:
    return list(load(f"[{','.join(texts)}]"))


def dump(value: Any) -> str:
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeEncodeError:
        raise Invalid("text holds half of a surrogate pair, which is not valid Unicode") from None


load = msgspec.json.Decoder().decode
