"""Keeps this node's pipelines going: paces their rounds, and restarts from its checkpoint one that fails.

One thread serves them all, and passes over those that have nothing to do.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import Context
from dataclasses import dataclass
from functools import partial

from fleetward import times
from fleetward.errors import Unavailable
from fleetward.monitoring.live.parts import Parts, Present
from fleetward.monitoring.live.pipeline import Pipeline
from fleetward.monitoring.live.rearrangement import rearrange
from fleetward.monitoring.live.runners import ROWS_WORTH_SHARING
from fleetward.monitoring.live.scopes import Scope, scopes_of
from fleetward.readings import EMPTY
from fleetward.storage import Origin, Term

#: Seconds between rounds. New readings wait out the reorder delay anyway; what is due cuts this short.
LONGEST_PAUSE = 0.1
#: What falls due within this many seconds is done in one round, which costs far less than one for each.
SHORTEST_PAUSE = 0.02
#: Even with a backlog, those who wait to look at the models get their turn.
_BREATH = 0.001
#: Seconds for which an idle node trusts the bus to bring it any news.
_TRUST = 1.0


@dataclass(eq=False)
class Duty:
    """A scope that this node leads."""

    scope: Scope
    context: Context  # in which commits are fenced by the scope's lease
    pipeline: Pipeline | None = None  # None while it starts
    error: Exception | None = None  # of its last round


class Engine:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._duties: dict[Scope, Duty] = {}
        self._turn = threading.Condition(threading.Lock())
        self._woken = threading.Event()
        self._looked_at = 0.0
        self._settle = parts.storage.remote("models settle", self._settle_here)
        self.scopes = scopes_of(parts.storage.shared)

    def start(self) -> None:
        for scope in self.scopes:
            self._parts.storage.lead(partial(self._begin, scope), scope.partition)
        self._parts.storage.local_worker("models", self._round, 0)

    def wake(self) -> None:
        self._woken.set()

    def checkpoint(self, scope: Scope) -> None:
        with self._turn:
            if pipeline := self._duties[scope].pipeline:
                pipeline.save().result()

    def settle(self, timeout: float = 120) -> None:
        """Waits until the current lineup runs. A later leader finds the edit among the signals."""
        with suppress(Unavailable):  # and so does one that cannot be reached
            self._settle.everywhere(timeout)

    @contextmanager
    def held(self, patience: float = 0) -> Iterator[list[Duty]]:
        """Holds the pipelines still between two rounds. Those that start get `patience` seconds."""
        with self._turn:
            self._turn.wait_for(
                lambda: all(each.pipeline or each.error for each in self._duties.values()), patience
            )
            yield list(self._duties.values())

    def _settle_here(self, timeout: float) -> None:
        def is_settled(duty: Duty) -> bool:
            return bool(duty.error or (duty.pipeline and duty.pipeline.runs(self._parts.roster.lineup)))

        self._parts.storage.catch_up()
        self.wake()
        with self._turn:
            self._turn.wait_for(lambda: all(map(is_settled, self._duties.values())), timeout)

    def _begin(self, scope: Scope, term: Term) -> None:
        def end() -> None:
            try:
                self.checkpoint(scope)
            finally:
                with self._turn:
                    del self._duties[scope]
                    self._turn.notify_all()

        with self._turn:
            self._duties[scope] = Duty(scope, term.fenced())
        term.on_end(end)
        self.wake()

    def _round(self) -> bool:
        began = time.monotonic()
        self._woken.clear()
        # Outside the lock, since the first start compiles for a while.
        for duty in list(self._duties.values()):
            if duty.pipeline is None:
                self._attempt(duty, self._start)
        with self._turn:
            pipelines = self._step_all()
            self._turn.notify_all()
            if error := next((duty.error for duty in self._duties.values() if duty.error), None):
                raise error
        now = self._parts.storage.clock()
        pause = min([LONGEST_PAUSE, *((each.due - now) / times.SECOND for each in pipelines if each.due)])
        pause = max(pause, began + SHORTEST_PAUSE - time.monotonic(), _BREATH)
        self._woken.wait(pause if all(each.inbox.caught_up for each in pipelines) else _BREATH)
        return True

    def _start(self, duty: Duty) -> None:
        """Until the coordinator has made a checkpoint for the present layout, the others wait."""
        parts = self._parts
        if duty.error:
            # What the failed pipeline had begun to write, a checkpoint perhaps, must come first.
            parts.storage.feed.append(EMPTY, Origin.MODEL).result()
            parts.storage.state.run(lambda _: None)
        saved = parts.checkpoints.load(duty.scope, parts.present().lineup.layout)
        if saved is None and duty.scope.partition is None:
            rearrange(parts, self.scopes)
            saved = parts.checkpoints.load(duty.scope, parts.roster.lineup.layout)
        if saved:
            duty.pipeline = Pipeline(parts, duty.scope, saved)
        else:
            duty.error = None

    def _step_all(self) -> list[Pipeline]:
        running = [(duty, duty.pipeline) for duty in self._duties.values() if duty.pipeline]
        present = self._parts.present(exact=False)
        if any(each.has_work(present) for _, each in running) or time.monotonic() > self._looked_at + _TRUST:
            present, self._looked_at = self._parts.present(), time.monotonic()
        step = partial(self._attempt, work=partial(self._step, present=present))
        # A pipeline over all partitions shares out its work itself.
        busy = [
            duty
            for duty, each in running
            if each.rows >= ROWS_WORTH_SHARING and duty.scope.partition is not None
        ]
        others = self._parts.pool.map(step, busy)
        for duty, _ in running:
            if duty not in busy:
                step(duty)
        list(others)
        return [duty.pipeline for duty, _ in running if duty.pipeline]

    def _step(self, duty: Duty, present: Present) -> None:
        # Should the step fail, nobody may save or show what it has left.
        pipeline, duty.pipeline = duty.pipeline, None
        assert pipeline
        if pipeline.layout != present.lineup.layout:
            pipeline.outflow.settle()
            return
        pipeline.rows = 0
        if pipeline.has_work(present):
            pipeline.step(present)
        pipeline.keep_up()
        if pipeline.is_ahead_of_clock and pipeline.inbox.caught_up:
            pipeline.give_way()
        else:
            duty.pipeline, duty.error = pipeline, None

    def _attempt(self, duty: Duty, work: Callable[[Duty], None]) -> None:
        """A pipeline's failure does not keep the others from their turn."""
        try:
            duty.context.run(work, duty)
        except Exception as error:
            duty.error = error
