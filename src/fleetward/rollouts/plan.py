"""What an operator asks of a rollout: what to install, on which devices, how fast, and when to stop."""

import json
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from fleetward.errors import Invalid
from fleetward.fleet import Selection, check_document
from fleetward.limits import Limit
from fleetward.rollouts.gate_settings import GateSettings
from fleetward.rollouts.windows import Window
from fleetward.times import DAY
from fleetward.values import Instant, Seconds, Value

DOCUMENT_SIZE = Limit("rollout_document_size", 65_536, "bytes in a rollout's document")
DOCUMENT_DEPTH = Limit("rollout_document_depth", 32, "levels of nesting in a rollout's document")


def _document(document: dict[str, Any]) -> dict[str, Any]:
    check_document(document, deepest=DOCUMENT_DEPTH)
    DOCUMENT_SIZE.check(len(json.dumps(document, ensure_ascii=False).encode()))
    return document


def _name(name: str) -> str:
    # AWS's device libraries refuse a job id that has any other character.
    if (allowed := re.sub(r"[^A-Za-z0-9_-]", "-", name)) != name:
        raise ValueError(f"may hold only letters, digits, - and _; try {allowed}")
    return name


Name = Annotated[str, Field(min_length=1, max_length=64), AfterValidator(_name)]
Document = Annotated[dict[str, Any], AfterValidator(_document)]
Count = Annotated[int, Field(ge=1, le=10**9)]
PerMinute = Annotated[float, Field(ge=0.001, le=10**9)]
Percent = Annotated[float, Field(gt=0, le=100)]
Timeout = Annotated[Seconds, Field(gt=0)]
Moment = Annotated[Instant, Field(gt=0, lt=1000 * 365 * DAY)]
Note = Annotated[str, Field(max_length=2028, pattern=r"^[^\x00]*$")]


class Growth(Value):
    """The rate is multiplied by `factor` each time that so many more have been released, or succeeded."""

    start: PerMinute = Field(description="Devices a minute at first.")
    factor: Annotated[float, Field(gt=1, le=100)] = 2
    every_released: Count | None = None
    every_succeeded: Count | None = None

    @model_validator(mode="after")
    def _has_a_step(self) -> Self:
        if self.every_released is None and self.every_succeeded is None:
            raise ValueError("a growing rate needs every_released or every_succeeded")
        return self


class Rate(Value):
    per_minute: PerMinute | None = Field(None, description="The most devices a minute. By default no limit.")
    growth: Growth | None = None

    @property
    def is_limited(self) -> bool:
        return bool(self.per_minute or self.growth)


class Abort(Value):
    """Cancels the rollout when `percent` of the devices that have finished have failed."""

    on: Literal["failed", "rejected", "timed_out", "any"] = "any"
    percent: Percent
    after: Count = Field(10, description="How many devices must have finished first.")


class Retry(Value):
    on: Literal["failed", "timed_out", "any"] = "any"
    times: Annotated[int, Field(ge=0, le=10)]


class Schedule(Value):
    start: Moment | None = None
    end: Moment | None = None
    at_end: Literal["stop", "cancel", "force_cancel"] = Field(
        "cancel", description="Stop releasing; also cancel what is queued; or also what is in progress."
    )
    windows: Annotated[tuple[Window, ...], Field(max_length=20)] = Field(
        (), description="If there are any, devices start only inside one."
    )

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.start is not None and self.end is not None and self.end <= self.start:
            raise ValueError("the end must come after the start")
        return self

    def is_open(self, now: int) -> bool:
        if self.start is not None and now < self.start:
            return False
        return not self.windows or any(window.is_open(now) for window in self.windows)

    def opens_at(self, now: int) -> int | None:
        """The first time from `now` on at which devices may start."""
        earliest = max(now, self.start or now)
        if self.is_open(earliest):
            return earliest
        return min(filter(None, (window.opens_after(earliest) for window in self.windows)), default=None)

    def has_ended(self, now: int) -> bool:
        return self.end is not None and now >= self.end


class Wave(Value):
    """A wave with neither `count` nor `percent` is the last, and takes the rest."""

    count: Count | None = None
    percent: Percent | None = Field(None, description="Of all the rollout's devices, rounded up.")
    soak: Seconds = Field(0, description="How long to wait after its devices have finished.")
    approval: bool = Field(False, description="Whether someone must approve before the next wave opens.")

    @model_validator(mode="after")
    def _has_one_size(self) -> Self:
        if self.count and self.percent:
            raise ValueError("a wave takes a count or a percentage, not both")
        return self

    @property
    def takes_the_rest(self) -> bool:
        return not self.count and self.percent in (None, 100)


def _ending_with_the_rest(waves: tuple[Wave, ...]) -> tuple[Wave, ...]:
    if any(wave.takes_the_rest for wave in waves[:-1]):
        raise ValueError("only the last wave can take the rest")
    return waves if not waves or waves[-1].takes_the_rest else (*waves, Wave(soak=waves[-1].soak))


class Plan(Value):
    """All but the name and the devices, which is what a template holds."""

    description: Note = ""
    document: Document | None = Field(None, description="The JSON that each device gets.")
    artifact: str | None = Field(None, description="A hash, `part:version` or a file name.")
    continuous: bool = Field(False, description="Also reach devices that match later.")
    repeat: bool = Field(False, description="Run again on a device that leaves the selection and returns.")
    rate: Rate = Rate()
    max_in_progress: Count | None = Field(None, description="The most devices that update at once.")
    abort: Annotated[tuple[Abort, ...], Field(max_length=10)] = ()
    timeout: Timeout | None = Field(None, description="How long a device may take once it has started.")
    retries: Annotated[tuple[Retry, ...], Field(max_length=2)] = ()
    schedule: Schedule = Schedule()
    waves: Annotated[tuple[Wave, ...], Field(max_length=50), AfterValidator(_ending_with_the_rest)] = ()
    spread: Annotated[str, Field(min_length=1, max_length=128)] | None = Field(
        None, description="An attribute, such as `site`, over whose values each wave is spread."
    )
    gates: GateSettings | None = None
    all_at_once: bool = Field(False, description="Leave out an artifact's default waves, gates and timeout.")
    allow_downgrade: bool = Field(False, description="Also install on devices that have a newer release.")
    link_lifetime: Timeout | None = Field(None, description="How long a download link works.")

    def settled(self) -> "Plan":
        """This plan as it will run: checked as a whole, and with the defaults that make an artifact safe."""
        if self.document is None and self.artifact is None:
            raise Invalid("a rollout needs something to roll out: give a document, an artifact, or both")
        if self.all_at_once and self.waves:
            raise Invalid("a rollout goes in waves or all at once, not both")
        if self.allow_downgrade and self.continuous:
            raise Invalid("a continuous rollout cannot allow downgrades: it would undo every later release")
        safe: dict[str, Any] = {}
        if self.artifact and not self.all_at_once:
            safe = {"gates": self.gates or GateSettings(), "timeout": self.timeout or DEFAULT_TIMEOUT}
        if not self.waves and (safe or self.gates):
            safe["waves"] = DEFAULT_WAVES[-1:] if self.all_at_once else DEFAULT_WAVES
        return self.model_copy(update=safe)


DEFAULT_WAVES = (Wave(percent=1, soak=3600), Wave(percent=10, soak=3600), Wave(soak=3600))
DEFAULT_TIMEOUT = 24 * 3600.0


class NewRollout(Plan):
    name: Name
    selection: Selection
    template: str | None = Field(None, description="Fields that are left out come from this template.")
    accept_doubtful_exclusions: bool = Field(
        False, description="Start although an exclude list is empty or nearly matches selected devices."
    )
    labels: Document = Field({}, description="Kept with the rollout for the tool that made it.")

    def plan(self, template: Plan | None = None) -> Plan:
        given = {
            field: getattr(source, field)
            for source in (template or Plan(), self)
            for field in source.model_fields_set & Plan.model_fields.keys()
        }
        return Plan(**given).settled()


class PlanChange(Value):
    """What can change while a rollout runs. Fields that are left out stay as they are."""

    version: int | None = Field(None, description="Refuse the change unless the rollout is at this version.")
    description: Note = ""
    rate: Rate = Rate()
    max_in_progress: Count | None = None
    abort: Annotated[tuple[Abort, ...], Field(max_length=10)] = ()
    timeout: Timeout | None = Field(None, description="It applies to devices that start from now on.")
    retries: Annotated[tuple[Retry, ...], Field(max_length=2)] = ()
    schedule: Schedule = Schedule()
    link_lifetime: Timeout | None = None


class Template(Value):
    name: Name
    plan: Plan
    labels: dict[str, Any]
    created_at: Instant
