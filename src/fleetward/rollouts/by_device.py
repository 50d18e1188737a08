"""A statement in two forms: a prepared one for a device's own request, and one for a slice of devices."""

from collections.abc import Collection, Iterable
from typing import Any

from pyroaring import AbstractBitMap
from sqlalchemy import ColumnElement, Delete, Select, bindparam

from fleetward.storage import Prepared, Reader

Ids = Collection[int] | AbstractBitMap


class ByDevice:
    def __init__(self, statement: Select[Any] | Delete, device: ColumnElement[int]) -> None:
        self._one = Prepared(statement.where(device == bindparam("device")))
        self._many = statement.where(device.in_(bindparam("devices", expanding=True)))

    def __call__(self, db: Reader, devices: Ids, **parameters: Any) -> Iterable[Any]:
        if len(devices) == 1:
            rows: Iterable[Any] = db.execute(self._one, {"device": next(iter(devices)), **parameters})
            return rows
        return db.execute(self._many, {"devices": list(devices), **parameters}) if devices else ()
