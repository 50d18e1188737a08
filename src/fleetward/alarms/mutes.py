"""Stores mutes, which hold notifications back for a period. Alarms are recorded all the same."""

from functools import partial

from sqlalchemy import bindparam, delete, select, update

from fleetward import times
from fleetward.alarms.routes import require_route
from fleetward.alarms.tables import mutes, outbox
from fleetward.alarms.values import Mute, MuteScope, NewMute
from fleetward.errors import NotFound
from fleetward.fleet import Fleet
from fleetward.storage import Prepared, Storage, Transaction

_STORED = Prepared(select(mutes.c.definition).order_by(mutes.c.id))
_DELETE = Prepared(delete(mutes).where(mutes.c.id == bindparam("mute")))


class Mutes:
    def __init__(self, storage: Storage, fleet: Fleet) -> None:
        self._storage = storage
        self._fleet = fleet

    def all(self) -> list[Mute]:
        """Those that still apply."""
        return [mute for mute in self._stored() if mute.until > self._storage.clock()]

    def create(self, tx: Transaction, new: NewMute, by: str) -> Mute:
        for route in new.routes:
            require_route(tx, route)
        mute = Mute(
            **{field: getattr(new, field) for field in MuteScope.model_fields},
            id=tx.next_id("mutes"),
            by=by,
            since=tx.now,
            until=tx.now + times.parse_duration(new.duration),
        )
        if mute.devices:
            self._fleet.selections.hold(tx, f"mute {mute.id}", mute.devices)
        tx.insert_rows(mutes, [(mute.id, mute.until, mute.model_dump_json())])
        return mute

    def end(self, tx: Transaction, mute_id: int) -> None:
        if not self._remove(tx, mute_id):
            raise NotFound(f"there is no mute {mute_id}; it may have ended")
        # What another mute still covers is held back again when its turn comes.
        tx.execute(update(outbox).where(outbox.c.muted, outbox.c.due > tx.now).values(due=tx.now))

    def sweep(self) -> None:
        """Lets go of the groups and lists that ended mutes named."""
        for mute in self._stored():
            if mute.until <= self._storage.clock():
                self._storage.state.run(partial(self._remove, mute_id=mute.id))

    def _stored(self) -> list[Mute]:
        with self._storage.state.read() as db:
            return [Mute.model_validate_json(definition) for (definition,) in db.execute(_STORED)]

    def _remove(self, tx: Transaction, mute_id: int) -> bool:
        self._fleet.selections.release(tx, f"mute {mute_id}")
        return bool(tx.execute(_DELETE, {"mute": mute_id}).rowcount)
