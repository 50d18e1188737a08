"""The right to do one piece of background work. A new holder's epoch fences off the old holder's commits."""

from dataclasses import dataclass
from typing import Protocol

from sqlalchemy import bindparam, select

from fleetward.errors import Unavailable
from fleetward.storage.schema import leases
from fleetward.storage.sql import Prepared, Transaction
from fleetward.storage.state import State

_EPOCH = Prepared(select(leases.c.epoch).where(leases.c.name == bindparam("name")))


@dataclass(frozen=True)
class Lease:
    name: str
    epoch: int

    def check(self, tx: Transaction) -> None:
        if tx.execute(_EPOCH, {"name": self.name}).fetchall() != [(self.epoch,)]:
            raise Unavailable(f"another server has taken over the work {self.name!r}")


class Leases(Protocol):
    def acquire(self, name: str) -> Lease: ...


class SoleLeases:
    """For a single server, which takes each lease at once from whoever had it."""

    def __init__(self, state: State) -> None:
        self._state = state

    def acquire(self, name: str) -> Lease:
        def take(tx: Transaction) -> Lease:
            lease = Lease(name, tx.next_id("lease_epochs"))
            tx.upsert(leases, {"name": name, "epoch": lease.epoch})
            return lease

        return self._state.run(take)
