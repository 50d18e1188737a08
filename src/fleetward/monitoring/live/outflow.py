"""Takes effects to where they last: the log, the state, or a model's journal."""

import logging
import time
from concurrent.futures import Future
from functools import partial
from typing import Any

import numpy as np

from fleetward.fleet import Fleet
from fleetward.models import Action, Effects, Log
from fleetward.monitoring.actions import ACTIONS_IN_A_COMMIT, Actions, Dropped
from fleetward.monitoring.journal import Journal, rows_of
from fleetward.monitoring.late import LateRanges
from fleetward.monitoring.lineup import Lineup
from fleetward.monitoring.live.repeats import Repeats
from fleetward.readings import Readings
from fleetward.storage import Origin, Storage
from fleetward.telemetry import Telemetry

log = logging.getLogger("fleetward.models")

#: Derived readings are gathered, since each append costs a sync.
_BEAT_SECONDS = 0.25
_ROWS_IN_AN_APPEND = 200_000


class Outflow:
    """One write of each sort is under way at a time, which keeps them in order and bounds the memory."""

    def __init__(
        self, storage: Storage, fleet: Fleet, telemetry: Telemetry, actions: Actions, repeats: Repeats
    ) -> None:
        self.repeats = repeats
        self._storage = storage
        self._fleet = fleet
        self._telemetry = telemetry
        self._actions = actions
        self._readings: list[Readings] = []
        self._rows = 0
        self._beat = 0
        self._late = LateRanges()
        self._writing: list[Future[Any]] = []
        self._acting: Future[Dropped] | None = None
        self.journals: dict[str, Journal] = {}

    def add(self, lineup: Lineup, taken: list[Effects]) -> None:
        actions: list[Action] = []
        for effects in taken:
            for action in effects.actions:
                if action.model in lineup.tested:
                    self.journals[action.model].add_action(action)
                elif isinstance(action, Log):
                    self._log(action)
                else:
                    actions.append(action)
            for late in effects.late:
                if late.model in lineup.alarming:
                    self._late.add(lineup.runs[late.model], late)
            if len(effects.readings):
                self._add_readings(lineup, effects)
        for start in range(0, len(actions), ACTIONS_IN_A_COMMIT):
            self._finish_actions()
            batch = actions[start : start + ACTIONS_IN_A_COMMIT]
            self._acting = self._storage.state.submit(
                partial(self._actions.apply, lineup=lineup, actions=batch)
            )
        if self._rows >= _ROWS_IN_AN_APPEND:
            self._flush()

    def _log(self, line: Log) -> None:
        level, device = (
            logging.getLevelNamesMapping()[line.level.upper()],
            self._fleet.names.name_of(line.device),
        )
        log.log(level, "%s on %r: %s: %r", line.model, device, line.tag, line.text)

    def _add_readings(self, lineup: Lineup, effects: Effects) -> None:
        readings = effects.readings
        if lineup.tested and (apart := rows_of(effects, lineup.tested)).any():
            for name in {effects.outputs[output].model for output in np.unique(effects.output[apart])}:
                self.journals[name].add_readings(lineup.running[name].model, effects)
            readings = readings[~apart]
        if len(readings := self.repeats.without(readings)):
            self._readings.append(readings)
            self._rows += len(readings)

    def keep_up(self) -> None:
        if self._acting and self._acting.done():
            self._finish_actions()
        if (beat := int(time.monotonic() / _BEAT_SECONDS)) != self._beat:
            self._beat = beat
            self._flush()

    def settle(self) -> None:
        """Returns once all that was added is on disk."""
        self._flush()
        self._finish_writes()
        self._finish_actions()

    def _flush(self) -> None:
        if not (self._readings or self._late):
            return
        self._finish_writes()
        if self._readings:
            readings, self._readings, self._rows = Readings.concat(self._readings), [], 0
            if (oldest := self._telemetry.oldest_writable()) > readings.time.min():
                readings = readings[readings.time >= oldest]
            self._writing.append(self._storage.feed.append(readings, Origin.MODEL))
        if self._late:
            late, self._late = self._late, LateRanges()
            self._writing.append(self._storage.state.submit(late.save))

    def _finish_writes(self) -> None:
        while self._writing:
            self._writing.pop().result()

    def _finish_actions(self) -> None:
        acting, self._acting = self._acting, None
        for action, cause in acting.result() if acting else ():
            self.journals[action.model].add_action(action, cause)
