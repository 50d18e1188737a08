"""The record of who changed what."""

import json
from typing import Any

from sqlalchemy import insert, or_, select

from fleetward.access.principal import Principal
from fleetward.access.tables import audit
from fleetward.storage import Prepared, Reader, Transaction
from fleetward.values import Instant, Value


class AuditEntry(Value):
    id: int
    time: Instant
    actor: str
    credential: str
    address: str
    action: str
    details: dict[str, Any]


_INSERT = Prepared(insert(audit))


def record(tx: Transaction, principal: Principal, address: str, action: str, details: dict[str, Any]) -> int:
    """Returns the entry's id."""
    who = {"actor": principal.name, "credential": principal.credential, "address": address}
    what = {"action": action, "details": json.dumps(details, ensure_ascii=False)}
    tx.execute(_INSERT, {"id": (entry := tx.next_id("audit")), "time": tx.now, **who, **what})
    return entry


def amend(tx: Transaction, entry: int, details: dict[str, Any]) -> None:
    tx.execute(
        audit.update().where(audit.c.id == entry), {"details": json.dumps(details, ensure_ascii=False)}
    )


def find(db: Reader, search: str = "", before: int | None = None, limit: int = 100) -> list[AuditEntry]:
    """The newest first. `search` is looked for in the actor, the action and the details."""
    query = select(audit).order_by(audit.c.id.desc()).limit(limit)
    if search:
        columns = (audit.c.actor, audit.c.action, audit.c.details)
        query = query.where(or_(*(column.icontains(search, autoescape=True) for column in columns)))
    rows = db.execute(query if before is None else query.where(audit.c.id < before)).mappings()
    return [AuditEntry.model_validate({**row, "details": json.loads(row["details"])}) for row in rows]
