"""Who uses which groups and lists, so that those cannot be deleted."""

from collections.abc import Iterable
from typing import Literal

from sqlalchemy import delete, select

from fleetward.errors import Conflict
from fleetward.fleet.tables import holds
from fleetward.storage import Reader, Transaction

Kind = Literal["group", "list"]


def replace(tx: Transaction, owner: str, groups: Iterable[str] = (), lists: Iterable[str] = ()) -> None:
    tx.execute(delete(holds).where(holds.c.owner == owner))
    rows = {(owner, "group", name) for name in groups} | {(owner, "list", name) for name in lists}
    tx.insert_rows(holds, list(rows))


def owners(db: Reader, kind: Kind, name: str) -> list[str]:
    return sorted(owner for (owner,) in db.execute(select(holds.c.owner).filter_by(kind=kind, name=name)))


def refuse_if_used(kind: Kind, name: str, users: list[str]) -> None:
    if users:
        more = f" and {len(users) - 5} more" if len(users) > 5 else ""
        raise Conflict(
            f"the {kind} {name!r} is used by {', '.join(users[:5])}{more}; change or delete that first",
            used_by=users[:100],
        )
