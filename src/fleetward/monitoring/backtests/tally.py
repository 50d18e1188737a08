"""Counts what one model does for each device in a replay."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray
from pyroaring import AbstractBitMap

from fleetward import models, times
from fleetward.limits import Limit
from fleetward.models import Effects, Model
from fleetward.monitoring.backtests.values import DeviceOutcome
from fleetward.monitoring.course import Stretch
from fleetward.monitoring.digests import digest, row_digests
from fleetward.monitoring.episodes import Episode, Episodes
from fleetward.monitoring.journal import describe, rows_of, written_names

ALARMS_LISTED = Limit("backtest_alarms", 100_000, "alarms that a backtest lists; more are only counted")

_FAILURES_IN_A_LOOK = 1_000


class Tally:
    """With `fingerprints`, it also sums a hash of each output, so that two versions can be told apart."""

    def __init__(
        self, model: Model, devices: AbstractBitMap, start: int, end: int, fingerprints: bool
    ) -> None:
        self._model = model.name
        self._names = written_names(model)
        self._start, self._end = start, end
        self.devices = devices
        self._first, size = (devices.min(), devices.max() - devices.min() + 1) if devices else (0, 0)
        self._outputs = np.zeros(size, np.int64)
        self._hashes = np.zeros(size, np.uint64) if fingerprints else None
        self._action_hashes: Counter[int] = Counter()
        self._actions: Counter[int] = Counter()
        self._alarms: Counter[int] = Counter()
        self._alarm_time: Counter[int] = Counter()
        self._failures: dict[int, str] = {}
        self._episodes = Episodes()
        self.listed: list[Episode] = []
        self._room = ALARMS_LISTED.value
        self.readings = 0

    def add(self, stretch: Stretch) -> Effects:
        """Returns the model's own derived readings, less those of the warm-up."""
        self.readings += len(stretch.readings)
        if len(stretch.readings) or stretch.reached == self._end:
            for failure in stretch.runner.failures(self._model, _FAILURES_IN_A_LOOK):
                self._failures.setdefault(failure.device, f"block {failure.block}: {failure.cause}")
        for action in stretch.effects.actions:
            if action.model == self._model and not isinstance(action, models.Log):
                self._add_action(action)
        own = self._own(stretch.effects)
        if len(own.readings):
            counts = np.bincount(places := own.trigger - self._first)
            self._outputs[: len(counts)] += counts
            if self._hashes is not None:
                np.add.at(self._hashes, places, self._hash(own))
        return own

    def finish(self) -> None:
        for episode in self._episodes.open.values():
            self._count(episode)

    def outcome(self, device: int) -> DeviceOutcome:
        return DeviceOutcome(
            outputs=int(self._outputs[device - self._first]),
            actions=self._actions[device],
            alarms=self._alarms[device],
            alarm_seconds=self._alarm_time[device] / times.SECOND,
            failure=self._failures.get(device),
        )

    def fingerprint(self, device: int) -> tuple[int, int]:
        return 0 if self._hashes is None else int(self._hashes[device - self._first]), self._action_hashes[
            device
        ]

    def _own(self, effects: Effects) -> Effects:
        if not len(effects.readings):
            return effects
        alone = all(output.model == self._model for output in effects.outputs)
        if alone and effects.evaluated.min() >= self._start:
            return effects
        rows = rows_of(effects, [self._model]) & (effects.evaluated >= self._start)
        columns = effects.output[rows], effects.trigger[rows], effects.evaluated[rows]
        return Effects(effects.readings[rows], *columns, effects.outputs)

    def _add_action(self, action: models.Action) -> None:
        if isinstance(action, models.RaiseAlarm | models.ClearAlarm):
            if ended := self._episodes.add(action):
                self._count(ended)
        elif action.evaluated >= self._start:
            self._actions[action.trigger] += 1
            self._action_hashes[action.trigger] += digest(describe(action)._replace(block=""))

    def _count(self, episode: Episode) -> None:
        raised, ended = episode.raised, episode.cleared.time if episode.cleared else self._end
        if ended >= self._start:
            self._alarms[raised.trigger] += 1
            self._alarm_time[raised.trigger] += max(ended - max(raised.time, self._start), 0)
            self._action_hashes[raised.trigger] += digest((raised.name, raised.severity, raised.time, ended))
            if self._room:
                self._room -= 1
                self.listed.append(episode)

    def _hash(self, effects: Effects) -> NDArray[np.uint64]:
        readings = effects.readings
        names = [digest(self._names.get(output.block)) for output in effects.outputs]
        seed = np.array(names, np.uint64)[effects.output]
        if readings.text is not None:
            seed ^= np.array([digest(text) if text else 0 for text in readings.text.to_pylist()], np.uint64)
        return row_digests(seed, readings)
