"""Takes input from the inbox through the runners to the outflow, and saves checkpoints on the way."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass

from pyroaring import BitMap

from fleetward import times
from fleetward.errors import Invalid
from fleetward.fleet import Fleet
from fleetward.models import Signal
from fleetward.monitoring.actions import Actions
from fleetward.monitoring.journal import Journal
from fleetward.monitoring.lineup import Lineup
from fleetward.monitoring.live.checkpoints import Checkpoint, Checkpoints, SavedRun
from fleetward.monitoring.live.inbox import Delivery, Inbox
from fleetward.monitoring.live.members import Members, merge_regroupings
from fleetward.monitoring.live.outflow import Outflow
from fleetward.monitoring.live.runners import Runners
from fleetward.monitoring.names import ServerNames
from fleetward.monitoring.signals import Recorded, Regrouped, Signals
from fleetward.storage import Storage
from fleetward.telemetry import Telemetry

log = logging.getLogger(__name__)

#: The least and most seconds between checkpoints. They bound the replay after a kill; nothing is lost.
CHECKPOINT_INTERVALS = 30, 300
#: Models pause for a checkpoint, so within those bounds it takes this share of their time.
CHECKPOINT_SHARE = 0.001
#: The log slows senders when it holds many rows that no checkpoint covers.
CHECKPOINT_ROWS = 6_000_000
#: Between ticks the clock runs on, so that timers fire on time. It stops if the ticks do.
AHEAD_OF_LOG = 4 * times.SECOND
#: Many models may each write a reading for each that they get, so effects are taken this often.
_ROWS_IN_A_TURN = 100_000


@dataclass(frozen=True)
class Parts:
    storage: Storage
    fleet: Fleet
    telemetry: Telemetry
    signals: Signals
    actions: Actions
    checkpoints: Checkpoints


class Pipeline:
    """Starts from the checkpoint. After any exception it is of no more use, and a new one takes over."""

    def __init__(self, parts: Parts, lineup: Lineup, workers: int, pool: Executor) -> None:
        saved = parts.checkpoints.load()
        self._parts = parts
        self._names = ServerNames(parts.fleet, parts.telemetry)
        self._logged = saved.time
        self._rows_unsaved = 0
        self._save_at = 0.0
        self._saving: Future[None] | None = None
        self.inbox = Inbox(parts.storage.feed, parts.signals, saved.offsets, saved.signal)
        self.runners = Runners(self._names, saved.time, workers, pool)
        self._members = Members(parts.fleet, self.runners)
        self.outflow = Outflow(parts.storage, parts.fleet, parts.telemetry, parts.actions)
        self.lineup = Lineup()
        #: The clock has been set back by so much that every reading would count as late.
        self.is_ahead_of_clock = False
        self._restore(saved, lineup)

    def step(self, current: Callable[[], Lineup]) -> int | None:
        """Returns when something is next due, if anything is."""
        # In this order, no reading comes before an edit that it followed, or after the clock has passed it.
        now, heads, lineup = self._parts.storage.clock(), self._parts.storage.feed.heads(), current()
        if self._names.outdated() or lineup is not self.lineup:
            self._load(lineup)
        self.is_ahead_of_clock = self._logged > now + times.MINUTE
        if self.is_ahead_of_clock:
            heads = self.inbox.ends_of_entries_after(now + times.MINUTE)
        items = list(merge_regroupings(self.inbox.take(heads)))
        self._members.refresh()
        self._consume(items)
        due = self.runners.next_due()
        if due is not None and due <= now and self.inbox.caught_up:
            self._advance(min(now, self._logged + AHEAD_OF_LOG))
            due = self.runners.next_due()
        self.outflow.add(lineup, self.runners.take())
        self.outflow.keep_up()
        if time.monotonic() >= self._save_at or self._rows_unsaved >= CHECKPOINT_ROWS:
            self.save()
        return due

    def give_way(self) -> None:
        """Finishes what is held, and leaves the next pipeline an empty checkpoint of the present."""
        log.warning("the clock has been set back, so the models' instances start afresh")
        self._advance(self._logged + AHEAD_OF_LOG)
        self.outflow.add(self.lineup, self.runners.take())
        self.save().result()
        blank = Checkpoint(self.inbox.offsets, self._parts.storage.clock(), self.inbox.signal)
        self._parts.checkpoints.save(blank, forget_marks=True).result()

    def save(self) -> Future[None]:
        self.outflow.settle()
        if self._saving:
            self._saving.result()
        began = time.monotonic()
        runs = {
            name: SavedRun(
                each.run,
                each.version,
                self.outflow.journals[name],
                {key: devices.serialize() for key, devices in self._members.known[name].items()},
            )
            for name, each in self.lineup.running.items()
        }
        states = self.runners.snapshot() if runs else []
        checkpoint = Checkpoint(self.inbox.offsets, self._logged, self.inbox.signal, runs, states)
        self._saving = self._parts.checkpoints.save(checkpoint)
        self._rows_unsaved = 0
        least, most = CHECKPOINT_INTERVALS
        self._save_at = began + min(max((time.monotonic() - began) / CHECKPOINT_SHARE, least), most)
        return self._saving

    def _restore(self, saved: Checkpoint, lineup: Lineup) -> None:
        """Loads the models that have a saved state. The first step adds the others."""
        runs = {name: run for name, run in saved.runs.items() if lineup.runs.get(name) == run.run}
        self.lineup = Lineup({name: lineup.running[name] for name in runs})
        self.outflow.journals = {name: run.journal for name, run in runs.items()}
        self.runners.load(self.lineup)
        try:
            self.runners.restore(saved.states if runs else [])
        except Invalid as error:
            log.error("%s; the instances start afresh", error.message)
            return
        for name, run in runs.items():
            if run.version == lineup.running[name].version:
                self._members.known[name] = {
                    key: BitMap.deserialize(each) for key, each in run.members.items()
                }

    def _load(self, lineup: Lineup) -> None:
        self.outflow.settle()
        old, journals = self.lineup.running, self.outflow.journals
        going_on = {name: each for name, each in old.items() if lineup.runs.get(name) == each.run}
        unchanged = {name for name, each in going_on.items() if lineup.running[name].version == each.version}
        # A model that changes its mode starts afresh, so that a condition which holds already is news to it.
        if (old.keys() - going_on.keys()) & lineup.running.keys():
            self.runners.load(Lineup(going_on))
        self.runners.load(lineup)
        self.outflow.journals = {
            name: journals[name] if name in going_on else Journal() for name in lineup.running
        }
        self._members.known = {
            name: known for name, known in self._members.known.items() if name in unchanged
        }
        self._members.refresh()
        fresh = [each for name, each in lineup.running.items() if name not in self._members.known]
        for each in fresh:
            self._members.update(each)
        self.lineup = lineup
        # Without a checkpoint here, a replay would give the new lineup readings from before its time.
        if fresh or old.keys() != lineup.running.keys():
            self.outflow.add(lineup, self.runners.take())
            self.save()

    def _consume(self, items: list[Delivery | Recorded]) -> None:
        turn: list[Delivery] = []
        rows = 0
        for item in items:
            is_signal = isinstance(item, Recorded)
            if is_signal or rows >= _ROWS_IN_A_TURN or self._crosses_period(item.arrival):
                if turn:
                    self.runners.feed(turn)
                    self.outflow.add(self.lineup, self.runners.take())
                turn, rows = [], 0
                self._advance(min(item.arrival, self._logged + AHEAD_OF_LOG) if is_signal else item.arrival)
            if isinstance(item, Recorded):
                self._receive(item.content)
                continue
            self._logged = max(self._logged, item.arrival)
            self._rows_unsaved += item.rows
            if self.lineup.running or not item.parts:
                turn.append(item)
                rows += item.rows
        self.runners.feed(turn)

    def _receive(self, content: Signal | Regrouped) -> None:
        if isinstance(content, Signal):
            self.runners.signal(self.lineup.parameterised, content)
            return
        for name in content.models & self.lineup.running.keys():
            self._members.update(self.lineup.running[name], content.devices)

    def _crosses_period(self, now: int) -> bool:
        return any(now // period > self.runners.now // period for period in self.lineup.periods)

    def _advance(self, now: int) -> None:
        # At the end of a period each runner posts its summary, and a second pass lets each collect them all.
        for _ in range(1 + self._crosses_period(now)):
            self.runners.advance(now)
