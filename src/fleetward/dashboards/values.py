"""A dashboard, as it is saved."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fleetward.limits import Limit
from fleetward.telemetry import Aggregate
from fleetward.values import Instant, Value

#: Each panel may hold a live query, and a page has one WebSocket for them all.
PANELS = Limit("dashboard_panels", 60, "panels on a dashboard")
COLUMNS = 12

Words = Annotated[str, Field(min_length=1, max_length=500, pattern=r"^[^\x00-\x1f]*$")]
Query = Annotated[str, Field(max_length=10_000, pattern=r"\S")]


class Trace(Value):
    """One metric of a panel."""

    metric: Words
    agg: Aggregate = "avg"
    label: Words | None = None
    unit: Words | None = Field(None, description="By default, the metric's own.")
    axis: int | None = Field(None, ge=1, le=4, description="By default, traces with one unit share an axis.")
    shape: Literal["line", "area", "bars", "steps"] = "line"


class Place(Value):
    """Columns of 12, and rows of about 50 pixels."""

    x: int = Field(0, ge=0, lt=COLUMNS)
    y: int = Field(0, ge=0, le=10_000)
    w: int = Field(6, ge=1, le=COLUMNS)
    h: int = Field(6, ge=1, le=100)


class Panel(Value):
    kind: Literal["chart", "value", "table", "top"] = "chart"
    title: Words
    place: Place = Place()
    traces: tuple[Trace, ...] = Field(min_length=1, max_length=20)
    query: Query | None = Field(None, description="Narrows the dashboard's devices.")
    by: Words | None = Field(None, description="`device`, `group`, `type` or `attributes.NAME`.")
    every: Words = "auto"
    bands: bool = Field(True, description="Shade the span from minimum to maximum around an average.")
    compare: bool = Field(False, description="Also show the previous period.")
    marks: bool = Field(True, description="Mark alarms and updates on the time axis.")
    top: int = Field(10, ge=1, le=1000, description="The most rows, or lines for each metric.")
    order: Literal["highest", "lowest"] = "highest"


class Design(Value):
    title: Words
    query: Query = Field("*", description="The devices that it shows.")
    variables: tuple[Words, ...] = Field(
        (),
        max_length=6,
        description="What a viewer may narrow it by: `device`, `group`, `type` or `attributes.NAME`.",
    )
    range: Words = Field("now-1h", description="The `from` that it opens with.")
    timezone: Words | None = Field(None, description="By default, the viewer's.")
    panels: tuple[Panel, ...] = ()

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        PANELS.check(len(self.panels))
        return self


class DashboardEdit(Design):
    version: int | None = Field(
        None, description="The version being replaced; 0 if the dashboard must be new."
    )


class DashboardSummary(Value):
    name: str
    title: str
    panel_count: int
    version: int
    updated_at: Instant
    updated_by: str


class Dashboard(DashboardSummary):
    design: Design
