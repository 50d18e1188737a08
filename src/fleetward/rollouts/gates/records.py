"""What is kept of each gated rollout."""

from dataclasses import dataclass

import msgspec
from sqlalchemy import bindparam, delete, insert, select

from fleetward.errors import VersionConflict
from fleetward.rollouts.gates.ledger import Ledger
from fleetward.rollouts.gates.tables import records
from fleetward.rollouts.gates.verdicts import GateReport
from fleetward.storage import Prepared, Reader, Transaction

_OWN = records.c.rollout_id == bindparam("rollout_id")
_LOAD = Prepared(select(*records.c["ledger", "report", "announced_wave", "version"]).where(_OWN))
_ADD, _FORGET = Prepared(insert(records)), Prepared(delete(records).where(_OWN).returning(records.c.version))


@dataclass
class Record:
    rollout_id: int
    ledger: Ledger
    report: GateReport | None = None
    announced_wave: int = -1
    version: int = 0


def load(db: Reader, rollout_id: int) -> Record:
    for packed, report, announced_wave, version in db.execute(_LOAD, {"rollout_id": rollout_id}).fetchall():
        ledger = msgspec.msgpack.decode(packed, type=Ledger)
        return Record(rollout_id, ledger, GateReport.model_validate_json(report), announced_wave, version)
    return Record(rollout_id, Ledger())


def save(tx: Transaction, record: Record, report: GateReport) -> None:
    """Refuses if the record has changed since it was loaded, so that no look counts twice."""
    if forget(tx, record.rollout_id) != record.version:
        raise VersionConflict("the gates have just looked again; read their verdict, then try again")
    row = {
        "rollout_id": record.rollout_id,
        "version": record.version + 1,
        "report": report.model_dump_json(),
        "ledger": msgspec.msgpack.encode(record.ledger),
        "announced_wave": record.announced_wave,
    }
    tx.execute(_ADD, row)


def forget(tx: Transaction, rollout_id: int) -> int:
    """Returns the version that it had."""
    return sum(version for (version,) in tx.execute(_FORGET, {"rollout_id": rollout_id}))
