"""Takes input from the inbox through the runners to the outflow, and saves checkpoints on the way."""

import logging
import time
from concurrent.futures import Future

from pyroaring import BitMap

from fleetward import times
from fleetward.errors import Invalid
from fleetward.models import Signal
from fleetward.monitoring.journal import Journal
from fleetward.monitoring.lineup import Lineup
from fleetward.monitoring.live.checkpoints import Checkpoint, SavedRun
from fleetward.monitoring.live.inbox import Delivery, Ends, Inbox
from fleetward.monitoring.live.members import Members, merge_regroupings
from fleetward.monitoring.live.outflow import Outflow
from fleetward.monitoring.live.parts import Parts, Present
from fleetward.monitoring.live.repeats import Repeats
from fleetward.monitoring.live.runners import Runners
from fleetward.monitoring.live.scopes import AHEAD_OF_LOG, FLEET_WIDE, Scope
from fleetward.monitoring.names import ServerNames
from fleetward.monitoring.signals import Recorded, Regrouped
from fleetward.storage import PARTITIONS

log = logging.getLogger(__name__)

#: The least and most seconds between checkpoints. They bound the replay after a kill; nothing is lost.
CHECKPOINT_INTERVALS = 30, 300
#: Models pause for a checkpoint, so within those bounds it takes this share of their time.
CHECKPOINT_SHARE = 0.001
#: The log slows senders when it holds many rows that no checkpoint covers. This is for all partitions.
CHECKPOINT_ROWS = 6_000_000
#: Seconds between the checkpoints of a pipeline that skips the log, and so cannot count its rows.
_SKIPPING_INTERVAL = 3
#: Many models may each write a reading for each that they get, so effects are taken this often.
_ROWS_IN_A_TURN = 100_000


class Pipeline:
    """Starts from a checkpoint. After any exception it is of no more use, and a new one takes over."""

    def __init__(self, parts: Parts, scope: Scope, saved: Checkpoint, own: bool = True) -> None:
        """A checkpoint that is not the scope's `own` may hold other devices too."""
        self._parts = parts
        self._names = ServerNames(parts.fleet, parts.telemetry)
        self._logged = saved.time
        self._rows_unsaved = 0
        self._save_at = 0.0
        self._saving: Future[None] | None = None
        self.scope, self.layout = scope, saved.layout
        self.inbox = Inbox(parts.storage.feed, parts.signals, scope, saved.offsets, saved.signal)
        self.runners = Runners(self._names, scope, saved.time, parts.workers, parts.pool)
        self.members = Members(parts.fleet, scope, self.runners)
        repeats = Repeats(
            parts.storage.feed, scope.partitions if parts.roster.lineup.running else (), saved.offsets
        )
        self.outflow = Outflow(parts.storage, parts.fleet, parts.telemetry, parts.actions, repeats)
        self._replayed_at = parts.storage.clock() + times.MINUTE
        #: When a timer or a waiting reading can next be evaluated, if that needs no further entry.
        self.due: int | None = None
        #: The rows that the last step took.
        self.rows = 0
        #: The clock has been set back by so much that every reading would count as late.
        self.is_ahead_of_clock = False
        self.lineup = parts.roster.lineup_at(
            {name: (run.run, run.version) for name, run in saved.runs.items()}
        )
        self._restore(saved, own)

    @property
    def time(self) -> int:
        return max(self._logged, self.runners.now)

    def runs(self, lineup: Lineup) -> bool:
        return self.layout == lineup.layout and self.lineup.versions == self.scope.models(lineup).versions

    def has_work(self, present: Present) -> bool:
        return (
            not (self.inbox.caught_up and self.inbox.has_reached(present.ends))
            or (self.due is not None and self.due <= present.now)
            or self.lineup is not self.scope.models(present.lineup)
        )

    def step(self, present: Present) -> None:
        now, ends, lineup = present
        if self.scope == FLEET_WIDE and not (self.lineup.running or lineup.fleet_wide.running):
            self.inbox.skip(ends)
            self.lineup, self._logged = lineup.fleet_wide, max(self._logged, now)
            self.runners.advance(now)
            self._save_at = min(self._save_at, time.monotonic() + _SKIPPING_INTERVAL)
            return
        self.is_ahead_of_clock = self._logged > now + times.MINUTE
        if self.is_ahead_of_clock:
            ends = Ends(self.inbox.ends_of_entries_after(now + times.MINUTE), ends.signal)
        in_step = self.scope == FLEET_WIDE and not self.is_ahead_of_clock
        self._consume(self.inbox.take(ends, in_step), lineup)
        if self.inbox.caught_up and self.inbox.signal >= ends.signal:
            self.follow(lineup)
        limit, due = self._logged + self.scope.ahead_of_log, self.runners.next_due()
        if due is not None and due <= min(now, limit) and self.inbox.caught_up:
            self.advance(min(now, limit))
            due = self.runners.next_due()
        self.due = due if due is not None and due <= limit else None
        self.outflow.add(self.lineup, self.runners.take())

    def keep_up(self) -> None:
        """To be called often, whether or not there was a step."""
        self.outflow.keep_up()
        most_rows = CHECKPOINT_ROWS * len(self.scope.partitions) // PARTITIONS
        if time.monotonic() >= self._save_at or self._rows_unsaved >= most_rows:
            self.save()

    def run_to(self, ends: Ends) -> None:
        """Takes exactly the input up to there, with the models that it has."""
        if self.scope == FLEET_WIDE and not self.lineup.running:
            self.inbox.skip(ends)
        while not self.inbox.has_reached(ends):
            self._consume(self.inbox.take(ends), None)
            self.outflow.add(self.lineup, self.runners.take())

    def advance(self, now: int) -> None:
        # At the end of a period each runner posts its summary, and a second pass lets each collect them all.
        for _ in range(1 + self._crosses_period(now)):
            self.runners.advance(now)

    def follow(self, lineup: Lineup) -> None:
        """Starts, changes and stops models, to match the scope's share of the lineup."""
        own = self.scope.models(lineup)
        if own.versions == self.lineup.versions:
            self.lineup = own
        else:
            self._load(own)
            # A replay would otherwise repeat this edit, but with later versions and members already in it.
            self._save_at = 0

    def give_way(self) -> None:
        """Finishes what is held, and leaves the next pipeline its models without their state."""
        log.warning("the clock has been set back, so the models' instances start afresh")
        self.advance(self._logged + AHEAD_OF_LOG)
        self.save().result()
        # What has arrived since the step must not be late for the next.
        now = self._parts.storage.clock()
        start = min(now, self.inbox.oldest_unread() or now)
        blank = Checkpoint(self.inbox.offsets, start, self.inbox.signal, self._runs({}), [], self.layout)
        self._parts.checkpoints.save(self.scope, blank, forget_marks=True).result()

    def checkpoint(self) -> Checkpoint:
        """Returns once every effect up to here is on disk."""
        self.outflow.add(self.lineup, self.runners.take())
        self.outflow.settle()
        runs = self._runs(self.members.known)
        offsets, states = list(self.inbox.offsets), self.runners.snapshot()
        return Checkpoint(offsets, self._logged, self.inbox.signal, runs, states, self.layout)

    def save(self) -> Future[None]:
        self.outflow.settle()
        if self._saving:
            self._saving.result()
        began = time.monotonic()
        self._saving = self._parts.checkpoints.save(self.scope, self.checkpoint())
        self._rows_unsaved = 0
        if self._logged > self._replayed_at:
            self.outflow.repeats.forget()
        least, most = CHECKPOINT_INTERVALS
        self._save_at = began + min(max((time.monotonic() - began) / CHECKPOINT_SHARE, least), most)
        return self._saving

    def _runs(self, members: dict[str, dict[str, BitMap]]) -> dict[str, SavedRun]:
        return {
            name: SavedRun(
                each.run,
                each.version,
                self.outflow.journals[name],
                {key: devices.serialize() for key, devices in members.get(name, {}).items()},
            )
            for name, each in self.lineup.running.items()
        }

    def _restore(self, saved: Checkpoint, own: bool) -> None:
        runs = {name: saved.runs[name] for name in self.lineup.running}
        self.outflow.journals = {name: run.journal for name, run in runs.items()}
        self.runners.load(self.lineup)
        try:
            self.runners.restore(saved.states, own)
        except Invalid as error:
            log.error("%s; the instances start afresh", error.message)
            runs = {}
        for name, running in self.lineup.running.items():
            if name in runs and runs[name].members and runs[name].version == running.version:
                members = runs[name].members.items()
                self.members.known[name] = {
                    key: self.scope.devices(BitMap.deserialize(each)) for key, each in members
                }
            else:
                self.members.update(running)

    def _load(self, lineup: Lineup) -> None:
        self.outflow.add(self.lineup, self.runners.take())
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
        self.members.known = {name: known for name, known in self.members.known.items() if name in unchanged}
        self.members.refresh()
        for name in lineup.running.keys() - unchanged:
            self.members.update(lineup.running[name])
        self.lineup = lineup

    def _consume(self, items: list[Delivery | Recorded], lineup: Lineup | None) -> None:
        """`lineup` is followed from the first edit on."""
        if self._names.outdated():
            self._load(self.lineup)
        self.members.refresh()
        turn: list[Delivery] = []
        rows = self.rows = 0
        for item in list(merge_regroupings(items)):
            is_signal = isinstance(item, Recorded)
            if is_signal or rows >= _ROWS_IN_A_TURN or self._crosses_period(item.arrival):
                if turn:
                    self.runners.feed(turn)
                    self.outflow.add(self.lineup, self.runners.take())
                turn, rows = [], 0
                self.advance(min(item.arrival, self._logged + AHEAD_OF_LOG) if is_signal else item.arrival)
            if isinstance(item, Delivery):
                self._logged = max(self._logged, item.arrival)
                turn.append(item)
                rows += item.rows
                self.rows += item.rows
            elif isinstance(item.content, Signal):
                self.runners.signal(self.lineup.parameterised, item.content)
            elif isinstance(item.content, Regrouped):
                self._regroup(item.content)
            elif lineup:
                self.follow(lineup)
        self.runners.feed(turn)
        self._rows_unsaved += self.rows

    def _regroup(self, change: Regrouped) -> None:
        if devices := self.scope.devices(change.devices):
            for name in change.models & self.lineup.running.keys():
                self.members.update(self.lineup.running[name], devices)

    def _crosses_period(self, now: int) -> bool:
        return any(now // period > self.runners.now // period for period in self.lineup.periods)
