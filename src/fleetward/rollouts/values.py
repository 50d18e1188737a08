"""What is known of rollouts and executions."""

from typing import Annotated, Any, Literal

from pydantic import Field

from fleetward.errors import Conflict, VersionConflict
from fleetward.fleet import Preview, Selection
from fleetward.rollouts.plan import Plan, Timeout
from fleetward.rollouts.states import UNFINISHED, Phase, RolloutStatus, Status
from fleetward.values import Instant, Value


class WaveState(Value):
    """The wave that is open."""

    index: int = Field(description="From 0.")
    size: int = Field(description="How many devices it takes.")
    phase: Phase = Phase.FILLING
    opened_at: Instant
    soak_ends_at: Instant | None = None
    lapsed: int = Field(0, description="How many devices gave up their place by not starting.")
    waiting_for: str | None = Field(None, description="What keeps it from ending.")


class Rollout(Value):
    id: int
    name: str
    plan: Plan
    selection: Selection | None = Field(description="A roll-back has none.")
    status: RolloutStatus
    reason: str | None = Field(None, description="Why it is paused or canceled.")
    halted: bool = Field(False, description="Whether a gate paused it.")
    aborted: bool = Field(False, description="Whether an abort criterion canceled it.")
    forced: bool = Field(False, description="Whether executions in progress were canceled with it.")
    wave: WaveState | None = None
    rolls_back: str | None = Field(None, description="The rollout that this one undoes.")
    fallback: str | None = Field(
        None, description="A roll-back's artifact for devices whose last is unknown."
    )
    rolled_back_by: str | None = None
    labels: dict[str, Any] = Field({})
    version: int = 1
    created_by: str = ""
    created_at: Instant
    updated_at: Instant
    finished_at: Instant | None = None

    @property
    def wave_index(self) -> int:
        return self.wave.index if self.wave else 0

    @property
    def in_early_wave(self) -> bool:
        return self.wave_index < len(self.plan.waves) - 1

    @property
    def rationed(self) -> bool:
        """Whether places are few, so that one must not go to a device that is away."""
        return self.in_early_wave or self.plan.max_in_progress is not None

    def offers(self, now: int) -> bool:
        """Whether a device may start now. It asks the clock, since the status follows a moment later."""
        schedule = self.plan.schedule
        return (
            self.status in UNFINISHED
            and self.status != RolloutStatus.PAUSED
            and schedule.is_open(now)
            and (schedule.at_end == "stop" or not schedule.has_ended(now))
        )

    def refuse_if_rolled_back(self) -> None:
        if self.rolled_back_by:
            raise Conflict(f"{self.name} was rolled back; cancel it, and make a new rollout to try again")

    def releases(self, now: int) -> bool:
        return self.offers(now) and not self.plan.schedule.has_ended(now)


class Execution(Value):
    """One attempt of one device at one rollout."""

    id: int
    rollout: str
    device: str
    device_id: int
    number: int = Field(description="From 1, for this device and rollout.")
    retry: int = Field(description="Which automatic retry it is, or 0.")
    status: Status
    version: int
    details: dict[str, str] = Field(description="What the device last reported.")
    reason: str | None = Field(description="Why it did not succeed.")
    forced: bool = Field(description="Whether it was canceled while in progress.")
    wave: int
    artifact: str | None
    previous_artifact: str | None = Field(description="What the device had when it started, if known.")
    queued_at: Instant
    started_at: Instant | None
    updated_at: Instant
    deadline: Instant | None


class Report(Value):
    """What a device says of its execution."""

    status: Status
    details: dict[str, str] | None = Field(None, description="Replaces the last. `reason` groups failures.")
    expected_version: int | None = None
    number: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    step_timeout: Timeout | Literal[-1] | None = Field(
        None, description="Seconds within which the device will report again; -1 withdraws the promise."
    )


class Refused(Conflict):
    """The execution cannot make the move that was asked for."""

    def __init__(self, message: str, execution: Execution) -> None:
        super().__init__(message, status=execution.status, version=execution.version)
        self.execution = execution


class StaleReport(VersionConflict):
    def __init__(self, execution: Execution, expected: int) -> None:
        super().__init__(
            f"the execution is at version {execution.version}, not {expected}",
            status=execution.status,
            version=execution.version,
        )
        self.execution = execution


class Counts(Value):
    """Devices by the status of their latest execution."""

    queued: int = 0
    in_progress: int = 0
    succeeded: int = 0
    failed: int = 0
    rejected: int = 0
    timed_out: int = 0
    canceled: int = 0
    removed: int = 0
    skipped: int = 0

    @property
    def pending(self) -> int:
        return self.queued + self.in_progress

    @property
    def failures(self) -> int:
        return self.failed + self.rejected + self.timed_out

    @property
    def finished(self) -> int:
        """Devices that tried, with whatever result."""
        return self.succeeded + self.failures

    @property
    def released(self) -> int:
        return self.pending + self.finished


class WaveProgress(Value):
    index: int
    size: int = Field(description="For a wave still to come, what it would be now.")
    phase: Phase | None = Field(description="None until it opens.")
    counts: Counts


class Progress(Rollout):
    artifact_label: str | None = Field(
        description="Such as `firmware 2.1`. A roll-back's is what it takes off."
    )
    counts: Counts
    waiting: int = Field(description="Selected devices that have not been released yet.")
    total: int = Field(description="Waiting devices and all counts but `removed`.")
    done: int = Field(description="Of the total, those that are neither waiting, queued nor in progress.")
    rate_per_minute: float | None = Field(description="The limit at present.")
    opens_at: Instant | None = Field(description="When a scheduled rollout next lets devices start.")
    estimated_end: Instant | None
    waves: tuple[WaveProgress, ...]


class Outcome(Progress):
    warnings: list[str]


class Outlook(Value):
    """What a rollout would do."""

    plan: Plan = Field(description="With its template and defaults filled in.")
    selection: Preview
    count: int = Field(description="Selected devices that the artifact fits.")
    unfit: int
    sample: list[str]
    waves: list[int] = Field(description="The size of each.")
    duration: float = Field(description="The seconds that the rate and the soaks alone would take.")
    warnings: list[str]
    problems: list[str] = Field(description="Why it would be refused.")


class Timeline(Value):
    """How many executions had reached each status by the end of each step."""

    time: list[int] = Field(description="Milliseconds since 1970.")
    reached: dict[Status, list[int]]


class Failure(Value):
    status: Status
    reason: str
    count: int
    devices: list[str] = Field(description="A few of them.")


class Happening(Value):
    """A line in a rollout's history."""

    time: Instant
    actor: str = Field(description="Empty if it was the server.")
    text: str


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
