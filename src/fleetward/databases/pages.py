"""Reads a table in order of time, a bounded page at a time, as Arrow.

A place in the table is always a value that its time column gave, so it compares rightly whatever its type.
"""

from contextlib import closing
from datetime import date
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import (
    REAL,
    Column,
    Double,
    Engine,
    Numeric,
    Select,
    Table,
    Text,
    cast,
    literal,
    select,
    type_coerce,
)
from sqlalchemy.dialects import postgresql
from sqlalchemy.types import NullType

from fleetward.databases.values import Layout
from fleetward.errors import Invalid
from fleetward.limits import Limit

PAGE_VALUES = 2_000_000
#: Drivers that make a Python object of each value get smaller pages.
OBJECT_PAGE_VALUES = 200_000
TIES = Limit("source_rows_at_one_time", 2_000_000, "rows of a source that share one time")

Place = date | str | int | float


def statement(
    table: Table, layout: Layout, dialect: str, start: Place | None, only: bool = False, by_key: bool = False
) -> Select[*tuple[Any, ...]]:
    """The rows from `start` on, or `only` those at it.

    The columns are time, device, metric and the values.
    """
    column = table.c[layout.time_column or ""]
    # SQLite keeps times as text, which must not be parsed and spelled anew.
    time = type_coerce(column, NullType()) if dialect == "sqlite" else column
    names = [table.c[name] for name in (layout.device_column, layout.metric_column) if name]
    values = [table.c[name] for name in layout.value_columns]
    chosen: list[Any] = [time, *names, *values]
    if dialect == "postgresql":
        chosen[1:] = [
            *(cast(name, Text) for name in names),
            *(_as_double(each) for each in values),
        ]
    query = select(*(each.label(f"c{at}") for at, each in enumerate(chosen)))
    if start is None:
        query = query.where(time.is_not(None))
    else:
        # SQL Server's `datetime` counts in 300ths of a second, and never equals a finer type's value.
        place = cast(literal(start), column.type) if dialect == "mssql" else literal(start)
        query = query.where(time == place if only else time >= place)
    return query.order_by(time, *(table.primary_key if by_key else ()))


def _as_double(column: Column[Any]) -> Any:
    """A `real` goes by way of its digits, so that 23.66 does not become 23.65999984741211."""
    if isinstance(column.type, REAL):
        return cast(cast(column, Text), Double)
    return cast(column, Double) if isinstance(column.type, Numeric) else column


class Pages:
    def __init__(self, engine: Engine, table: Table, layout: Layout) -> None:
        self._engine = engine
        self._table = table
        self._layout = layout
        self._dialect = engine.dialect.name
        self._arrow: Any = None
        values = PAGE_VALUES if self._dialect == "postgresql" else OBJECT_PAGE_VALUES
        self.size = max(values // (len(layout.value_columns) + 2), 100)

    def read(self, start: Place | None, by_key: bool = False) -> tuple[pa.Table, Place | None]:
        """A page that holds all rows of each of its times, and where the next begins, if there may be one."""
        page = self.fetch(start, self.size, by_key=by_key)
        if len(page) < self.size:
            return page, None
        last = page[0][-1]
        if first_of_last := pc.index(page[0], last).as_py():
            return page.slice(0, first_of_last), last.as_py()
        page = self.fetch(last.as_py(), TIES.value + 1, only=True, by_key=by_key)
        TIES.check(len(page))
        following = self.fetch(last.as_py(), len(page) + 1)
        return page, None if following[0][-1] == last else following[0][-1].as_py()

    def fetch(self, start: Place | None, limit: int, only: bool = False, by_key: bool = False) -> pa.Table:
        return self._run(
            statement(self._table, self._layout, self._dialect, start, only, by_key).limit(limit)
        )

    def newest(self) -> pa.Table:
        """The last row."""
        query = statement(self._table, self._layout, self._dialect, None)
        return self._run(
            query.order_by(None).order_by(self._table.c[self._layout.time_column or ""].desc()).limit(1)
        )

    def close(self) -> None:
        if self._arrow:
            self._arrow.close()
        self._engine.dispose()

    def _run(self, query: Select[*tuple[Any, ...]]) -> pa.Table:
        if self._dialect == "postgresql":
            return self._copy(query)
        with self._engine.connect() as connection:
            rows = connection.execute(query).all()
        columns = list(zip(*rows, strict=True)) or [() for _ in query.selected_columns]
        layout = self._layout
        names = filter(
            None, (layout.time_column, layout.device_column, layout.metric_column, *layout.value_columns)
        )
        return pa.table(
            [_array(name, values) for name, values in zip(names, columns, strict=True)],
            list(query.selected_columns.keys()),
        )

    def _copy(self, query: Select[*tuple[Any, ...]]) -> pa.Table:
        """PostgreSQL's binary COPY, decoded straight into columns."""
        try:
            from adbc_driver_postgresql import dbapi
        except ImportError:
            raise Invalid("the server lacks a driver; install fleetward[sql]") from None
        dialect = postgresql.dialect(paramstyle="named")  # type: ignore[no-untyped-call]
        sql = str(query.compile(dialect=dialect, compile_kwargs={"literal_binds": True}))
        try:
            if self._arrow is None:
                url = self._engine.url.set(drivername="postgresql").update_query_dict(
                    {"connect_timeout": "10"}
                )
                self._arrow = dbapi.connect(url.render_as_string(hide_password=False), autocommit=True)
                with closing(self._arrow.cursor()) as cursor:
                    cursor.execute("SET default_transaction_read_only = on")
            with closing(self._arrow.cursor()) as cursor:
                cursor.execute(sql)
                return cursor.fetch_arrow_table()
        except (dbapi.Error, OSError) as error:
            raise Invalid(f"the database says: {error}") from None


def _array(name: str, values: tuple[Any, ...]) -> pa.Array:
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError) as error:
        raise Invalid(
            f"the column {name} cannot be read ({error}); follow a view that gives it one type"
        ) from None
