"""Segments in the object store: writing them, and reading their blocks through caches."""

import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, BinaryIO

import pyarrow as pa

from fleetward.errors import NotFound, Unavailable
from fleetward.storage import ObjectStore, Storage, open_objects
from fleetward.telemetry import segment_file
from fleetward.telemetry.cache import Cache
from fleetward.telemetry.manifest import Segment
from fleetward.telemetry.runs import Columns, Run, bitmap, devices_of, metrics_of
from fleetward.telemetry.sources import Erasure, Pieces
from fleetward.telemetry.tiers import Tier

FOLDER = "segments"

#: A block is the least that is read and cached.
READINGS_IN_A_BLOCK = 1 << 16
ROLL_UPS_IN_A_BLOCK = 1 << 14

_QUERY_BYTES = 384 << 20
_UPKEEP_BYTES = 48 << 20
#: Charts of the last hour would otherwise fill the cache with the hours before.
SECONDS_UNUSED = 300


def new_key(partition: int, tier: Tier, serial: int) -> str:
    return f"{FOLDER}/{tier.name.lower()}/{partition}-{serial}-{uuid.uuid4().hex[:8]}.parquet"


class SegmentStore:
    """Queries and upkeep decode into caches of their own, so a server that nobody asks stays small."""

    def __init__(self, storage: Storage) -> None:
        self._objects, url = storage.objects, storage.objects_url
        self.for_queries = SegmentReader(self._objects, url, Cache(_QUERY_BYTES))
        self.for_upkeep = SegmentReader(self._objects, url, Cache(_UPKEEP_BYTES))

    def write(self, key: str, tier: Tier, run: Run, serial: int, rank: int | None = None) -> Segment:
        """The file is durable on return, but counts only once it is listed."""
        data = segment_file.encode(run, READINGS_IN_A_BLOCK if tier <= Tier.RAW else ROLL_UPS_IN_A_BLOCK)
        self._objects.put(key, [memoryview(data)])
        time = run.columns["time"]
        start, end = int(time[run.begin].min()), int(time[run.end - 1].max()) + tier.step
        devices, metrics = bitmap(devices_of(run.keys)), bitmap(metrics_of(run.keys))
        return Segment(
            key, tier, serial, rank or serial, start, end, len(run), run.weight, data.size, devices, metrics
        )

    def release(self, keys: Collection[str], replaced: bool) -> None:
        """Frees the memory of segments that upkeep is done with, or that nothing will read again."""
        if keys:
            self.for_upkeep.decoded.drop(keys)
            if replaced:
                self.for_queries.decoded.drop(keys)

    def release_unused(self) -> None:
        for reader in self.for_queries, self.for_upkeep:
            reader.decoded.drop_unused(SECONDS_UNUSED)


class SegmentReader:
    def __init__(self, objects: ObjectStore, url: str, decoded: Cache) -> None:
        self._objects, self._url, self.decoded = objects, url, decoded

    def __reduce__(self) -> tuple[Any, ...]:
        return _reader_in_a_worker, (self._url,)

    def index(self, segment: Segment) -> segment_file.Index:
        index: segment_file.Index | None = self.decoded.get((segment.key,))
        if index is None:
            with self._open(segment) as file:
                index = segment_file.read_index(file)
            self.decoded.put((segment.key,), index, index.nbytes)
        return index

    def block(self, segment: Segment, block: int, names: Sequence[str]) -> Columns:
        index = self.index(segment)
        names = [name for name in names if name in index.positions]
        columns = {name: self.decoded.get((segment.key, block, name)) for name in names}
        if missing := [name for name in names if columns[name] is None]:
            with self._open(segment) as file:
                columns |= segment_file.read_block(file, index, block, missing)
            for name in missing:
                self.decoded.put((segment.key, block, name), columns[name], columns[name].nbytes)
        return columns

    @contextmanager
    def _open(self, segment: Segment) -> Iterator[BinaryIO]:
        try:
            with pa.OSFile(str(self._objects.local(segment.key))) as file:
                yield file
        except (NotFound, *segment_file.DAMAGE) as error:
            raise Unavailable(f"cannot read {segment.key} ({error}); restore it from a backup") from error


@lru_cache(4)
def _reader_in_a_worker(url: str) -> SegmentReader:
    return SegmentReader(open_objects(url), url, Cache(_QUERY_BYTES))


class SegmentSource:
    def __init__(self, reader: SegmentReader, segment: Segment, erasures: Sequence[Erasure]) -> None:
        self._reader, self._segment = reader, segment
        self.start, self.end, self.erasures = segment.start, segment.end, erasures

    def pieces(self) -> Pieces:
        return self._reader.index(self._segment).pieces

    def block(self, block: int, names: Sequence[str]) -> Columns:
        return self._reader.block(self._segment, block, names)
