"""Which nodes of a cluster hold a connection of each device name, registered or not."""

from collections.abc import Mapping, Sequence

from sqlalchemy import ColumnElement, Exists, bindparam, delete, exists, select

from fleetward.fleet.rows import Lookup
from fleetward.fleet.tables import holders
from fleetward.storage import Reader, Transaction

_by_name = Lookup(select(holders.c.name, holders.c.since), holders.c.name)
_release = Lookup(delete(holders).where(holders.c.node == bindparam("of")), holders.c.name)


def is_held(name: ColumnElement[str]) -> Exists:
    return exists().where(holders.c.name == name)


def held(db: Reader, names: Sequence[str]) -> dict[str, int]:
    """Since when each of these has been connected, for those that are."""
    return dict(_by_name(db, names))


def replace(tx: Transaction, node: int, since: Mapping[str, int | None]) -> None:
    """None is for a name that the node no longer holds."""
    _release.run(tx, since, of=node)
    tx.insert_rows(holders, [(name, node, at) for name, at in since.items() if at is not None])


def forget_all_but(tx: Transaction, nodes: set[int]) -> None:
    tx.execute(delete(holders).where(holders.c.node.not_in(nodes)))
