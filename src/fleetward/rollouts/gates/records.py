"""What is kept of each gated rollout."""

from dataclasses import dataclass

import msgspec
from sqlalchemy import delete, insert, select, update

from fleetward.errors import VersionConflict
from fleetward.rollouts.gates.ledger import Ledger
from fleetward.rollouts.gates.tables import records
from fleetward.rollouts.gates.verdicts import GateReport
from fleetward.storage import Reader, Transaction


@dataclass
class Record:
    rollout_id: int
    ledger: Ledger
    report: GateReport | None = None
    announced_wave: int = -1
    version: int = 0


def load(db: Reader, rollout_id: int) -> Record:
    row = db.execute(select(records).where(records.c.rollout_id == rollout_id)).first()
    if row is None:
        return Record(rollout_id, Ledger())
    ledger = msgspec.msgpack.decode(row.ledger, type=Ledger)
    return Record(
        rollout_id, ledger, GateReport.model_validate_json(row.report), row.announced_wave, row.version
    )


def save(tx: Transaction, record: Record, report: GateReport) -> None:
    """Refuses if the record has changed since it was loaded, so that no look counts twice."""
    ours = records.c.rollout_id == record.rollout_id
    if (tx.execute(select(records.c.version).where(ours)).scalar() or 0) != record.version:
        raise VersionConflict("the gates have just looked again; read their verdict, then try again")
    row = {
        "version": record.version + 1,
        "report": report.model_dump_json(),
        "ledger": msgspec.msgpack.encode(record.ledger),
        "announced_wave": record.announced_wave,
    }
    statement = update(records).where(ours) if record.version else insert(records)
    tx.execute(statement.values(rollout_id=record.rollout_id, **row))


def forget(tx: Transaction, rollout_id: int) -> None:
    tx.execute(delete(records).where(records.c.rollout_id == rollout_id))
