"""Runs one backtest, its shares of devices side by side, and makes its report."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from pyroaring import BitMap

from fleetward.models import Model
from fleetward.monitoring.admission import written_metrics
from fleetward.monitoring.backtests.plan import Plan
from fleetward.monitoring.backtests.tally import ALARMS_LISTED, Tally
from fleetward.monitoring.backtests.values import BacktestAlarm, DeviceOutcome, DeviceReport, Totals
from fleetward.monitoring.episodes import Episode
from fleetward.monitoring.replay import Replay, Sources
from fleetward.readings import Readings

_ROWS_IN_A_LOAD = 2_000_000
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


class Job:
    def __init__(self, sources: Sources, plan: Plan, write: bool, workers: int) -> None:
        self._sources = sources
        self._plan = plan
        self._write = write
        self._workers = workers
        self._done: list[float] = []
        self.stop = threading.Event()

    @property
    def progress(self) -> float:
        return sum(self._done) / len(self._done) if self._done else 0

    def run(self) -> Report:
        sides = list(self._plan.replays(self._sources, self._plan.end))
        if self._write:
            self._sources.telemetry.check_time(self._plan.start)
            self._sources.telemetry.metrics.register(written_metrics(sides[0][0]))
        tasks = [
            (side, *sides[side], share) for side in range(len(sides)) for share in sides[side][1].shares()
        ]
        self._done = [0.0] * len(tasks)
        with ThreadPoolExecutor(self._workers, "backtest") as pool:
            running = [pool.submit(self._run_share, index, *task) for index, task in enumerate(tasks)]
            try:
                finished = [each.result() for each in running]
            except BaseException:
                self.stop.set()
                raise
        return self._report(
            [
                [tally for task, tally in zip(tasks, finished, strict=True) if task[0] == side]
                for side in range(len(sides))
            ]
        )

    def _run_share(self, index: int, side: int, model: Model, replay: Replay, share: BitMap) -> Tally:
        start, end = self._plan.start, self._plan.end
        devices = replay.members(model.name) & share | replay.targets(model)
        tally = Tally(model, devices, start, end, len(self._plan.sides) > 1)
        unwritten: list[Readings] = []
        for stretch in replay.run(share):
            if self.stop.is_set():
                raise Stopped
            derived = tally.add(stretch).readings
            if self._write and side == 0 and len(derived):
                unwritten.append(derived)
            if unwritten and (stretch.reached == end or sum(map(len, unwritten)) >= _ROWS_IN_A_LOAD):
                self._sources.telemetry.load(Readings.concat(unwritten))
                unwritten = []
            self._done[index] = max(stretch.reached - start, 0) / (end - start)
        tally.finish()
        return tally

    def _report(self, sides: list[list[Tally]]) -> Report:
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
        episodes = [
            (episode, side) for side in range(len(sides)) for each in sides[side] for episode in each.listed
        ]
        episodes.sort(key=lambda each: (each[0].raised.time, each[0].raised.device, each[1]))
        return Report(
            [_totals(side, list(found.values())) for side, found in zip(sides, outcomes, strict=True)],
            devices,
            [shown_alarm(episode, name_of, side > 0) for episode, side in episodes[: ALARMS_LISTED.value]],
        )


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
