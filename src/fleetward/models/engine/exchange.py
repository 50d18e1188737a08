"""How cross-device blocks see all devices: each period, every runner posts a summary of its own."""

import math
import threading
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleetward.models.block import CrossDeviceBlock
from fleetward.models.engine.chain import Chain
from fleetward.models.engine.core import Core
from fleetward.models.engine.layout import Place
from fleetward.models.steps import EARLIEST
from fleetward.models.wires import to_word


class Summary(NamedTuple):
    """In the order of `block.STATISTICS`."""

    devices: float = 0.0
    mean: float = 0.0
    variance: float = 0.0
    least: float = math.inf
    most: float = -math.inf

    @classmethod
    def of(cls, shares: NDArray[np.float64]) -> "Summary":
        if not len(shares):
            return cls()
        return cls(float(len(shares)), shares.mean(), shares.var(), shares.min(), shares.max())

    def merge(self, other: "Summary") -> "Summary":
        if not (self.devices and other.devices):
            return self if self.devices else other
        devices = self.devices + other.devices
        weight, gap = other.devices / devices, other.mean - self.mean
        variance = (1 - weight) * (self.variance + weight * gap * gap) + weight * other.variance
        extremes = min(self.least, other.least), max(self.most, other.most)
        return Summary(devices, self.mean + weight * gap, variance, *extremes)


class Exchange:
    """Shared by runners on any threads. None waits for another: each collects a result once it is whole."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._posted: dict[Hashable, dict[Hashable, tuple[int, Summary]]] = {}

    def take_part(self, runner: Hashable, topics: Iterable[Hashable]) -> None:
        with self._lock:
            before = self._posted.pop(runner, {})
            if posted := {topic: before.get(topic, (EARLIEST, Summary())) for topic in topics}:
                self._posted[runner] = posted

    def post(self, runner: Hashable, topic: Hashable, boundary: int, summary: Summary) -> None:
        with self._lock:
            self._posted[runner][topic] = boundary, summary

    def collect(self, topic: Hashable) -> tuple[int, Summary]:
        """The last boundary that every runner has reached, and the summary of all their devices."""
        with self._lock:
            parts = [posted[topic] for posted in self._posted.values() if topic in posted]
        whole = Summary()
        for _, summary in parts:
            whole = whole.merge(summary)
        return min(boundary for boundary, _ in parts), whole


class Round:
    """One runner's part in the periods of one cross-device block."""

    def __init__(self, core: Core, exchange: Exchange, chain: Chain, place: Place, now: int) -> None:
        assert isinstance(place.block, CrossDeviceBlock)
        self._core, self._exchange, self._chain, self._place = core, exchange, chain, place
        self._feeds = [feed for feed in chain.graph.feeds if feed.place is place]
        self._shares = np.empty(0)
        self.period = place.block.period
        self.topic = (place.model.name, place.node.name)
        self.posted = self._collected = now - now % self.period

    def post(self, now: int) -> None:
        if now >= self.posted + self.period:
            self.posted = now - now % self.period
            shares = self._chain.rows[:, self._place.state.start].view(np.float64)
            self._shares = shares = shares.copy()
            self._exchange.post(self._core, self.topic, self.posted, Summary.of(shares[np.isfinite(shares)]))

    def collect(self) -> None:
        if self._collected == self.posted:
            return
        boundary, summary = self._exchange.collect(self.topic)
        if boundary > self._collected:
            self._collected = min(boundary, self.posted)
            if summary.devices:
                devices = self._chain.heads["device"][: len(self._shares)]
                words = (*map(to_word, summary), self._shares.view(np.int64))
                for feed, word in zip(self._feeds, words, strict=True):
                    self._core.post(feed, devices, self._collected, word)
