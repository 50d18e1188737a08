"""Keeps the newest edition of each source."""

import logging
import math
import threading
from pathlib import Path

from pyroaring import BitMap

from fleetward.fleet.index.cache import Cache
from fleetward.fleet.index.edition import Edition, merge, merge_start
from fleetward.fleet.journal import mark_of
from fleetward.fleet.sources import ALL, Source
from fleetward.storage import Reader, State

log = logging.getLogger(__name__)


class Index:
    def __init__(self, folder: Path) -> None:
        self._cache = Cache(folder)
        self._editions = {source: Edition(source, -1) for source in ALL}
        self._locks = {source: threading.Lock() for source in ALL}

    def load(self, db: Reader) -> None:
        for source in ALL:
            self._editions[source] = self._cache.load(source, db) or Edition(source, -1)

    def save(self, source: Source, state: State) -> None:
        edition = self._editions[source]
        with state.read() as db:
            mark = mark_of(db, edition.revision)
        try:
            self._cache.save(edition, mark)
        except OSError as error:
            log.warning("cannot save the fleet index, so the next start will be slower: %s", error)

    def editions(self) -> dict[Source, Edition]:
        """None of these is ahead of a snapshot or a transaction that is opened afterwards."""
        return dict(self._editions)

    def catch_up(self, earlier: Edition, db: Reader, revision: int, last_id: int) -> Edition:
        """The edition for a snapshot. `earlier` serves as the start if a newer snapshot got here first."""
        if earlier.revision == revision:
            return earlier
        with self._locks[earlier.source]:
            newest = self._editions[earlier.source]
            if newest.revision <= revision:
                newest = self._editions[earlier.source] = newest.advanced(db, revision, last_id)
                return newest
        if earlier.revision < 0:
            raise Overtaken
        return earlier.advanced(db, revision, last_id)

    def compact(self, source: Source) -> None:
        layers = self._editions[source].layers
        old = layers[merge_start([len(live) for _, live in layers], math.inf) :]
        if len(old) > 1:
            merged = merge(old, [], BitMap())
            with self._locks[source]:
                self._editions[source] = self._editions[source].replacing(old, merged)


class Overtaken(Exception):
    """The first edition was built for a newer snapshot. Opening one of those beats building another."""
