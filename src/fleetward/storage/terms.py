"""What a node does for as long as it holds a lease."""

import logging
import threading
from collections.abc import Callable
from contextvars import Context

from fleetward.storage.bus import Bus
from fleetward.storage.leases import NAMES, Lease, lease_name
from fleetward.storage.state import State
from fleetward.storage.worker import Step, Worker

logger = logging.getLogger(__name__)

Begin = Callable[["Term"], object]


class Term:
    """One node's time as the holder of one lease. Whatever it runs commits only while that lasts."""

    def __init__(self, lease: Lease, state: State, failing_since: dict[str, float]) -> None:
        self.lease = lease
        self._state = state
        self._failing_since = failing_since
        self._workers: list[Worker] = []
        self._endings: list[Callable[[], object]] = []

    def worker(self, name: str, step: Step, interval: float) -> Worker:
        """Starts a `Worker` at once. `interval` is in seconds."""
        self._workers.append(worker := Worker(name, step, interval, self._failing_since, self.fenced()))
        return worker

    def on_end(self, callback: Callable[[], object]) -> None:
        """Runs, latest first, once the term's workers have stopped."""
        self._endings.append(callback)

    def fenced(self) -> Context:
        context = Context()
        context.run(self._state.prelude.set, self.lease.check)
        return context

    def stop_workers(self) -> None:
        while self._workers:
            self._workers.pop().close()

    def end(self) -> None:
        self.stop_workers()
        while self._endings:
            try:
                self.fenced().run(self._endings.pop())
            except Exception:
                logger.exception("the work of %s did not end cleanly", self.lease.name)


class Leadership:
    """Begins and ends the services' work as leases come and go."""

    def __init__(self, state: State, failing_since: dict[str, float]) -> None:
        self._state = state
        self._failing_since = failing_since
        self._begins: dict[str, list[Begin]] = {name: [] for name in NAMES}
        self._locks = {name: threading.RLock() for name in NAMES}
        self._terms: dict[str, Term] = {}

    def lead(self, begin: Begin, partition: int | None = None) -> None:
        """Calls `begin` whenever this node gains that lease, and at once if it has it."""
        name = lease_name(partition)
        with self._locks[name]:
            self._begins[name].append(begin)
            if term := self._terms.get(name):
                term.fenced().run(begin, term)

    def forget(self, begin: Begin, partition: int | None = None) -> None:
        name = lease_name(partition)
        with self._locks[name]:
            self._begins[name].remove(begin)

    def leads(self, partition: int | None = None) -> bool:
        """True from when every service has begun its work until the first ends it."""
        return lease_name(partition) in self._terms

    def gain(self, lease: Lease) -> None:
        term = Term(lease, self._state, self._failing_since)
        with self._locks[lease.name]:
            try:
                for begin in self._begins[lease.name]:
                    term.fenced().run(begin, term)
            except BaseException:
                term.end()
                raise
            self._terms[lease.name] = term

    def lose(self, name: str) -> None:
        with self._locks[name]:
            term = self._terms.pop(name, None)
        if term:
            term.end()

    def end_work(self) -> None:
        """Ends what the terms are running, and keeps their leases."""
        terms = list(self._terms.values())
        for term in terms:
            term.stop_workers()
        for term in terms:
            term.end()


class CoordinatorWorker:
    """A `Worker` that runs on whichever node is the coordinator, and that any node can wake."""

    def __init__(self, leadership: Leadership, bus: Bus, name: str, step: Step, interval: float) -> None:
        self._leadership = leadership
        self._bus = bus
        self._name, self._step, self._interval = name, step, interval
        self._running: Worker | None = None
        self._closed = False
        bus.subscribe(f"wake {name}", self._wake_here)
        leadership.lead(self._begin)

    def wake(self) -> None:
        if running := self._running:
            running.wake()
        else:
            self._bus.tell_others(f"wake {self._name}")

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._leadership.forget(self._begin)
        if running := self._running:
            running.close()

    def _wake_here(self, _: None) -> None:
        if running := self._running:
            running.wake()

    def _begin(self, term: Term) -> None:
        self._running = term.worker(self._name, self._step, self._interval)
        term.on_end(self._end)

    def _end(self) -> None:
        self._running = None
