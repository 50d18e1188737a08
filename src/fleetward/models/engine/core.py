"""The memory that the driver shares among chains, and the calls into it."""

import ctypes
import functools
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from fleetward.models import wires
from fleetward.models.block import InputBlock
from fleetward.models.effects import Names
from fleetward.models.engine.chain import Chain
from fleetward.models.engine.graph import Feed
from fleetward.models.engine.handles import Handles
from fleetward.models.engine.outlet import CALLBACK, Outlet
from fleetward.models.engine.records import ROUTED, RUN, WAITING, Task, handle_type, structure
from fleetward.readings import EMPTY, Kind, Readings

_NO_ROWS = (EMPTY.device, EMPTY.metric, EMPTY.time, EMPTY.time, EMPTY.kind)
_FEED = int(Task.FEED)
_NO_DEVICE = 1 << 32
_ROUTED_AT_ONCE = 512
#: Instances that take less stay in the processor's cache, and asking for them ahead only costs time.
_CACHE_BYTES = 512 << 10
#: The table of handles is swept once it has grown by this many, or by more where sweeping costs more.
_SWEEP_AFTER = 50_000


def _properties(event: str | None) -> dict[str, Any]:
    """An event is a JSON object. In a file, it may be just its message."""
    try:
        return msgspec.json.decode(event or "{}", type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return {"text": event}


@functools.cache
def driver() -> Any:
    # Imported here, so that a server without models does not load Numba for them.
    from fleetward.models.engine.driver import compile_driver

    return compile_driver()


class Core:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.run = structure(RUN)
        self.handles = Handles()
        self.outlet = Outlet(self.run, names, self.handles)
        self.chains: list[Chain] = []
        self._sizes: dict[Chain, int] = {}
        self._handle = np.zeros(1, handle_type())
        self._handle["address"] = ctypes.addressof(self.run)
        self._pool = np.zeros(1, WAITING)  # offset 0 ends a list, so the first entry stays unused
        self._routes = self._seen = np.zeros(0, np.int64)
        self._sweep_at = _SWEEP_AFTER
        self._callback = CALLBACK(self._grow_pool)
        self.run.grow_pool = ctypes.cast(self._callback, ctypes.c_void_p).value

    def link(self, chains: list[Chain]) -> None:
        """Makes these the chains that run, and routes each metric to the inputs that read it."""
        self.chains, self.run.chains, self.run.named = chains, 0, False
        self.outlet.resolve()
        routes: dict[int, int] = {}
        for chain in reversed(chains):
            chain.record.next, self.run.chains = self.run.chains, chain.address
            for feed in chain.graph.feeds:
                wire, channel, block = feed.wire, feed.channel, feed.place.block
                if channel is None or not isinstance(block, InputBlock):
                    continue
                if channel.device is not None:
                    device = self.names.device_id(channel.device)
                    wire["named"] = _NO_DEVICE if device is None else device
                if channel.kind in ("measurement", "event"):
                    self.run.named |= channel.device is not None
                    wire["events"], wire["by_arrival"] = channel.kind == "event", block.by_arrival()
                    wire["moves_clock"] = feed.place.model.home is not None
                    metric = self.names.metric_id(channel.name, channel.kind == "event")
                    wire["next"], routes[metric] = routes.get(metric, 0), feed.address
        self._routed = np.zeros(_ROUTED_AT_ONCE + sum(len(chain.graph.feeds) for chain in chains), ROUTED)
        self.run.routed = self._routed.ctypes.data
        self.run.routed_enough = self.run.routed + _ROUTED_AT_ONCE * ROUTED.itemsize
        self._routes = np.zeros(max(routes, default=0) + 1, np.int64)
        self._routes[list(routes)] = list(routes.values())
        self.run.routes, self.run.routes_size = self._routes.ctypes.data, len(self._routes)

    def make_room(self, chain: Chain) -> None:
        """To be called when a chain may have new devices."""
        self._sizes[chain] = chain.record.count * chain.record.row_size
        self.run.is_large = sum(self._sizes.values()) > _CACHE_BYTES
        if chain.record.slots_size > len(self._seen):
            self._seen = np.empty(chain.record.slots_size, np.int64)
            self.run.seen, self.run.seen_size = self._seen.ctypes.data, len(self._seen)

    def _grow_pool(self, _: int) -> int:
        used = len(self._pool)
        self._pool = np.concatenate([self._pool, np.zeros(max(used, 256), WAITING)])
        self._pool["next"][used:-1] = np.arange(used + 1, len(self._pool)) * WAITING.itemsize
        self.run.pool, self.run.free = self._pool.ctypes.data, used * WAITING.itemsize
        return 0

    def waiting(self, chain: Chain) -> tuple[NDArray[np.uint32], NDArray[np.intp]]:
        """The device and the pool index of all that waits in a chain, each device's in order."""
        device, entry = chain.heads["device"], chain.heads["first"]
        devices, entries = [device[:0]], [entry[:0]]
        while len(more := entry.nonzero()[0]):
            device, index = device[more], entry[more] // WAITING.itemsize
            devices.append(device)
            entries.append(index)
            entry = self._pool["next"][index]
        return np.concatenate(devices), np.concatenate(entries)

    def entries(self, indexes: NDArray[np.intp]) -> NDArray[np.void]:
        return self._pool[indexes]

    def release(self, chain: Chain) -> None:
        """Frees the sinks of a chain that is being dropped, and what waits in it."""
        self.outlet.remove(chain.graph.sinks)
        self._sizes.pop(chain, None)
        _, entries = self.waiting(chain)
        if len(entries):
            self._pool["next"][entries] = [*(entries[1:] * WAITING.itemsize), self.run.free]
            self.run.free = entries[0] * WAITING.itemsize

    def feed(self, readings: Readings) -> None:
        words = self._words(readings) if np.count_nonzero(readings.kind) else readings.value.view(np.int64)
        columns: list[NDArray[Any]] = [readings.device, readings.metric, readings.time, words, readings.kind]
        if not driver()(self._handle, _FEED, *map(np.ascontiguousarray, columns)):
            order = np.argsort(readings.time, kind="stable")
            driver()(self._handle, int(Task.FEED_SORTED), *(column[order] for column in columns))

    def _words(self, readings: Readings) -> NDArray[np.int64]:
        words, kind = readings.value.view(np.int64).copy(), readings.kind
        flags = kind == Kind.BOOLEAN
        words[flags] = np.where(readings.value[flags] != 0, wires.TRUE_WORD, wires.FALSE_WORD)
        words[kind == Kind.EVENT] = wires.PROPERTIES
        if readings.text is not None:
            read = self._routes.take(readings.metric, mode="clip") != 0
            rows = np.flatnonzero(read & (kind == Kind.TEXT))
            texts = readings.text.take(rows).fill_null("").dictionary_encode()
            distinct = np.array([self.handles.word(text) for text in texts.dictionary.to_pylist()], np.int64)
            words[rows] = distinct[texts.indices.to_numpy()]
            rows = np.flatnonzero(read & (kind == Kind.EVENT))
            events = readings.text.take(rows).to_pylist()
            words[rows] = [self.handles.word(_properties(event)) for event in events]
        return words

    def post(
        self, feed: Feed, devices: Any, times: Any, words: Any, task: Task = Task.POST, derived: bool = False
    ) -> None:
        """Queues values for one input. A time of NEVER stands for the device's clock."""
        device = np.array(devices, np.uint32, ndmin=1)
        time, word = np.full(len(device), times, np.int64), np.full(len(device), words, np.int64)
        self.run.wire, self.run.derived = feed.address, derived
        driver()(self._handle, int(task), device, EMPTY.metric, time, word, EMPTY.kind)

    def advance(self) -> None:
        driver()(self._handle, int(Task.ADVANCE), *_NO_ROWS)

    def due(self) -> int:
        """No chain has work before this uptime."""
        driver()(self._handle, int(Task.FIND_DUE), *_NO_ROWS)
        return int(self.run.due)

    def sweep(self) -> None:
        """Forgets text and properties that nothing refers to. The outlet must be empty."""
        if len(self.handles) > self._sweep_at:
            memory = [self._pool["value"]]
            for chain in self.chains:
                memory += [chain.rows, *chain.graph.memory()]
            self.handles.keep_only(memory)
            self._sweep_at = 2 * len(self.handles) + _SWEEP_AFTER + sum(words.size for words in memory) // 500
