"""Keeps the partitions that this node leads, and runs a job on any partition, wherever it is led."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, TypeVar

from fleetward.storage import PARTITIONS, Storage, Term
from fleetward.telemetry.partition import Moved, Partition
from fleetward.telemetry.upkeep import Upkeep

Result = TypeVar("Result")

_CALLS_AT_ONCE = 8 * PARTITIONS
_SECONDS_FOR_A_HAND_OVER = 20
#: Once a partition has taken so long, other threads work through the rest from the far end. On less work,
#: they would lose more in passing the GIL back and forth than they gain.
SECONDS_WORTH_HELP = 0.008


class Led(NamedTuple):
    partition: Partition
    upkeep: Upkeep


class Leaders:
    """A job is a module-level function of a `Led` and picklable arguments. It must be harmless to repeat."""

    def __init__(self, storage: Storage, take_over: Callable[[int, Term], Led]) -> None:
        self._storage, self._take_over = storage, take_over
        self._led: dict[int, Led] = {}
        self._remote = storage.remote("telemetry", self._serve)
        self._calls = ThreadPoolExecutor(_CALLS_AT_ONCE, "ask")
        self._helpers = ThreadPoolExecutor(max(1, (os.cpu_count() or 1) - 1), "partition")

    def open(self) -> None:
        for number in range(PARTITIONS):
            self._storage.lead(partial(self._begin, number), number)

    def close(self) -> None:
        for pool in self._calls, self._helpers:
            pool.shutdown(wait=False, cancel_futures=True)

    def here(self) -> list[Led]:
        return list(self._led.values())

    def ask(self, job: Callable[..., Result], arguments: Mapping[int, tuple[Any, ...]]) -> Iterator[Result]:
        """Runs on each of some partitions, which by then has all that was acknowledged before the call."""
        self._storage.catch_up()
        waiting, begun = dict(arguments), dict[int, Future[Result]]()

        def hand_out(pool: ThreadPoolExecutor, numbers: list[int]) -> None:
            begun.update({each: pool.submit(self._call, each, job, waiting.pop(each)) for each in numbers})

        hand_out(self._calls, [number for number in waiting if number not in self._led])
        for number, given in arguments.items():
            if (future := begun.pop(number, None)) and not future.cancel():
                yield future.result()
                continue
            began = time.thread_time()
            result = self._call(number, job, waiting.pop(number, given))
            if time.thread_time() - began > SECONDS_WORTH_HELP:
                hand_out(self._helpers, list(reversed(waiting)))
            yield result

    def ask_all(self, job: Callable[..., Result], *given: Any) -> list[Result]:
        return list(self.ask(job, dict.fromkeys(range(PARTITIONS), given)))

    def _call(self, number: int, job: Callable[..., Result], given: tuple[Any, ...]) -> Result:
        deadline = time.monotonic() + _SECONDS_FOR_A_HAND_OVER
        while True:
            try:
                result: Result = self._remote.at_leader(number, number, job, given)
                return result
            except Moved:
                if time.monotonic() > deadline or not self._storage.shared:
                    raise
                time.sleep(0.05)

    def _serve(self, number: int, job: Callable[..., Any], given: tuple[Any, ...]) -> Any:
        if (led := self._led.get(number)) is None:
            raise Moved(f"partition {number} is passing to another node; try again")
        return job(led, *given)

    def _begin(self, number: int, term: Term) -> None:
        self._led[number] = self._take_over(number, term)
        term.on_end(lambda: self._led.pop(number).partition.close())
