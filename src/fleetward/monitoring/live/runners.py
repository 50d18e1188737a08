"""A runner for each worker, driven as one. Each has its partitions' devices, and hears named ones."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

from fleetward.fleet import id_array
from fleetward.models import Effects, Exchange, Model, Runner, Signal
from fleetward.monitoring.lineup import Lineup
from fleetward.monitoring.live.inbox import Delivery
from fleetward.monitoring.live.scopes import Scope
from fleetward.monitoring.names import ServerNames
from fleetward.monitoring.signals import deliver
from fleetward.readings import Readings
from fleetward.storage import PARTITIONS, Origin

Result = TypeVar("Result")

#: Less than this is done sooner on the spot than handed to other threads.
ROWS_WORTH_SHARING = 5_000
_BYTES_WORTH_SHARING = 4 << 20


class Runners:
    def __init__(self, names: ServerNames, scope: Scope, now: int, workers: int, pool: Executor) -> None:
        self._scope = scope
        self._count = min(workers, len(scope.partitions))
        self._now = now
        self._names = names
        self._pool = pool
        self._saved_bytes = 0
        self._named = np.empty(0, np.uint32)
        #: Empty until there is a model to run.
        self.each: list[Runner] = []

    @property
    def now(self) -> int:
        return max((runner.now for runner in self.each), default=self._now)

    def of(self, device: int) -> Runner:
        return self.each[device % PARTITIONS % len(self.each)]

    def named(self, names: frozenset[str]) -> BitMap:
        return BitMap(filter(None, map(self._names.device_id, names)))

    def load(self, lineup: Lineup) -> None:
        if not lineup.running:
            self._now, self.each = self.now, []
        elif not self.each:
            exchange = Exchange()
            self.each = [Runner(self._names, self._now, exchange=exchange) for _ in range(self._count)]
        for runner in self.each:
            runner.load([each.model for each in lineup.running.values()], lineup.tested)
        self._named = id_array(self.named(lineup.named_devices))

    def set_members(self, model: str, key: str, devices: BitMap, before: BitMap | None) -> None:
        for index, runner in enumerate(self.each):
            if before is None:
                runner.set_members(model, key, self._share(index, devices))
            else:
                runner.change_members(
                    model, key, self._share(index, devices - before), self._share(index, before - devices)
                )

    def signal(self, models: Sequence[Model], signal: Signal) -> None:
        for runner in (
            self.each if not self.each or signal.device in self._named else [self.of(signal.device)]
        ):
            deliver(runner, models, signal)

    def feed(self, deliveries: list[Delivery]) -> None:
        self._now = max([self._now, *(delivery.arrival for delivery in deliveries[-1:])])
        work = partial(self._feed, deliveries)
        self._on_each(work, sum(delivery.rows for delivery in deliveries) >= ROWS_WORTH_SHARING)

    def advance(self, now: int) -> None:
        self._now = max(self._now, now)
        for runner in self.each:
            runner.advance(now)

    def next_due(self) -> int | None:
        return min((due for runner in self.each if (due := runner.next_due()) is not None), default=None)

    def take(self) -> list[Effects]:
        return [effects for runner in self.each if (effects := runner.take())]

    def snapshot(self) -> list[bytes]:
        states = self._on_each(
            lambda index: self.each[index].snapshot(), self._saved_bytes >= _BYTES_WORTH_SHARING
        )
        self._saved_bytes = sum(map(len, states))
        return states

    def restore(self, states: list[bytes], own: bool) -> None:
        """`own` says that they were saved for this scope."""
        for index, runner in enumerate(self.each):
            if own and len(states) == len(self.each):
                runner.restore(states[index])
            else:
                for state in states:
                    runner.restore(
                        state, partial(self._has, index), counts=index == 0 and (own or self._scope.has(0))
                    )

    def _on_each(self, work: Callable[[int], Result], side_by_side: bool) -> list[Result]:
        if not (side_by_side and self.each):
            return [work(index) for index in range(len(self.each))]
        others = [self._pool.submit(work, index) for index in range(1, len(self.each))]
        return [work(0), *(other.result() for other in others)]

    def _feed(self, deliveries: list[Delivery], index: int) -> None:
        runner = self.each[index]
        for arrival, origin, parts in deliveries:
            own = [readings for partition, readings in parts if partition % len(self.each) == index]
            if len(self._named):
                others = (readings for partition, readings in parts if partition % len(self.each) != index)
                own += filter(len, (readings[np.isin(readings.device, self._named)] for readings in others))
            if own and origin != Origin.HISTORY:
                runner.feed(Readings.concat(own), arrival, derived=origin == Origin.MODEL)
            elif origin == Origin.TICK:
                runner.advance(arrival)

    def _has(self, index: int, devices: NDArray[np.uint32]) -> NDArray[np.bool_]:
        return np.equal(devices % PARTITIONS % len(self.each), index) & self._scope.mask(devices)

    def _share(self, index: int, devices: BitMap) -> NDArray[np.uint32]:
        ids = id_array(devices)
        return ids[self._has(index, ids)]
