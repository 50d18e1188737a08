"""Runs the lineup for the devices of one partition of the log."""

import logging
import time
from concurrent.futures import Future
from dataclasses import dataclass

from pyroaring import BitMap

from fleetward import times
from fleetward.errors import Invalid
from fleetward.fleet import Fleet, id_array
from fleetward.fleet.sets import Ids
from fleetward.models import Exchange, Runner
from fleetward.monitoring.actions import Actions
from fleetward.monitoring.checkpoints import Checkpoint, Checkpoints, SavedRun
from fleetward.monitoring.inbox import Inbox
from fleetward.monitoring.journal import Journal
from fleetward.monitoring.lineup import Lineup, documents_used
from fleetward.monitoring.members import Membership, in_partition
from fleetward.monitoring.names import ServerNames
from fleetward.monitoring.outflow import Outflow
from fleetward.monitoring.signals import Recorded, Signals, deliver, documents
from fleetward.storage import Origin, Storage
from fleetward.telemetry import Telemetry

log = logging.getLogger(__name__)

#: Seconds between checkpoints. They bound the replay after a kill, not what is lost: nothing is.
CHECKPOINT_INTERVAL = 30
#: The log slows senders when it holds many rows that no checkpoint covers.
CHECKPOINT_ROWS = 500_000
#: Between ticks the clock runs on, so that timers fire on time. It stops if the ticks do.
AHEAD_OF_LOG = 1_500 * times.MILLISECOND
_ROWS_BETWEEN_TAKES = 50_000
#: What `step` returns when there is more to read at once.
BEHIND = 0


@dataclass(frozen=True)
class Shared:
    """What all partitions work with."""

    storage: Storage
    fleet: Fleet
    telemetry: Telemetry
    signals: Signals
    actions: Actions
    checkpoints: Checkpoints
    exchange: Exchange


class Partition:
    """Starts from its checkpoint. After any exception it is of no more use, and a new one takes over."""

    def __init__(self, number: int, shared: Shared, lineup: Lineup) -> None:
        self._number = number
        self._shared = shared
        self._names = ServerNames(shared.fleet, shared.telemetry)
        saved = shared.checkpoints.load(number)
        self._inbox = Inbox(number, shared.storage.feed, shared.signals, saved.offsets, saved.signal)
        self._outflow = Outflow(shared.storage, shared.telemetry, shared.actions)
        self._logged = saved.time
        self._membership: Membership = {}
        self._introduced: dict[str, BitMap] = {}
        self._heads = shared.storage.feed.heads()
        self._rows_unsaved = 0
        self._save_at = 0.0
        self._save_cost = 0.0
        self._saving: Future[None] | None = None
        self.runner = Runner(self._names, saved.time, exchange=shared.exchange)
        self.lineup = Lineup()
        self._restore(saved, lineup)

    @property
    def journals(self) -> dict[str, Journal]:
        return self._outflow.journals

    def lag(self, now: int) -> int:
        unread = self._shared.storage.feed.read(self._number, self._inbox.offsets[self._number], rows=1)
        return max(now - unread[0].arrival, 0) if unread else 0

    def is_idle(self) -> bool:
        """Puts its effects on disk, and says whether it has had all its input."""
        self._outflow.settle()
        return self._inbox.is_empty()

    def step(self, heads: list[int], lineup: Lineup, membership: Membership) -> int | None:
        """Returns the time at which there is more to do, if that is known.

        `heads` must be older than the other two, so that no reading comes before the change that it followed.
        """
        if self._names.outdated() or lineup is not self.lineup:
            self._load(lineup)
            self._membership_seen = None
        if membership is not self._membership_seen:
            self._admit(membership)
        self._heads = heads
        self._consume(heads)
        now, due = self._shared.storage.clock(), self.runner.next_due()
        if due is not None and due <= now and self._inbox.caught_up:
            self.runner.advance(min(now, self._logged + AHEAD_OF_LOG))
            due = self.runner.next_due()
        self._drain()
        self._outflow.keep_up()
        if time.monotonic() >= self._save_at or self._rows_unsaved >= CHECKPOINT_ROWS:
            self.save()
        return due if self._inbox.caught_up else BEHIND

    def save(self) -> Future[None]:
        self._outflow.settle()
        if self._saving:
            self._saving.result()
        began = time.monotonic()
        runs = {
            name: SavedRun(each.run, each.version, self.journals[name], self._introduced[name].serialize())
            for name, each in self.lineup.running.items()
        }
        state = self.runner.snapshot() if runs else b""
        checkpoint = Checkpoint(self._inbox.offsets, self._logged, self._inbox.signal, runs, state)
        self._saving = self._shared.checkpoints.save(self._number, checkpoint)
        self._rows_unsaved, self._save_cost = 0, time.monotonic() - began
        self._save_at = began + CHECKPOINT_INTERVAL
        return self._saving

    def _restore(self, saved: Checkpoint, lineup: Lineup) -> None:
        """Loads the models that have a saved state. The first step adds the others."""
        going_on = {
            name: each
            for name, each in lineup.running.items()
            if name in saved.runs and saved.runs[name].run == each.run
        }
        self.lineup = Lineup(going_on)
        self._membership_seen: Membership | None = None
        for name, each in going_on.items():
            run = saved.runs[name]
            self.journals[name] = run.journal
            self._introduced[name] = (
                BitMap.deserialize(run.introduced) if run.version == each.version else BitMap()
            )
        if going_on:
            self._load_runner(self.lineup)
            try:
                self.runner.restore(saved.state)
            except Invalid as error:
                log.error("%s; the instances of partition %d start afresh", error.message, self._number)
                self._introduced = {name: BitMap() for name in going_on}

    def _load(self, lineup: Lineup) -> None:
        self._outflow.settle()
        old = self.lineup.running
        going_on = {name: each for name, each in old.items() if lineup.runs.get(name) == each.run}
        # A model that changes its mode starts afresh, so that a condition which holds already is news to it.
        if (old.keys() - going_on.keys()) & lineup.running.keys():
            self._load_runner(Lineup(going_on))
        self._load_runner(lineup)
        unchanged = {name for name, each in going_on.items() if lineup.running[name].version == each.version}
        self._outflow.journals = {
            name: self.journals[name] if name in going_on else Journal() for name in lineup.running
        }
        self._introduced = {
            name: self._introduced[name] if name in unchanged else BitMap() for name in lineup.running
        }
        self._membership = {key: devices for key, devices in self._membership.items() if key[0] in unchanged}
        self._inbox.follow(self._named(lineup.named_devices), self._heads)
        self.lineup = lineup
        self._save_at = min(self._save_at, time.monotonic() + 100 * self._save_cost)

    def _load_runner(self, lineup: Lineup) -> None:
        self.runner.load([each.model for each in lineup.running.values()], lineup.tested)

    def _named(self, names: frozenset[str]) -> BitMap:
        return BitMap(device for name in names if (device := self._names.device_id(name)) is not None)

    def _admit(self, membership: Membership) -> None:
        for (name, key), devices in membership.items():
            before = self._membership.get((name, key))
            if before is None:
                self.runner.set_members(name, key, self._own(devices))
            elif before is not devices:
                self.runner.change_members(
                    name, key, self._own(devices - before), self._own(before - devices)
                )
        self._membership = self._membership_seen = membership
        for name, each in self.lineup.running.items():
            if kinds := documents_used(each.model):
                members = BitMap().union(*(membership[name, key] for key in each.selections))
                present = in_partition(members, self._number) | self._named(each.model.named_devices)
                for signal in documents(self._shared.fleet, kinds, present - self._introduced[name]):
                    deliver(self.runner, [each.model], signal)
                self._introduced[name] = present

    def _own(self, devices: BitMap) -> Ids:
        return id_array(in_partition(devices, self._number))

    def _consume(self, heads: list[int]) -> None:
        rows = 0
        for item in self._inbox.take(heads):
            if isinstance(item, Recorded):
                self.runner.advance(min(item.arrival, self._logged + AHEAD_OF_LOG))
                deliver(self.runner, self.lineup.parameterised, item.signal)
                continue
            self._logged = max(self._logged, item.arrival)
            self._rows_unsaved += len(item.readings)
            if item.origin in (Origin.LIVE, Origin.MODEL):
                self.runner.feed(item.readings, item.arrival, derived=item.origin == Origin.MODEL)
                rows += len(item.readings)
            else:
                self.runner.advance(item.arrival)
            if rows >= _ROWS_BETWEEN_TAKES:
                rows = 0
                self._drain()

    def _drain(self) -> None:
        if effects := self.runner.take():
            self._outflow.add(self.lineup, effects)
