"""The workers that take the log's partitions through the running models."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from fleetward import times
from fleetward.monitoring.lineup import Lineup
from fleetward.monitoring.members import Members
from fleetward.monitoring.partition import BEHIND, Partition, Shared
from fleetward.storage import PARTITIONS

log = logging.getLogger(__name__)

#: Seconds between rounds. New readings wait out the reorder delay anyway, so only what is due cuts this short.
LONGEST_PAUSE = 0.1
#: What falls due within this many seconds is done in one round, which costs far less than one for each.
SHORTEST_PAUSE = 0.02
_RETRY_DELAY = 2.0


class _Slot:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.partition: Partition | None = None
        self.loaded: Lineup | None = None
        self.error: str | None = None
        self.retry_at = 0.0


class Engine:
    def __init__(self, shared: Shared, lineup: Callable[[], Lineup], workers: int) -> None:
        self._shared = shared
        self._lineup = lineup
        self._members = Members(shared.storage, shared.fleet)
        self._slots = [_Slot() for _ in range(PARTITIONS)]
        self._woken = [threading.Event() for _ in range(min(workers, PARTITIONS))]
        self._progress = threading.Condition()

    @property
    def error(self) -> str | None:
        return next((slot.error for slot in self._slots if slot.error), None)

    def start(self) -> None:
        for worker in range(len(self._woken)):
            self._shared.storage.worker(f"models-{worker}", partial(self._round, worker), 0)

    def close(self) -> None:
        for saving in [partition.save() for partition in self.partitions()]:
            saving.result()

    def wake(self) -> None:
        for woken in self._woken:
            woken.set()

    def settle(self, timeout: float = 60) -> None:
        """Waits until every partition runs the current lineup."""

        def loaded() -> bool:
            return all(slot.loaded is self._lineup() or slot.error for slot in self._slots)

        with self._progress:
            self._progress.wait_for(loaded, timeout)

    @contextmanager
    def partition(self, number: int) -> Iterator[Partition | None]:
        """Holds the partition still. It is None while it starts."""
        with self._slots[number].lock:
            yield self._slots[number].partition

    def partitions(self) -> Iterator[Partition]:
        """Holds each still in turn."""
        for number in range(PARTITIONS):
            with self.partition(number) as partition:
                if partition:
                    yield partition

    def _round(self, worker: int) -> bool:
        began, woken = time.monotonic(), self._woken[worker]
        woken.clear()
        dues = [self._step(number) for number in range(worker, PARTITIONS, len(self._woken))]
        if BEHIND not in dues:
            due = min((due for due in dues if due is not None), default=None)
            pause = LONGEST_PAUSE if due is None else (due - self._shared.storage.clock()) / times.SECOND
            woken.wait(max(min(pause, LONGEST_PAUSE), began + SHORTEST_PAUSE - time.monotonic()))
        return True

    def _step(self, number: int) -> int | None:
        slot, due = self._slots[number], None
        if slot.error and time.monotonic() < slot.retry_at:
            return None
        with slot.lock:
            try:
                slot.partition = slot.partition or Partition(number, self._shared, self._lineup())
                heads, lineup = self._shared.storage.feed.heads(), self._lineup()
                due = slot.partition.step(heads, lineup, self._members.of(lineup))
                changed, slot.loaded, slot.error = slot.loaded is not lineup, lineup, None
            except Exception as error:
                log.exception("the models of partition %d failed, and go back to their checkpoint", number)
                if slot.partition:
                    slot.partition.runner.close()
                changed, slot.partition, slot.error = True, None, f"{type(error).__name__}: {error}"
                slot.retry_at = time.monotonic() + _RETRY_DELAY
        if changed:
            with self._progress:
                self._progress.notify_all()
        return due
