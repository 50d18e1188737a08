"""Who uses which groups and lists, so that those cannot be deleted."""

from collections.abc import Iterable
from typing import Literal

from sqlalchemy import bindparam, delete, select

from fleetward.errors import Conflict
from fleetward.fleet.rows import Lookup
from fleetward.fleet.tables import holds
from fleetward.storage import Reader, Transaction

Kind = Literal["group", "list"]

_held = Lookup(select(holds), holds.c.owner)
_release = Lookup(delete(holds), holds.c.owner)
_owners = Lookup(select(holds.c.owner).where(holds.c.kind == bindparam("kind")), holds.c.name)


def replace(tx: Transaction, owner: str, groups: Iterable[str] = (), lists: Iterable[str] = ()) -> list[str]:
    """Returns the lists that the owner no longer holds."""
    before = set(_held.one(tx, owner))
    rows = {(owner, "group", name) for name in groups} | {(owner, "list", name) for name in lists}
    if rows != before:
        _release.run(tx, [owner])
        tx.insert_rows(holds, list(rows))
    return [name for _, kind, name in before - rows if kind == "list"]


def owners(db: Reader, kind: Kind, name: str) -> list[str]:
    return sorted(owner for (owner,) in _owners.one(db, name, kind=kind))


def refuse_if_used(kind: Kind, name: str, users: list[str]) -> None:
    if users:
        more = f" and {len(users) - 5} more" if len(users) > 5 else ""
        raise Conflict(
            f"the {kind} {name!r} is used by {', '.join(users[:5])}{more}; change or delete that first",
            used_by=users[:100],
        )
