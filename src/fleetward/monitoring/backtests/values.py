"""Backtests and their reports, as the API sees them."""

from enum import StrEnum
from typing import Any, Self

from pydantic import Field, JsonValue, model_validator

from fleetward.alarms import Severity
from fleetward.models import Document
from fleetward.values import Instant, Value


class BacktestStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELED = "canceled"

    @property
    def is_final(self) -> bool:
        return self not in (BacktestStatus.QUEUED, BacktestStatus.RUNNING)


class NewBacktest(Value):
    """Give the name of a stored `model`, or a `document` that need not be stored."""

    model: str | None = None
    version: int | None = Field(None, ge=1, description="Of `model`; by default its newest.")
    document: Document | None = None
    arguments: dict[str, JsonValue] = Field({}, description="In place of the model's own.")
    against: int | None = Field(None, ge=1, description="A stored version of the same model to compare with.")
    devices: dict[str, Any] | str | None = Field(None, description="In place of the model's selection.")
    start: Instant
    end: Instant | None = Field(None, description="Exclusive; by default, and at the latest, now.")
    write: bool = Field(False, description="Store the derived readings and events as history.")
    warm_up: bool | None = Field(
        None, description="Fill the windows from before `start`. By default only when writing."
    )

    @model_validator(mode="after")
    def _require_one_source(self) -> Self:
        if (self.model is None) == (self.document is None):
            raise ValueError("give either a model or a document")
        return self


class Outcome(Value):
    outputs: int = Field(0, description="Derived readings and events.")
    actions: int = Field(0, description="Commands, writes and notifications that it would have sent.")
    alarms: int = 0
    alarm_seconds: float = Field(0, description="For how long they would have been open, added up.")


class DeviceOutcome(Outcome):
    failure: str | None = Field(description="A cause for which the instance was found stopped.")


class DeviceReport(Value):
    device: str
    outcome: DeviceOutcome
    against: DeviceOutcome | None
    differs: bool = Field(description="Whether the two versions gave different outputs of any kind.")


class Totals(Outcome):
    readings: int = Field(description="Stored readings that were read.")
    devices: int
    alarmed_devices: int
    failed_devices: int


class Backtest(Value):
    id: int
    model: str
    version: int | None = Field(description="Null for a document that was not stored.")
    against: int | None
    start: Instant
    end: Instant
    write: bool
    status: BacktestStatus
    progress: float = Field(0, description="From 0 to 1.")
    restarts: int = Field(
        0, description="How often it has started again, after its node or an engine stopped."
    )
    error: str | None = None
    created_by: str
    created_at: Instant
    seconds: float | None = Field(None, description="How long it ran.")
    totals: Totals | None = None
    against_totals: Totals | None = None
    differing_devices: int | None = None


class BacktestAlarm(Value):
    device: str
    name: str
    severity: Severity
    message: str
    count: int
    raised_at: Instant
    cleared_at: Instant | None
    against: bool = Field(description="Whether it is of the version compared with.")


class DeviceReportPage(Value):
    items: list[DeviceReport]
    total: int


class BacktestAlarmPage(Value):
    items: list[BacktestAlarm]
    total: int


class Trace(Value):
    """A point covers one or more values: the first's time in milliseconds, the least and the greatest."""

    name: str = Field(description="The metric.")
    device: str
    block: str | None = Field(description="The block that wrote it; null for an input.")
    against: bool
    time: list[float]
    min: list[float]
    max: list[float]


class Drawing(Value):
    start: Instant
    end: Instant
    traces: list[Trace]
    alarms: list[BacktestAlarm]
