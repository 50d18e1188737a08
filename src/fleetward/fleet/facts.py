"""What higher packages know of a device, such as its alarms, made searchable."""

from typing import Any

from pyroaring import BitMap
from sqlalchemy import bindparam, delete, update

from fleetward.fleet.changes import FactsChanged
from fleetward.fleet.journal import Journal
from fleetward.fleet.rows import Lookup, dump
from fleetward.fleet.tables import facts
from fleetward.storage import Transaction

_OF_FIELD = facts.c.field == bindparam("of")
_change = Lookup(update(facts).where(_OF_FIELD).values(value=bindparam("text")), facts.c.device)
_remove = Lookup(delete(facts).where(_OF_FIELD), facts.c.device)


class Facts:
    def __init__(self, journal: Journal, fields: dict[str, str]) -> None:
        self._journal = journal
        self._fields = fields

    def declare(self, root: str, description: str) -> None:
        """Lets queries name the fields below `root`."""
        self._fields[f"{root}."] = description

    def set(self, tx: Transaction, field: str, devices: BitMap, value: Any) -> None:
        """The devices must exist. The value is a scalar or a list of them, and None removes the fact."""
        if value is None:
            _remove.run(tx, devices, of=field)
        elif _change.run(tx, devices, of=field, text=(text := dump(value))) < len(devices):
            _remove.run(tx, devices, of=field)
            tx.insert_rows(facts, [(device, field, text) for device in devices])
        self._journal.record(tx, FactsChanged(devices, field))
