"""Reading and writing inside one transaction of the state database."""

import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import chain, islice
from typing import Any, cast, overload

from sqlalchemy import ClauseElement, Connection, CursorResult, Dialect, Executable, Table, bindparam, insert
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.sql.compiler import SQLCompiler

from fleetward.storage.schema import counters

Parameters = Mapping[str, Any] | Sequence[Mapping[str, Any]]

ROWS_IN_A_STATEMENT = 500

_NAMED: dict[str, Dialect] = {
    "sqlite": cast(Any, sqlite).dialect(paramstyle="named"),
    "postgresql": cast(Any, postgresql).psycopg.dialect(),
}


class Prepared:
    """A statement that is compiled once and run straight on the driver, for hot paths.

    Values pass unconverted (SQLite gives 0 and 1 for booleans), rows are plain tuples, and `in_` is not
    available.
    """

    def __init__(self, statement: ClauseElement) -> None:
        self._statement = statement
        self._compiled: dict[str, tuple[str, dict[str, Any]]] = {}

    def compiled(self, dialect: str) -> tuple[str, dict[str, Any]]:
        if dialect not in self._compiled:
            compiled = cast(SQLCompiler, self._statement.compile(dialect=_NAMED[dialect]))
            constants = {name: bind.value for bind, name in compiled.bind_names.items() if not bind.required}
            self._compiled[dialect] = (str(compiled), constants)
        return self._compiled[dialect]


class Reader:
    """One consistent view of the state."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.dialect = connection.dialect.name
        self.driver: Any = connection.connection.driver_connection
        self._cursors: list[weakref.ref[Any]] = []

    @overload
    def execute(self, statement: Prepared, parameters: Parameters | None = None) -> Any: ...
    @overload
    def execute(
        self, statement: Executable, parameters: Parameters | None = None
    ) -> CursorResult[*tuple[Any, ...]]: ...
    def execute(self, statement: Executable | Prepared, parameters: Parameters | None = None) -> Any:
        """Runs once for a mapping, or once for each in a list. A `Prepared` gives the driver's cursor."""
        if not isinstance(statement, Prepared):
            result = self.connection.execute(statement, parameters)
            if result.cursor is not None:
                self._cursors.append(weakref.ref(result.cursor))
            return result
        sql, constants = statement.compiled(self.dialect)
        self._cursors.append(weakref.ref(cursor := self.driver.cursor()))
        if parameters is None or isinstance(parameters, Mapping):
            return cursor.execute(sql, {**constants, **parameters} if parameters else constants)
        cursor.executemany(sql, [{**constants, **row} for row in parameters] if constants else parameters)
        return cursor

    def close(self) -> None:
        """In SQLite, a cursor with rows left would hold the connection's next readers to this moment."""
        for reference in self._cursors:
            if cursor := reference():
                cursor.close()


_COUNT = Prepared(
    counters.update()
    .where(counters.c.name == bindparam("counter"))
    .values(value=counters.c.value + bindparam("count"))
    .returning(counters.c.value)
)


class Transaction(Reader):
    """One caller's share of a commit: all of it happens, or none."""

    def __init__(self, connection: Connection, now: int) -> None:
        super().__init__(connection)
        self.now = now
        self.committed: list[Callable[[], object]] = []
        #: Each channel's name, and a message for the other nodes.
        self.announced: list[tuple[str, Any]] = []
        self.rolled_back: list[Callable[[], object]] = []

    def on_commit(self, callback: Callable[[], object]) -> None:
        """Runs on the writer's thread after the sync, before the caller hears of it. It must not block."""
        self.committed.append(callback)

    def on_rollback(self, callback: Callable[[], object]) -> None:
        """Runs, latest first, if this work fails or the commit that holds it does."""
        self.rolled_back.append(callback)

    def next_id(self, counter: str, count: int = 1) -> int:
        """Takes `count` consecutive numbers, from 1 up and never reused, and returns the first."""
        for (last,) in self.execute(_COUNT, {"counter": counter, "count": count}).fetchall():
            return int(last) - count + 1
        self.execute(insert(counters), {"name": counter, "value": count})
        return 1

    def insert_rows(
        self, table: Table, rows: Iterable[Sequence[Any]], columns: Sequence[str] | None = None
    ) -> None:
        """Bulk-inserts tuples, whose values are unconverted and in the order of `columns` or of the table."""
        names = [f'"{name}"' for name in columns or table.c.keys()]
        target = f'"{table.name}" ({", ".join(names)})'
        if self.dialect == "sqlite":
            # The driver gives up the GIL for each statement, and a busy thread is slow to hand it back.
            marks, remaining = f"({','.join('?' * len(names))})", iter(rows)
            while batch := list(islice(remaining, ROWS_IN_A_STATEMENT)):
                values = ",".join([marks] * len(batch))
                self.driver.execute(f"INSERT INTO {target} VALUES {values}", list(chain.from_iterable(batch)))
            return
        with self.driver.cursor().copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def upsert(self, table: Table, rows: Parameters) -> None:
        """Inserts rows, or sets the given columns of those whose primary key is there already.

        Values pass unconverted.
        """
        rows = [rows] if isinstance(rows, Mapping) else rows
        if rows:
            self.execute(_upsert(self.dialect, table, *rows[0]), rows)


@cache
def _upsert(dialect: str, table: Table, *columns: str) -> Prepared:
    defaults = {
        column.name: cast(Any, column.default).arg for column in table.c if column.default is not None
    }
    values: dict[str, Any] = defaults | {name: bindparam(name) for name in columns}
    statement = (sqlite.insert if dialect == "sqlite" else postgresql.insert)(table).values(values)
    changes = {name: statement.excluded[name] for name in columns}
    return Prepared(statement.on_conflict_do_update(index_elements=table.primary_key, set_=changes))
