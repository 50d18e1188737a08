"""Keeps the pipeline going: paces its rounds, and starts it again from the checkpoint if it fails."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from fleetward import times
from fleetward.monitoring.lineup import Lineup
from fleetward.monitoring.live.pipeline import Parts, Pipeline
from fleetward.storage import PARTITIONS

#: Seconds between rounds. New readings wait out the reorder delay anyway; what is due cuts this short.
LONGEST_PAUSE = 0.1
#: What falls due within this many seconds is done in one round, which costs far less than one for each.
SHORTEST_PAUSE = 0.02
#: Even with a backlog, those who wait to look at the models get their turn.
_BREATH = 0.001


class Engine:
    def __init__(self, parts: Parts, lineup: Callable[[], Lineup], workers: int) -> None:
        self._parts = parts
        self._lineup = lineup
        self._workers = min(workers, PARTITIONS)
        self._pool = ThreadPoolExecutor(self._workers, "models")
        self._pipeline: Pipeline | None = None
        self._turn = threading.Condition(threading.Lock())
        self._woken = threading.Event()
        #: Why the last round failed, if it did.
        self.error: str | None = None

    def start(self) -> None:
        self._parts.storage.worker("models", self._round, 0)

    def close(self) -> None:
        self.checkpoint()
        self._pool.shutdown()

    def wake(self) -> None:
        self._woken.set()

    def checkpoint(self) -> None:
        with self.held() as pipeline:
            if pipeline:
                pipeline.save().result()

    def settle(self, timeout: float = 120) -> None:
        """Waits until the current lineup runs."""
        with self._turn:
            self._turn.wait_for(
                lambda: self.error or (self._pipeline and self._pipeline.lineup is self._lineup()), timeout
            )

    @contextmanager
    def held(self) -> Iterator[Pipeline | None]:
        """Holds the pipeline still between two rounds. It is None while it starts."""
        with self._turn:
            yield self._pipeline

    def _round(self) -> bool:
        began = time.monotonic()
        self._woken.clear()
        try:
            # Outside the lock, since the first start compiles for a while.
            pipeline = self._pipeline or Pipeline(self._parts, self._lineup(), self._workers, self._pool)
            with self._turn:
                # Should the step fail, nobody may save or show what it has left.
                self._pipeline = None
                due = pipeline.step(self._lineup)
                if pipeline.is_ahead_of_clock and pipeline.inbox.caught_up:
                    pipeline.give_way()
                    return True
                self._pipeline, self.error = pipeline, None
                self._turn.notify_all()
        except Exception as error:
            with self._turn:
                self.error = f"{type(error).__name__}: {error}"
                self._turn.notify_all()
            raise
        pause = LONGEST_PAUSE if due is None else (due - self._parts.storage.clock()) / times.SECOND
        pause = max(min(pause, LONGEST_PAUSE), began + SHORTEST_PAUSE - time.monotonic(), _BREATH)
        self._woken.wait(pause if pipeline.inbox.caught_up else _BREATH)
        return True
