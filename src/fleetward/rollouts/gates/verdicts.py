"""What the gates say of a rollout."""

from typing import Literal

from pydantic import Field

from fleetward.rollouts.gate_settings import Watch
from fleetward.values import Instant, Value

Kind = Literal["failures", "silence", "reconnects", "alarms", "metric"]


class Finding(Value):
    """What one gate has found, in the wave and at the age where its evidence is strongest."""

    gate: str = Field(description="The kind, or for a metric `NAME:higher` or `NAME:lower`.")
    kind: Kind
    metric: str | None = None
    state: Literal["no_data", "clear", "suspect", "failed", "overridden"]
    summary: str
    wave: int = Field(description="From 0.")
    updated: int = Field(description="Updated devices that were judged.")
    affected: int = Field(description="Those of them that failed, went silent, or stand out.")
    others: int = Field(description="Devices that they were compared with.")
    others_affected: float | None = Field(None, description="The share of those that did the same.")
    before: float | None = Field(None, description="The metric's mean on the updated devices, before.")
    change: float | None = Field(None, description="Its mean change on the updated devices.")
    others_change: float | None = None
    deviations: float | None = Field(
        None, description="The difference, in a device's own standard deviations."
    )
    evidence: float = Field(description="What a bet of 1 against the release has grown to.")
    threshold: float = Field(description="The evidence at which the gate fails.")


class Verdict(Value):
    outcome: Literal["watching", "waiting", "passed", "failed"] = Field(
        description="`watching` while the wave fills and soaks; `waiting` when it is then held for evidence."
    )
    summary: str
    waiting_for: str | None
    wave: int
    started: int = Field(description="Devices of the wave that have started the update.")
    healthy: int = Field(description="Those of them seen to be well on the new release.")
    needed: int
    findings: tuple[Finding, ...]
    judged_at: Instant
    next_look_at: Instant | None


class Override(Value):
    time: Instant
    actor: str
    reason: str
    wave: int
    gates: tuple[str, ...] = Field(description="The gates that no longer stop this rollout.")
    verdict: str = Field(description="What the gates said at the time.")


class GateReport(Value):
    rollout: str
    verdict: Verdict
    watched: tuple[Watch, ...] = Field(description="The metrics that have a gate, remembered ones too.")
    overrides: tuple[Override, ...]


class Curve(Value):
    """Each device's bucket means, summarised across devices. Null where none has a reading."""

    devices: int
    median: list[float | None]
    low: list[float | None] = Field(description="The 10th percentile.")
    high: list[float | None] = Field(description="The 90th percentile.")


class Comparison(Value):
    """The series behind a verdict: one wave's devices, and the devices not updated by then."""

    metric: str | None = Field(description="Null for the share of devices that sent anything.")
    wave: int
    started_at: Instant | None
    time: list[int] = Field(description="The start of each bucket, in milliseconds since 1970.")
    updated: Curve
    others: Curve
