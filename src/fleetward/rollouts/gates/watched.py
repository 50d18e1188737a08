"""The metrics that are remembered for each device type, so that the next rollout watches them unasked."""

from collections.abc import Iterable
from itertools import groupby
from typing import Annotated

from pydantic import Field
from sqlalchemy import bindparam, delete, insert, select

from fleetward.errors import Conflict
from fleetward.rollouts.artifacts.values import Label
from fleetward.rollouts.gate_settings import Watch
from fleetward.rollouts.gates.tables import watched
from fleetward.storage import Prepared, Reader, Transaction
from fleetward.values import Value

_READ = Prepared(select(*watched.c["device_type", "metric", "worse"]).order_by(*watched.primary_key))
_CLEARING = delete(watched).where(watched.c.device_type == bindparam("device_type"))
_CLEAR, _REMOVE = Prepared(_CLEARING), Prepared(_CLEARING.where(watched.c.metric == bindparam("metric")))
_ADD = Prepared(insert(watched))


class Watched(Value):
    device_type: Label | None = Field(description="Null for devices that have no type.")
    watch: Annotated[tuple[Watch, ...], Field(max_length=100)]


class WatchedEdit(Watched):
    was: tuple[Watch, ...] | None = Field(
        None, description="Refuse unless these are the metrics watched now."
    )


def read(db: Reader) -> list[Watched]:
    return [
        Watched(device_type=kind or None, watch=tuple(Watch(metric=row[1], worse=row[2]) for row in same))
        for kind, same in groupby(db.execute(_READ), lambda row: row[0])
    ]


def add(tx: Transaction, device_type: str | None, watches: Iterable[Watch]) -> None:
    for watch in watches:
        key = {"device_type": device_type or "", "metric": watch.metric}
        tx.execute(_REMOVE, key)
        tx.execute(_ADD, key | {"worse": watch.worse})


def replace(tx: Transaction, entry: WatchedEdit) -> None:
    stored = {watch for known in read(tx) if known.device_type == entry.device_type for watch in known.watch}
    if entry.was is not None and set(entry.was) != stored:
        raise Conflict("someone else has changed these metrics since you read them; open them again")
    tx.execute(_CLEAR, {"device_type": entry.device_type or ""})
    add(tx, entry.device_type, entry.watch)
