"""The last step for every reading: who may send it, its ids, and the log."""

import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import prometheus_client
from numpy.typing import NDArray

from fleetward import times
from fleetward.errors import FleetwardError, Forbidden, Invalid, LimitExceeded
from fleetward.fleet import Change, DevicesDeleted, Fleet
from fleetward.ingest.batch import NOBODY, Batch, Name, Names
from fleetward.ingest.spans import Indexes, Mask
from fleetward.limits import Limit
from fleetward.readings import Readings
from fleetward.storage import Origin, Storage
from fleetward.telemetry import Telemetry

# Firmware that puts a counter or a time into its keys must not use up the metrics of the whole fleet.
NEW_METRICS = Limit("new_metrics_per_device", 5_000, "new metric names from one device in a day, on one node")

_READINGS = prometheus_client.Counter("fleetward_ingest_readings", "Live readings and events stored")
_MESSAGES = prometheus_client.Counter("fleetward_ingest_messages", "Messages and lines read", ["outcome"])
_ACCEPTED, _REFUSED = _MESSAGES.labels("accepted"), _MESSAGES.labels("refused")

Ids = NDArray[np.uint32]


@dataclass(frozen=True, slots=True)
class Sender:
    name: str  # its credential's device, or else its MQTT client id or its key
    only_device: str | None
    may_create: bool


@dataclass(frozen=True, slots=True)
class Senders:
    """Of each unit of a batch. `only_device` is the reader's number for it, or NOBODY if any will do."""

    only_device: Indexes
    may_create: Mask


@dataclass(frozen=True, slots=True)
class Counters:
    """Since the server started. A line of line protocol counts as a message."""

    readings: int = 0
    messages: int = 0
    refused: int = 0


class Admission:
    def __init__(self, storage: Storage, fleet: Fleet, telemetry: Telemetry) -> None:
        self.counters = Counters()
        self._storage, self._fleet, self._telemetry = storage, fleet, telemetry
        self._registrar = ThreadPoolExecutor(4, "ingest-register")
        self._lock = threading.Lock()
        self._deletions = 0
        self._day, self._new_metrics = 0, Counter[str]()
        fleet.listen(self._note)

    def close(self) -> None:
        self._registrar.shutdown()

    def admit(self, batch: Batch, senders: Senders) -> Future[int]:
        """Call it on the reader's thread. Once the future has the count of readings, they are durable and
        `batch.refusals` is complete."""
        refusals, names = batch.refusals, batch.devices.all
        only = senders.only_device.take(refusals.unit_of_record)

        def explain_trespass(record: int) -> FleetwardError:
            own, other = names[only[record]], names[batch.device[record]]
            return Forbidden(f"the credential of {own!r} cannot send readings of {other!r}")

        refusals.add((only != NOBODY) & (only != batch.device), explain_trespass)
        oldest = self._telemetry.oldest_writable()
        refusals.add(batch.time < oldest, lambda _: _expired(oldest))

        metrics = self._telemetry.metrics
        device = _look_up(batch.devices, batch.device, self._fleet.names.id_of, self._deletions)
        metric = _look_up(batch.metrics, batch.metric, lambda key: metrics.id_of(key.name, key.is_event), 0)
        if _has_unknown(device) or _has_unknown(metric):
            accepted = refusals.accepted_records()
            if _has_unknown(device[accepted]) or _has_unknown(metric[accepted[batch.record]]):
                return self._registrar.submit(lambda: self._register(batch, senders, device, metric).result())
        return self._append(batch, device, metric)

    def _refuse_strangers(self, batch: Batch, senders: Senders, device: Ids) -> None:
        refusals, names = batch.refusals, batch.devices.all
        strangers = (device == 0) & ~senders.may_create[refusals.unit_of_record] & refusals.accepted_records()
        if strangers.any():
            self._storage.catch_up()  # another node may have just registered them
            device[strangers] = [
                self._fleet.names.id_of(names[number]) or 0 for number in batch.device[strangers]
            ]

            def explain(record: int) -> FleetwardError:
                return Forbidden(
                    f"device {names[batch.device[record]]!r} is not registered, and this key cannot add it"
                )

            refusals.add(strangers & (device == 0), explain)

    def _register(self, batch: Batch, senders: Senders, device: Ids, metric: Ids) -> Future[int]:
        """Registers only what accepted readings need, so that a refused message leaves nothing behind."""
        refusals = batch.refusals
        self._refuse_strangers(batch, senders, device)
        self._ration(batch, (metric == 0) & refusals.accepted_records()[batch.record])
        new = (metric == 0) & refusals.accepted_records()[batch.record]
        try:
            metric[new] = _ensure(batch.metrics, batch.metric[new], self._telemetry.metrics.register)
        except LimitExceeded as error:
            cause = error
            refusals.add(new, lambda _: cause, batch.record)

        def register_devices(names: list[str]) -> list[int]:
            return self._storage.state.run(lambda tx: self._fleet.devices.ensure(tx, names))

        new = np.zeros(len(device), np.bool_)
        new[batch.record] = True
        new &= (device == 0) & refusals.accepted_records()
        device[new] = _ensure(batch.devices, batch.device[new], register_devices)
        return self._append(batch, device, metric)

    def _ration(self, batch: Batch, new: Mask) -> None:
        device = batch.device[batch.record]
        pairs = np.unique(device[new].astype(np.int64) << 32 | batch.metric[new])
        numbers, counts = np.unique(pairs >> 32, return_counts=True)
        over = []
        with self._lock:
            if (today := self._storage.clock() // times.DAY) != self._day:
                self._day, self._new_metrics = today, Counter()
            for number, count in zip(numbers.tolist(), counts.tolist(), strict=True):
                name = batch.devices.all[number]
                if self._new_metrics[name] + count > NEW_METRICS.value:
                    over.append(number)
                else:
                    self._new_metrics[name] += count
        batch.refusals.add(new & np.isin(device, over), lambda _: NEW_METRICS.exceeded(), batch.record)

    def _append(self, batch: Batch, device: Ids, metric: Ids) -> Future[int]:
        refusals = batch.refusals
        readings = Readings(
            device.take(batch.record),
            metric,
            batch.time.take(batch.record),
            batch.value,
            batch.kind,
            batch.text,
        )
        if refusals.count:
            readings = readings[refusals.accepted_records()[batch.record]]
        stored: Future[int] = Future()
        stored.set_running_or_notify_cancel()

        def finish(error: BaseException | None) -> None:
            if error:
                stored.set_exception(error)
            else:
                self._count(len(readings), len(refusals.refused) - refusals.count, refusals.count)
                stored.set_result(len(readings))

        if len(readings):
            self._storage.feed.append(readings, Origin.LIVE).add_done_callback(
                lambda done: finish(done.exception())
            )
        else:
            finish(None)
        return stored

    def _count(self, readings: int, accepted: int, refused: int) -> None:
        _READINGS.inc(readings)
        _ACCEPTED.inc(accepted)
        if refused:
            _REFUSED.inc(refused)
        with self._lock:
            old = self.counters
            self.counters = Counters(old.readings + readings, old.messages + accepted, old.refused + refused)

    def _note(self, change: Change) -> None:
        if isinstance(change, DevicesDeleted):
            self._deletions += 1


def _has_unknown(ids: Ids) -> bool:
    return bool(np.count_nonzero(ids) < len(ids))


def _look_up(
    names: Names[Name], numbers: Indexes, id_of: Callable[[Name], int | None], deletions: int
) -> Ids:
    """0 stands for a name that is not registered, and for the numbers of refused records."""
    if names.deletions != deletions:
        names.ids[:], names.deletions = 0, deletions
    ids = names.ids.take(numbers, mode="clip")
    if not _has_unknown(ids):
        return ids
    unknown = list(set(numbers[(ids == 0) & (numbers >= 0) & (numbers < len(names.all))].tolist()))
    names.ids[unknown] = [id_of(names.all[number]) or 0 for number in unknown]
    return names.ids.take(numbers, mode="clip")


def _ensure(names: Names[Name], numbers: Indexes, register: Callable[[list[Name]], list[int]]) -> Ids:
    distinct, positions = np.unique(numbers, return_inverse=True)
    wanted = [names.all[number] for number in distinct.tolist()]
    # In slices, so that a large first batch does not hold the writer for long.
    ids = [each for at in range(0, len(wanted), 5_000) for each in register(wanted[at : at + 5_000])]
    return np.array(ids, np.uint32)[positions]


def _expired(oldest: int) -> Invalid:
    return Invalid(
        f"the reading is from before {times.format_instant(oldest)}, and retention keeps none so old"
    )
