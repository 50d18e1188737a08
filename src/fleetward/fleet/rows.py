"""Reads rows by many keys at once, and the JSON that they hold."""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import chain, islice
from typing import Any, TypeAlias

import msgspec
from pyroaring import AbstractBitMap
from sqlalchemy import ColumnElement, Delete, FunctionElement, Select, Text, Update, bindparam, cast, literal
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.types import NullType

from fleetward.errors import Invalid
from fleetward.storage import Prepared, Reader, Storage

AnySelect: TypeAlias = "Select[*tuple[Any, ...]]"
Keys: TypeAlias = Collection[Any] | AbstractBitMap

_KEYS_IN_A_STATEMENT = 2_000


def reading(storage: Storage, tx: Reader | None) -> AbstractContextManager[Reader]:
    return storage.state.read() if tx is None else nullcontext(tx)


class _Among(FunctionElement[bool]):
    """Whether a key is in an array. Unlike `IN (…)`, it is the same statement for any number of keys."""

    inherit_cache = True


@compiles(_Among)
def _compile_among(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    key, keys = (compiler.process(clause, **options) for clause in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"{key} IN (SELECT value FROM json_each({keys}))"
    return f"{key} = ANY({keys})"


def among(db: Reader, key: ColumnElement[Any], keys: Keys) -> ColumnElement[bool]:
    """Like `key.in_(keys)`, which costs SQLAlchemy more for each key than it costs the database."""
    return _Among(key, literal(dump(list(keys)) if db.dialect == "sqlite" else list(keys), NullType()))


class Lookup:
    """A statement, compiled once, for the rows whose `key` is among the given ones."""

    def __init__(self, statement: "AnySelect | Delete | Update", key: ColumnElement[Any]) -> None:
        self._one = Prepared(statement.where(key == bindparam("key")))
        self._range = Prepared(statement.where(key.between(bindparam("first"), bindparam("last"))))
        self._many = Prepared(statement.where(_Among(key, bindparam("keys"))))

    def one(self, db: Reader, key: object, **parameters: Any) -> list[Any]:
        return list(db.execute(self._one, {"key": key, **parameters}))

    def __call__(self, db: Reader, keys: Keys, **parameters: Any) -> Iterator[Any]:
        """The statement runs as its rows are read."""
        return chain.from_iterable(self._cursors(db, keys, parameters))

    def run(self, db: Reader, keys: Keys, **parameters: Any) -> int:
        """For a statement that gives no rows. Returns how many it changed."""
        return sum(cursor.rowcount for cursor in self._cursors(db, keys, parameters))

    def _cursors(self, db: Reader, keys: Keys, parameters: dict[str, Any]) -> Iterator[Any]:
        if len(keys) == 1:
            yield db.execute(self._one, {"key": next(iter(keys)), **parameters})
        elif isinstance(keys, AbstractBitMap) and keys and keys.max() - keys.min() + 1 == len(keys):
            yield db.execute(self._range, {"first": keys.min(), "last": keys.max(), **parameters})
        else:
            remaining = iter(keys)
            while some := list(islice(remaining, _KEYS_IN_A_STATEMENT)):
                array = dump(some) if db.dialect == "sqlite" else some
                yield db.execute(self._many, {"keys": array, **parameters})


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
