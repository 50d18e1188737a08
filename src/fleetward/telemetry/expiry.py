"""The retention that is set, and the time by which it counts.

What has expired is gone for good, so that time never jumps with the clock. It follows at no more than twice
the speed at which time really passes, across restarts too. Setting the retention vouches for the clock.
"""

import logging
import time

from sqlalchemy import delete, select

from fleetward import times
from fleetward.errors import Conflict
from fleetward.storage import Reader, Storage, Transaction
from fleetward.telemetry import tables
from fleetward.telemetry.manifest import Manifest
from fleetward.telemetry.retention import Retention
from fleetward.telemetry.tiers import HISTORY, Tier

_log = logging.getLogger(__name__)

SECONDS_BETWEEN_LOOKS = 60
_CATCHING_UP = 2


class Expiry:
    def __init__(self, storage: Storage) -> None:
        self._state, self._clock = storage.state, storage.clock
        self._looked_at, self._warned = time.monotonic(), False
        self._changed = storage.channel("retention", self._adopt)
        with self._state.read() as db:
            self.retention, self._believed = _stored(db, self._clock())

    def cutoff(self, tier: Tier) -> int:
        return self.retention.cutoff(tier, min(self._clock(), self._believed))

    def horizons(self, manifest: Manifest) -> list[int]:
        return [max(manifest[tier].horizon, Tier.DAY.floor(self.cutoff(tier))) for tier in HISTORY]

    def set(self, retention: Retention, was: Retention | None) -> None:
        rows = [(tier, round(kept * times.SECOND)) for tier, kept in retention if kept]

        def save(tx: Transaction) -> None:
            if was is not None and was != _stored(tx, tx.now)[0]:
                raise Conflict("someone else has changed the retention since you read it; look at it again")
            tx.execute(delete(tables.retention))
            tx.insert_rows(tables.retention, rows)
            self._believe(tx, retention, tx.now)

        self._state.run(save)

    def follow_clock(self) -> None:
        looked_at, self._looked_at = self._looked_at, time.monotonic()
        # After a longer wait, another node has been counting meanwhile.
        passed = round(min(self._looked_at - looked_at, 2 * SECONDS_BETWEEN_LOOKS) * times.SECOND)

        def advance(tx: Transaction) -> int:
            retention, believed = _stored(tx, self._believed)
            believed = max(believed, min(tx.now, believed + _CATCHING_UP * passed))
            self._believe(tx, retention, believed)
            return tx.now - believed

        is_behind = self.retention.raw is not None and self._state.run(advance) > times.DAY
        if is_behind and not self._warned:
            _log.warning(
                "the clock has jumped ahead of %s, or the server was down since. History expires by that "
                "time until it has caught up; if the clock is right, set the retention again",
                times.format_instant(self._believed),
            )
        self._warned = is_behind

    def _believe(self, tx: Transaction, retention: Retention, instant: int) -> None:
        tx.upsert(tables.expiry_clock, {"id": 1, "believed": instant})
        self._changed.announce(tx, (retention, instant))

    def _adopt(self, message: tuple[Retention, int]) -> None:
        self.retention, self._believed = message


def _stored(db: Reader, otherwise: int) -> tuple[Retention, int]:
    kept = {row.tier: row.microseconds / times.SECOND for row in db.execute(select(tables.retention))}
    return Retention(**kept), db.execute(select(tables.expiry_clock.c.believed)).scalar() or otherwise
