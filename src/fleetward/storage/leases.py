"""The right to do one share of the background work. A new holder's epoch fences off the old one's commits."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import bindparam, select

from fleetward.errors import Unavailable
from fleetward.storage.log import PARTITIONS
from fleetward.storage.schema import leases
from fleetward.storage.sql import Prepared, Reader, Transaction

_EPOCH = Prepared(
    select(leases.c.epoch).where(leases.c.name == bindparam("name"), leases.c.holder.is_not(None))
)


def lease_name(partition: int | None) -> str:
    """The coordinator, which has no partition, does the work that concerns the whole fleet."""
    return "coordinator" if partition is None else f"partition-{partition}"


NAMES = tuple(map(lease_name, (None, *range(PARTITIONS))))


@dataclass(frozen=True)
class Lease:
    name: str
    epoch: int

    def check(self, tx: Transaction) -> None:
        if tx.execute(_EPOCH, {"name": self.name}).fetchall() != [(self.epoch,)]:
            raise Unavailable(f"another server has taken over the work of {self.name}")

    def release(self, tx: Transaction) -> None:
        mine = (leases.c.name == self.name) & (leases.c.epoch == self.epoch)
        tx.execute(leases.update().where(mine).values(holder=None))


def holders(db: Reader) -> dict[str, int]:
    """The node that holds each lease, but for those that are free."""
    held = select(leases.c.name, leases.c.holder).where(leases.c.holder.is_not(None))
    return {row.name: row.holder for row in db.execute(held)}


def take(tx: Transaction, node: int, names: Iterable[str]) -> list[Lease]:
    """Takes them from whoever has them."""
    epoch = tx.next_id("lease_epochs")
    taken = [Lease(name, epoch) for name in names]
    tx.upsert(leases, [{"name": lease.name, "epoch": epoch, "holder": node} for lease in taken])
    return taken
