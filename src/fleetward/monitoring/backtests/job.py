"""Runs one backtest, its shares of devices side by side, and makes its report."""

from collections.abc import Callable
from dataclasses import dataclass, field

from fleetward.monitoring.admission import written_metrics
from fleetward.monitoring.backtests.leg import Leg, LegResult, run_leg
from fleetward.monitoring.backtests.plan import Plan
from fleetward.monitoring.backtests.tally import ALARMS_LISTED, Tally
from fleetward.monitoring.backtests.values import BacktestAlarm, DeviceOutcome, DeviceReport, Totals
from fleetward.monitoring.course import Course
from fleetward.monitoring.episodes import Episode
from fleetward.monitoring.replay import Replay, Sources
from fleetward.readings import Readings
from fleetward.storage.fanout import Fanout

#: For a local thread, and for a worker to which the state must travel.
LEG_SECONDS = 1.0, 4.0
_NO_INSTANCE = DeviceOutcome(failure=None)


class Stopped(Exception):
    """The backtest was canceled, or the server is shutting down."""


@dataclass(frozen=True)
class Report:
    totals: list[Totals]  # one for each side
    devices: list[DeviceReport]
    alarms: list[BacktestAlarm]


def shown_alarm(episode: Episode, name_of: Callable[[int], str | None], against: bool) -> BacktestAlarm:
    raised = episode.raised
    return BacktestAlarm.model_validate(
        {
            "device": name_of(raised.device) or "",
            "name": raised.name,
            "severity": raised.severity,
            "message": raised.message,
            "count": episode.count,
            "raised_at": raised.time,
            "cleared_at": episode.cleared.time if episode.cleared else None,
            "against": against,
        }
    )


@dataclass
class _Share:
    side: int
    replay: Replay
    tally: Tally
    course: Course | None  # what is left
    listed: list[Episode] = field(default_factory=list)


class Job:
    def __init__(self, sources: Sources, fanout: Fanout, plan: Plan, write: bool, workers: int) -> None:
        self._workers = workers
        self._sources = sources
        self._fanout = fanout
        self._plan = plan
        self._write = write

    def run(self, show: Callable[[float], None]) -> Report:
        """`show` is given the progress after each leg, and may raise `Stopped`."""
        shares = self._shares()
        while going := [share for share in shares if share.course]:
            # History's files stay for as long as the legs are referred to.
            legs = [self._leg(share) for share in going]
            for share, result in zip(going, self._fanout.map(run_leg, legs, self._workers), strict=True):
                self._take(share, result)
                show(sum(map(_progress, shares)) / len(shares))
        return self._report(shares)

    def _shares(self) -> list[_Share]:
        plan, shares = self._plan, []
        if self._write:
            self._sources.telemetry.check_time(plan.start)
            self._sources.telemetry.metrics.register(written_metrics(plan.sides[0][0].build()))
        for side, (model, replay) in enumerate(plan.replays(self._sources, plan.end)):
            for share in replay.shares():
                devices = replay.members(model.name) & share | replay.targets(model)
                tally = Tally(model, devices, plan.start, plan.end, len(plan.sides) > 1)
                shares.append(_Share(side, replay, tally, replay.course(share)))
        return shares

    def _leg(self, share: _Share) -> Leg:
        assert share.course
        history, seconds = share.replay.history(share.course), LEG_SECONDS[self._fanout.remote]
        return Leg(share.course, history, share.tally, seconds, self._write and share.side == 0)

    def _take(self, share: _Share, result: LegResult) -> None:
        if result.derived:
            self._sources.telemetry.load(Readings.concat(result.derived))
        share.course, share.tally = result.rest, result.tally
        # These need not travel with the next leg.
        share.listed += result.tally.listed
        result.tally.listed = []

    def _report(self, shares: list[_Share]) -> Report:
        sides = [
            [each.tally for each in shares if each.side == side] for side in range(len(self._plan.sides))
        ]
        name_of, comparing = self._sources.fleet.names.name_of, len(sides) > 1
        outcomes = [
            {device: each.outcome(device) for each in side for device in each.devices} for side in sides
        ]
        prints = [
            {device: each.fingerprint(device) for each in side for device in each.devices} for side in sides
        ]
        devices = [
            DeviceReport(
                device=name_of(device) or "",
                outcome=outcomes[0].get(device, _NO_INSTANCE),
                against=outcomes[1].get(device, _NO_INSTANCE) if comparing else None,
                differs=prints[0].get(device, (0, 0)) != prints[-1].get(device, (0, 0)),
            )
            for device in outcomes[0].keys() | outcomes[-1].keys()
        ]
        devices.sort(
            key=lambda each: (not each.differs, not each.outcome.failure, -each.outcome.alarms, each.device)
        )
        episodes = [(episode, share.side) for share in shares for episode in share.listed]
        episodes.sort(key=lambda each: (each[0].raised.time, each[0].raised.device, each[1]))
        return Report(
            [_totals(side, list(found.values())) for side, found in zip(sides, outcomes, strict=True)],
            devices,
            [shown_alarm(episode, name_of, side > 0) for episode, side in episodes[: ALARMS_LISTED.value]],
        )


def _progress(share: _Share) -> float:
    course = share.course
    return (course.resumes_at - course.start) / (course.end - course.start) if course else 1


def _totals(tallies: list[Tally], outcomes: list[DeviceOutcome]) -> Totals:
    return Totals(
        readings=sum(each.readings for each in tallies),
        devices=len(outcomes),
        outputs=sum(each.outputs for each in outcomes),
        actions=sum(each.actions for each in outcomes),
        alarms=sum(each.alarms for each in outcomes),
        alarm_seconds=sum(each.alarm_seconds for each in outcomes),
        alarmed_devices=sum(each.alarms > 0 for each in outcomes),
        failed_devices=sum(each.failure is not None for each in outcomes),
    )
