"""Sources and sinks, as the API sees them."""

from typing import Annotated, Any, Literal

from pydantic import Field

from fleetward.values import Instant, Seconds, Value

Name = Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")]
TableName = Annotated[str, Field(min_length=1, max_length=256, description="`table` or `schema.table`.")]


class Layout(Value):
    """Which columns hold what. Those that are left out are guessed."""

    table: TableName
    device_column: str | None = None
    device: str | None = Field(None, description="The one device of a table that has no column for it.")
    time_column: str | None = None
    metric_column: str | None = Field(
        None, description="Names each row's metric, if there is one value column."
    )
    value_columns: tuple[str, ...] = ()
    timezone: str | None = Field(None, description="Of times that carry none.")
    look_back: Annotated[Seconds, Field(le=7 * 86_400)] = Field(
        60, description="How far a row's time may lie behind the newest row's when it is committed."
    )


class NewSource(Layout):
    name: Name
    url: str = Field(description="A SQLAlchemy URL. It is stored encrypted, and shown without its password.")


class Preview(Value):
    layout: Layout
    warnings: list[str]
    rows: list[dict[str, Any]]


class Source(Value):
    name: str
    url: str
    layout: Layout
    status: Literal["backfilling", "following", "failing"]
    error: str | None
    rows: int
    skipped: int = Field(description="Rows without a usable device name or time, or older than retention.")
    progress: float = Field(description="The share of the table's span of time that has been read.")
    newest: Instant | None = Field(description="The time of the newest row read.")
    lag: float | None = Field(
        description="Seconds since the source last had all rows. None until it has had."
    )


class SinkPlan(Value):
    table: TableName
    metrics: Annotated[tuple[str, ...], Field(max_length=100)] = Field(
        (), description="By default, the source's."
    )
    query: str = Field("*", description="Which devices.")
    category: str = Field("category", description="The attribute by whose values devices are also summed up.")


class NewSink(SinkPlan):
    name: Name
    source: str | None = Field(None, description="Write into this source's database.")
    url: str | None = Field(None, description="Or into this one.")


class Sink(Value):
    name: str
    url: str
    plan: SinkPlan
    error: str | None
    lag: float | None = Field(
        description="Seconds since the table was last up to date. None until it has been."
    )
