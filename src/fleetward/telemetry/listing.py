"""Manifests in the state database. A segment counts once it is listed here, together with its log offset."""

from dataclasses import fields
from functools import lru_cache
from typing import Any

import msgspec
from pyroaring import AbstractBitMap, FrozenBitMap
from sqlalchemy import delete, insert, select, update

from fleetward.errors import Conflict
from fleetward.storage import Storage, Transaction
from fleetward.telemetry.manifest import Manifest, Segment, Shelf
from fleetward.telemetry.periods import NOBODY, Period, Periods
from fleetward.telemetry.sources import Erasure, Wanted
from fleetward.telemetry.sweeper import Sweeper
from fleetward.telemetry.tables import departed, manifests, segments
from fleetward.telemetry.tiers import HISTORY, Tier

_CONSUMER = "telemetry"


class Listing:
    def __init__(self, storage: Storage) -> None:
        self._state = storage.state
        self._consumer = storage.feed.consumer(_CONSUMER)
        self.sweeper = Sweeper(storage)
        self._versions: dict[int, int] = {}

    def load(self, partition: int) -> tuple[Manifest, int]:
        """The manifest, and the offset up to which it holds the log."""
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

    def save(self, partition: int, old: Manifest, new: Manifest, offset: int | None) -> set[str]:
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
            same = (manifests.c.partition == partition) & (manifests.c.version == version)
            if not version:
                tx.execute(insert(manifests).values(partition=partition, **values))
            elif not tx.execute(update(manifests).where(same).values(values)).rowcount:
                raise Conflict(f"another process has changed the history of partition {partition}")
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

    def note_departed(self, tx: Transaction, devices: AbstractBitMap, names: list[str]) -> None:
        tx.execute(
            insert(departed).values(
                id=tx.next_id("departed_devices", 1), at=tx.now, devices=devices.serialize()
            )
        )

    def departed(self, before: int) -> tuple[list[int], FrozenBitMap]:
        with self._state.read() as db:
            rows = db.execute(select(departed).where(departed.c.at <= before).limit(10_000)).all()
        return [row.id for row in rows], NOBODY.union(
            NOBODY, *(FrozenBitMap.deserialize(row.devices) for row in rows)
        )

    def forget_departed(self, notes: list[int]) -> None:
        self._state.run(lambda tx: tx.execute(delete(departed).where(departed.c.id.in_(notes))))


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
