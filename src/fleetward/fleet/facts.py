"""What higher packages know of a device, such as its alarms, made searchable."""

from collections.abc import Mapping
from typing import Any

from pyroaring import BitMap
from sqlalchemy import delete

from fleetward.fleet.changes import FactsChanged
from fleetward.fleet.devices import DEVICES_IN_A_COMMIT
from fleetward.fleet.journal import Journal
from fleetward.fleet.names import pairs_by_id
from fleetward.fleet.rows import among, dump
from fleetward.fleet.sets import slices
from fleetward.fleet.tables import facts
from fleetward.storage import Transaction


class Facts:
    def __init__(self, journal: Journal, fields: dict[str, str]) -> None:
        self._journal = journal
        self._fields = fields

    def declare(self, root: str, description: str) -> None:
        """Lets queries name the fields below `root`."""
        self._fields[f"{root}."] = description

    def set(self, tx: Transaction, field: str, values: Mapping[int, Any]) -> None:
        """A value is a scalar or a list of them, and None removes the fact. Deleted devices are skipped."""
        known = BitMap(device for device, _ in pairs_by_id(tx, BitMap(values)))
        for part in slices(known, DEVICES_IN_A_COMMIT):
            tx.execute(delete(facts).where(facts.c.field == field, among(tx, facts.c.device, part)))
        tx.insert_rows(
            facts, [(device, field, dump(values[device])) for device in known if values[device] is not None]
        )
        if known:
            self._journal.record(tx, FactsChanged(known, field))
