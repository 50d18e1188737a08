"""Manifests in the state database. A segment counts once it is listed here, together with its log offset."""

from collections.abc import Mapping
from dataclasses import fields
from functools import lru_cache
from typing import Any

import msgspec
from pyroaring import FrozenBitMap
from sqlalchemy import bindparam, delete, func, insert, select

from fleetward.errors import Unavailable
from fleetward.storage import Lease, Prepared, Storage, Transaction
from fleetward.telemetry.manifest import Manifest, Segment, Shelf
from fleetward.telemetry.periods import Period, Periods
from fleetward.telemetry.sources import Erasure, Wanted
from fleetward.telemetry.sweeper import Sweeper
from fleetward.telemetry.tables import manifests, segments
from fleetward.telemetry.tiers import BEGINNING, HISTORY, Tier
from fleetward.values import Value

_CONSUMER = "telemetry"
_VERSION = Prepared(select(manifests.c.version).where(manifests.c.partition == bindparam("partition")))
_TOTALS = Prepared(
    select(func.sum(segments.c.rows), func.sum(segments.c.size), func.count()).where(
        segments.c.tier == bindparam("tier"), segments.c.start < bindparam("before")
    )
)


class TierUsage(Value):
    tier: str
    rows: int
    bytes: int
    segments: int


class Outdated(Unavailable):
    """The listing is ahead of the leader: a commit went through although it was reported to have failed."""


class Listing:
    def __init__(self, storage: Storage) -> None:
        self._storage, self._state = storage, storage.state
        self._consumer = storage.feed.consumer(_CONSUMER)
        self.sweeper = Sweeper(storage)
        self._versions: dict[int, int] = {}
        #: For each tier, how far it has expired in some partition.
        self.expired = [BEGINNING] * len(HISTORY)
        self._expiries = storage.channel("telemetry-expired", self._note_expired)
        with self._state.read() as db:
            for shelves in db.execute(select(manifests.c.shelves)).scalars():
                self._note_expired([shelf["horizon"] for shelf in msgspec.msgpack.decode(shelves)])

    def load(self, partition: int) -> tuple[Manifest, int]:
        """The manifest, and the offset up to which it holds the log."""
        self._storage.catch_up()
        with self._state.read() as db:
            stored = db.execute(select(manifests).where(manifests.c.partition == partition)).first()
            found = [
                _segment(row) for row in db.execute(select(segments).where(segments.c.partition == partition))
            ]
        manifest = Manifest()
        self._versions[partition] = stored.version if stored else 0
        if stored:
            shelves = msgspec.msgpack.decode(stored.shelves)
            in_log = _erasures(shelves[Tier.RAW].get("log_erasures", ()))
            manifest = Manifest(tuple(map(_shelf, shelves)), stored.serial, in_log)
        for tier in Tier:
            manifest = manifest.exchange(tier, [], [segment for segment in found if segment.tier is tier])
        return manifest, self._consumer.offsets[partition]

    def save(
        self, partition: int, lease: Lease, old: Manifest, new: Manifest, offset: int | None
    ) -> set[str]:
        """Returns the keys of the segments that are listed no more."""
        changed = [
            (a, b) for a, b in zip(old.shelves, new.shelves, strict=True) if a.segments is not b.segments
        ]
        before = {segment.key for shelf, _ in changed for segment in shelf.segments}
        after = {segment.key: segment for _, shelf in changed for segment in shelf.segments}
        added = [_row(partition, after[key]) for key in after.keys() - before]
        removed, version = before - after.keys(), self._versions[partition]
        plain = [_plain(shelf) for shelf in new.shelves]
        plain[Tier.RAW]["log_erasures"] = _plain_erasures(new.log_erasures)
        shelves = msgspec.msgpack.encode(plain, enc_hook=FrozenBitMap.serialize)
        values = {"version": version + 1, "serial": new.serial, "shelves": shelves}

        def save(tx: Transaction) -> None:
            lease.check(tx)
            if (tx.execute(_VERSION, {"partition": partition}).fetchall() or [(0,)]) != [(version,)]:
                raise Outdated(f"the history of partition {partition} had to be read again; try again")
            tx.upsert(manifests, {"partition": partition, **values})
            if any(new[tier].horizon > old[tier].horizon for tier in HISTORY):
                self._expiries.announce(tx, [shelf.horizon for shelf in new.shelves])
            if added:
                tx.execute(insert(segments), added)
            if removed:
                tx.execute(delete(segments).where(segments.c.key.in_(removed)))
            if offset is not None:
                self._consumer.commit(tx, partition, offset)

        self._state.run(save)
        self._versions[partition] = version + 1
        self.sweeper.retire(removed)
        return removed

    def totals(self, before: Mapping[Tier, int]) -> list[TierUsage]:
        """Of each tier's segments that begin before an instant."""
        found = []
        with self._state.read() as db:
            for tier, instant in before.items():
                [sums] = db.execute(_TOTALS, {"tier": int(tier), "before": instant}).fetchall()
                rows, size, count = (int(each or 0) for each in sums)
                found.append(TierUsage(tier=tier.name.lower(), rows=rows, bytes=size, segments=count))
        return found

    def _note_expired(self, horizons: list[int]) -> None:
        self.expired = [max(self.expired[tier], horizons[tier]) for tier in HISTORY]


@lru_cache(1024)
def _bitmap(data: bytes) -> FrozenBitMap:
    """Most segments of a partition have the same devices, and so share one set."""
    return FrozenBitMap.deserialize(data)


def _row(partition: int, segment: Segment) -> dict[str, Any]:
    row = {field.name: getattr(segment, field.name) for field in fields(segment)}
    return row | {
        "partition": partition,
        "tier": int(segment.tier),
        "devices": segment.devices.serialize(),
        "metrics": segment.metrics.serialize(),
    }


def _segment(row: Any) -> Segment:
    values = {field.name: row._mapping[field.name] for field in fields(Segment)}
    values.update(tier=Tier(row.tier), devices=_bitmap(row.devices), metrics=_bitmap(row.metrics))
    return Segment(**values)


def _plain(shelf: Shelf) -> dict[str, Any]:
    return {
        "stale": shelf.stale.items,
        "thin": shelf.thin.items,
        "erasures": _plain_erasures(shelf.erasures),
        "horizon": shelf.horizon,
    }


def _shelf(plain: dict[str, Any]) -> Shelf:
    stale, thin = (
        Periods(tuple(Period(start, end, _bitmap(devices)) for start, end, devices in plain[name]))
        for name in ("stale", "thin")
    )
    return Shelf((), stale, thin, _erasures(plain["erasures"]), plain["horizon"])


def _plain_erasures(erasures: tuple[tuple[int, Erasure], ...]) -> list[Any]:
    return [(last, wanted.devices, wanted.metrics, start, end) for last, (wanted, start, end) in erasures]


def _erasures(plain: list[Any]) -> tuple[tuple[int, Erasure], ...]:
    return tuple(
        (last, Erasure(Wanted(_bitmap(devices), metrics and _bitmap(metrics)), start, end))
        for last, devices, metrics, start, end in plain
    )
