"""Manifests in the state database. A segment counts once it is listed here, together with its log offset."""

from dataclasses import fields
from functools import lru_cache
from typing import Any

import msgspec
from pyroaring import FrozenBitMap
from sqlalchemy import delete, func, insert, select

from fleetward.errors import Unavailable
from fleetward.storage import Lease, Storage, Transaction
from fleetward.telemetry.manifest import Manifest, Segment, Shelf
from fleetward.telemetry.periods import Period, Periods
from fleetward.telemetry.sources import Erasure, Wanted
from fleetward.telemetry.sweeper import Sweeper
from fleetward.telemetry.tables import manifests, segments
from fleetward.telemetry.tiers import BEGINNING, END, HISTORY, Tier

_CONSUMER = "telemetry"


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
            manifest = Manifest(tuple(map(_shelf, msgspec.msgpack.decode(stored.shelves))), stored.serial)
        for tier in (*HISTORY, Tier.LATEST):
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
        shelves = msgspec.msgpack.encode(
            [_plain(shelf) for shelf in new.shelves], enc_hook=FrozenBitMap.serialize
        )
        values = {"version": version + 1, "serial": new.serial, "shelves": shelves}

        def save(tx: Transaction) -> None:
            lease.check(tx)
            stored = tx.execute(select(manifests.c.version).where(manifests.c.partition == partition))
            if (stored.scalar() or 0) != version:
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

    def totals(self, tier: Tier, before: int = END) -> tuple[int, int, int]:
        """The rows, bytes and number of a tier's segments that begin before an instant."""
        sums = select(func.sum(segments.c.rows), func.sum(segments.c.size), func.count())
        with self._state.read() as db:
            rows, size, count = db.execute(
                sums.where(segments.c.tier == int(tier), segments.c.start < before)
            ).one()
        return int(rows or 0), int(size or 0), count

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
    erasures = [
        (serial, wanted.devices, wanted.metrics, start, end)
        for serial, (wanted, start, end) in shelf.erasures
    ]
    return {
        "stale": shelf.stale.items,
        "thin": shelf.thin.items,
        "erasures": erasures,
        "horizon": shelf.horizon,
    }


def _shelf(plain: dict[str, Any]) -> Shelf:
    stale, thin = (
        Periods(tuple(Period(start, end, _bitmap(devices)) for start, end, devices in plain[name]))
        for name in ("stale", "thin")
    )
    erasures = tuple(
        (serial, Erasure(Wanted(_bitmap(devices), metrics and _bitmap(metrics)), start, end))
        for serial, devices, metrics, start, end in plain["erasures"]
    )
    return Shelf((), stale, thin, erasures, plain["horizon"])
