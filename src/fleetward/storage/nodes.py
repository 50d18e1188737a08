"""The servers that use this state. Each start makes a new node, whose number is never used again."""

import os
import socket
from collections.abc import Callable
from typing import Any

from sqlalchemy import Row, select, text

from fleetward.errors import Conflict
from fleetward.storage import leases
from fleetward.storage.schema import beats, nodes
from fleetward.storage.schema import leases as lease_rows
from fleetward.storage.sql import Reader, Transaction
from fleetward.values import Instant, Value

_CONNECTED = text("""
SELECT id, host, layout FROM nodes
JOIN pg_stat_activity ON application_name = session AND datname = current_database()
""")


class Node(Value):
    id: int
    host: str
    started_at: Instant
    leases: list[str]


class Nodes:
    def __init__(self) -> None:
        self._callbacks: list[Callable[[Transaction, int], object]] = []

    def on_gone(self, callback: Callable[[Transaction, int], object]) -> None:
        """`callback(tx, node)` runs once, on another node, in the transaction that removes one."""
        self._callbacks.append(callback)

    def alive(self, db: Reader) -> set[int]:
        return set(db.execute(select(nodes.c.id)).scalars())

    def describe(self, db: Reader) -> list[Node]:
        held = leases.holders(db)
        return [
            Node(
                id=row.id,
                host=row.host,
                started_at=row.started_at,
                leases=[name for name in leases.NAMES if held.get(name) == row.id],
            )
            for row in db.execute(select(nodes).order_by(nodes.c.id))
        ]

    def connected(self, tx: Transaction) -> list[Row[*tuple[Any, ...]]]:
        """The id, host and layout of each node that is running."""
        return list(tx.execute(_CONNECTED)) if tx.dialect == "postgresql" else []

    def join(self, tx: Transaction, session: str, layout: str | None) -> int:
        """`session` names this node's connections. Nodes share a `layout`; a single server has none."""
        for other in self.connected(tx):
            if layout is None or other.layout is None:
                raise Conflict(
                    f"another server, {other.host}, is using this database; stop it, or give both "
                    "--bus and --objects to make a cluster"
                )
            if other.layout != layout:
                raise Conflict(
                    f"the node {other.host} has another FLEETWARD_SECRET_KEY or number of --log options; "
                    "all nodes need the same"
                )
        node, host = tx.next_id("nodes"), f"{socket.gethostname()} (process {os.getpid()})"
        tx.insert_rows(nodes, [(node, host, tx.now, session, layout, 0)])
        return node

    def remove(self, tx: Transaction, node: int) -> None:
        if tx.execute(nodes.delete().where(nodes.c.id == node)).rowcount:
            tx.execute(beats.delete().where(beats.c.node == node))
            tx.execute(lease_rows.update().where(lease_rows.c.holder == node).values(holder=None))
            for callback in self._callbacks:
                callback(tx, node)
