"""Erases the readings of deleted devices."""

from pyroaring import AbstractBitMap, FrozenBitMap
from sqlalchemy import delete, insert, select

from fleetward import times
from fleetward.fleet import Fleet
from fleetward.storage import Prepared, Storage, Transaction
from fleetward.telemetry.history import History
from fleetward.telemetry.periods import NOBODY
from fleetward.telemetry.sources import Erasure, Wanted
from fleetward.telemetry.tables import departed
from fleetward.telemetry.tiers import BEGINNING, END

_LAST_READINGS_ARRIVE_WITHIN = 10 * times.SECOND
_NOTES_AT_ONCE = 10_000
_NOTE = Prepared(insert(departed))


class Departures:
    def __init__(self, storage: Storage, fleet: Fleet, history: History) -> None:
        self._storage, self._history = storage, history
        fleet.on_delete(_note)

    def erase(self) -> bool:
        """Returns whether there were any."""
        due = departed.c.at <= self._storage.clock() - _LAST_READINGS_ARRIVE_WITHIN
        with self._storage.state.read() as db:
            notes = db.execute(select(departed).where(due).limit(_NOTES_AT_ONCE)).all()
        # Their ids are never used again, so no query sees their rows meanwhile. Waiting for the rewrites
        # under way lets one more rewrite serve many deletions.
        if not notes or self._history.is_erasing():
            return False
        devices = NOBODY.union(NOBODY, *(FrozenBitMap.deserialize(note.devices) for note in notes))
        self._history.erase(Erasure(Wanted(devices), BEGINNING, END))
        done = delete(departed).where(departed.c.id.in_([note.id for note in notes]))
        self._storage.state.run(lambda tx: tx.execute(done))
        return True


def _note(tx: Transaction, devices: AbstractBitMap, names: list[str]) -> None:
    id = tx.next_id("departed_devices")
    tx.execute(_NOTE, {"id": id, "at": tx.now, "devices": devices.serialize()})
