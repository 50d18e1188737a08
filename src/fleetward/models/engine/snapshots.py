"""A model's state apart from any layout, so that it fits again after a restart, an edit or a new chain."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fleetward.errors import Invalid
from fleetward.models.engine.chain import Chain, Slots, heads_of
from fleetward.models.engine.core import Core
from fleetward.models.engine.handles import Handles
from fleetward.models.engine.layout import Place
from fleetward.models.engine.records import PARAMETER_FAULT, Task
from fleetward.models.wires import PULSE

Keep = Callable[[NDArray[np.uint32]], NDArray[np.bool_]]

_FORMAT = 1
_CLOCK = ("newest", "skew", "evaluated", "spoke")


class SavedBlock(msgspec.Struct):
    """Arrays have a row for each of the model's devices, but for `waiting` and `broadcast`."""

    identity: str
    wiring: dict[str, str]
    state: np.ndarray
    wake: np.ndarray
    fault: np.ndarray
    latches: dict[str, np.ndarray]
    waiting: dict[str, np.ndarray]  # device, time and value, for each hidden input
    broadcast: dict[str, np.ndarray]  # the time and value that a named device last sent


class SavedModel(msgspec.Struct):
    devices: np.ndarray
    clocks: np.ndarray
    members: dict[str, np.ndarray]
    blocks: dict[str, SavedBlock]
    parameters: str
    evaluations: int

    def memory(self) -> Iterator[NDArray[np.int64]]:
        for block in self.blocks.values():
            yield block.state
            for words in (block.latches, block.waiting, block.broadcast):
                yield from words.values()


class Snapshot(msgspec.Struct):
    now: int
    models: dict[str, SavedModel]
    causes: list[tuple[tuple[str, str, int, int], tuple[int, str]]]
    outputs: dict[str, int]
    late: dict[str, int]
    handles: str = ""

    def memory(self) -> Iterator[NDArray[np.int64]]:
        return (words for model in self.models.values() for words in model.memory())


def save(core: Core, chain: Chain, model: str) -> SavedModel:
    slots = np.flatnonzero(chain.membership(model))
    rows = chain.rows.take(slots, axis=0)
    heads = heads_of(rows)
    heads["skew"] += core.run.uptime  # the clock itself, which means the same to any runner
    rows[:, chain.layout.faults] &= ~PARAMETER_FAULT
    blocks = {}
    for place in chain.layout.of(model):
        latches = {port: rows.take(columns, axis=1) for port, columns in place.latch_columns.items()}
        wake = rows[:, place.wake : place.wake + bool(place.wake)]
        fault = rows[:, place.fault]
        blocks[place.node.name] = SavedBlock(
            place.identity, place.wiring, rows[:, place.state], wake, fault, latches, {}, {}
        )
    devices, indexes = core.waiting(chain)
    entries = core.entries(indexes)
    waiting = np.column_stack([devices, entries["time"], entries["value"]])
    for feed in chain.graph.feeds:
        if feed.place.model.name == model:
            block = blocks[feed.place.node.name]
            block.waiting[feed.port] = waiting[entries["wire"] == feed.address]
            block.broadcast[feed.port] = np.array([feed.wire["newest"], feed.wire["value"]])
    seldom = rows[:, chain.layout.seldom : chain.layout.faults.start]
    return SavedModel(
        heads["device"].astype(np.int64),
        np.column_stack([*(heads[name] for name in _CLOCK), seldom]),
        {key: np.flatnonzero(chain.membership(model, key)[slots]) for key in chain.models[model].selections},
        blocks,
        json.dumps(list(chain.parameters[model].items())),
        chain.record.evaluations,
    )


def restore(core: Core, chain: Chain, model: str, saved: SavedModel, now: int, keep: Keep | None) -> None:
    members = {key: rows for key, rows in saved.members.items() if key in chain.models[model].selections}
    kept = np.zeros(len(saved.devices), np.bool_)
    for rows in members.values():
        kept[rows] = True
    if keep:
        kept &= keep(saved.devices.astype(np.uint32))
    slots = chain.admit(saved.devices[kept], now)
    core.make_room(chain)
    chain.membership(model)[slots] = True
    for key, rows in members.items():
        chain.membership(model, key)[chain.find(saved.devices[rows[kept[rows]]])] = True
    _restore_clocks(chain, slots, saved.clocks[kept])
    places = chain.layout.of(model)
    words = _Words()
    whole = [words.add_block(place, saved.blocks.get(place.node.name)) for place in places]
    words.write(chain, slots, kept)
    for device, values in json.loads(saved.parameters):
        chain.set_parameters(model, device, values)
    # New wires need the values that constants and shadows gave at the start.
    chain.wake([] if all(whole) else places, slots)
    chain.record.evaluations = max(chain.record.evaluations, saved.evaluations)
    for feed in chain.graph.feeds:
        block = saved.blocks.get(feed.place.node.name)
        if feed.place.model.name == model and block and block.identity == feed.place.identity:
            waiting = block.waiting[feed.port]
            devices, times, values = waiting[np.isin(waiting[:, 0], saved.devices[kept])].T
            core.post(feed, devices, times, values, Task.REQUEUE)
            feed.wire["newest"], feed.wire["value"] = block.broadcast[feed.port]


def _restore_clocks(chain: Chain, slots: Slots, clocks: NDArray[np.int64]) -> None:
    """Where models have joined into one chain, the clock that has come furthest holds."""
    ahead = clocks[:, _CLOCK.index("evaluated")] >= chain.heads["evaluated"][slots]
    slots, clocks = slots[ahead], clocks[ahead]
    for index, name in enumerate(_CLOCK):
        chain.heads[name][slots] = clocks[:, index]
    chain.heads["skew"][slots] = chain.heads["skew"][slots] - chain.run.uptime if chain.run.live else 0
    chain.rows[slots, chain.layout.seldom : chain.layout.faults.start] = clocks[:, len(_CLOCK) :]
    chain.excuse(0)  # notes any that was saved


class _Words:
    """What a model's blocks keep of their saved words, gathered to be written at once."""

    def __init__(self) -> None:
        self._columns: list[int] = []
        self._words: list[NDArray[np.int64]] = []
        self._faults: dict[int, NDArray[np.int64]] = {}

    def add_block(self, place: Place, saved: SavedBlock | None) -> bool:
        """Returns whether the block is as it was."""
        if saved is None:
            return False
        same, wiring = saved.identity == place.identity and place.starts_alike(saved.wiring), place.wiring
        for port, words in saved.latches.items():
            if place.stepped and wiring.get(port) == saved.wiring[port]:
                columns, is_pulse = (
                    place.latch_columns[port],
                    place.ports[place.port_index[port]].type is PULSE,
                )
                # A changed block keeps the values on its wires, but takes a condition that holds as news.
                if same or (len(columns) == words.shape[1] and not is_pulse):
                    self._add(columns, words)
        if same:
            self._add(range(place.state.start, place.state.stop), saved.state)
            if place.wake:
                self._add([place.wake], saved.wake)
        if whole := same and wiring == saved.wiring:
            self._faults[place.fault] = saved.fault
        return whole

    def _add(self, columns: Iterable[int], words: NDArray[np.int64]) -> None:
        self._columns += columns
        self._words.append(words)

    def write(self, chain: Chain, slots: Slots, kept: Any) -> None:
        if self._columns:
            chain.rows[slots[:, None], self._columns] = np.concatenate(self._words, axis=1)[kept]
        if self._faults:
            chain.rows[slots[:, None], list(self._faults)] |= np.array(list(self._faults.values())).T[kept]


def _pack(words: Any) -> Any:
    return words.shape, np.ascontiguousarray(words).ravel().data


def _unpack(kind: type, packed: Any) -> Any:
    return np.frombuffer(packed[1], np.int64).reshape(packed[0]).copy()


def encode(snapshot: Snapshot, handles: Handles) -> bytes:
    snapshot.handles = json.dumps(list(handles.export(snapshot.memory()).items()), default=str)
    return bytes([_FORMAT]) + bytes(pa.compress(msgspec.msgpack.encode(snapshot, enc_hook=_pack), "zstd"))


def decode(data: bytes, handles: Handles) -> Snapshot:
    if data[:1] != bytes([_FORMAT]):
        raise Invalid("the saved state of the models is from another version of Fleetward")
    try:
        packed = pa.input_stream(pa.py_buffer(data)[1:], compression="zstd").read()
        snapshot = msgspec.msgpack.decode(packed, type=Snapshot, dec_hook=_unpack)
    except (msgspec.DecodeError, OSError) as error:
        raise Invalid(f"the saved state of the models is damaged: {error}") from None
    handles.adopt(dict(json.loads(snapshot.handles)), snapshot.memory())
    return snapshot
