"""Stored and running models, as the API sees them."""

from enum import StrEnum
from typing import Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from fleetward.alarms import Text
from fleetward.models import Document, Fault, ProbedWire
from fleetward.values import Instant, Value


class Mode(StrEnum):
    DRAFT = "draft"
    TEST = "test"
    PRODUCTION = "production"


class ModelEdit(Value):
    """Give `document`, or the name of a stored model as `template`, whose later edits this one follows."""

    document: Document | None = None
    template: str | None = None
    devices: dict[str, Any] | str | None = Field(
        None, description="In place of the template's selection. By default it stays."
    )
    arguments: dict[str, JsonValue] | None = Field(
        None, description="The values of all parameters that have one. By default they stay."
    )
    text: str | None = Field(
        None, description="The YAML as it was typed, kept only for its comments. By default it stays."
    )
    mode: Mode | None = Field(None, description="By default it stays; a new model is a draft.")
    note: Text = ""
    version: int | None = Field(None, description="The version being replaced; 0 if the model must be new.")

    @model_validator(mode="after")
    def _require_one_source(self) -> Self:
        if (self.document is None) == (self.template is None):
            raise ValueError("give either a document or a template")
        if self.template is None and self.devices is not None:
            raise ValueError("devices goes with a template; a document holds its own")
        return self


class VersionNote(Value):
    version: int
    note: str
    saved_by: str
    saved_at: Instant


class ModelVersion(VersionNote):
    document: Document
    arguments: dict[str, JsonValue]
    template: str | None
    devices: dict[str, Any] | str | None = Field(description="Set if it replaces the template's selection.")
    text: str | None = Field(
        None, description="The YAML as it was last typed, which `document` may have left behind."
    )


class StoredModel(ModelVersion):
    name: str
    mode: Mode
    faults: list[Fault] = Field(description="What keeps it from running.")


class ModelStatistics(Value):
    """Counts start again when the mode changes."""

    instances: int = 0
    evaluations: int = 0
    outputs: int = 0
    late: int = Field(0, description="Readings that came after their time had been evaluated.")
    failed: int = Field(0, description="Instances that are stopped now.")
    waiting: int = Field(0, description="Inputs in the reorder buffer.")
    dropped: int = Field(0, description="Actions that were not carried out; the outputs say why.")
    lag: float = Field(0, description="Seconds by which the models are behind the log.")
    partial: bool = Field(
        False, description="Some instances are starting or changing nodes, and are not counted."
    )
    error: str | None = Field(None, description="Why the model is not running, if it should be.")


class ModelSummary(Value):
    name: str
    description: str
    version: int
    mode: Mode
    template: str | None
    parameters: list[str]
    saved_at: Instant
    statistics: ModelStatistics | None


class FailedInstance(Value):
    device: str
    block: str
    port: str | None
    cause: str
    since: Instant | None


class InstanceProbe(Value):
    device: str
    clock: Instant | None = Field(description="The last instant that was evaluated.")
    wires: list[ProbedWire]
    failures: list[FailedInstance]


class KeptOutput(Value):
    """An output that went nowhere: the model is being tested, or the action was dropped."""

    time: Instant
    device: str
    block: str
    kind: Literal[
        "measurement", "event", "alarm", "clear", "command", "shadow", "attribute", "notification", "log"
    ]
    name: str
    value: JsonValue
    dropped: str | None = Field(description="Why it was dropped.")
