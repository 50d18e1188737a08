"""The catalog that gives each metric and each type of event its id."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

from pydantic import Field
from sqlalchemy import bindparam, select

from fleetward.errors import Invalid, NotFound, VersionConflict
from fleetward.limits import Limit
from fleetward.storage import Prepared, Storage, Transaction
from fleetward.telemetry import tables
from fleetward.values import Value

METRICS = Limit("metrics", 100_000, "metrics and types of event; is an id or a time part of their names?")
NAME_LENGTH = Limit("metric_name", 512, "characters in the name of a metric")

_BY_ID = Prepared(select(tables.metrics).where(tables.metrics.c.id == bindparam("id")))
_UNWRITABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class MetricKey(NamedTuple):
    """Tags are part of the name, as in `cpu.usage{core=0}`."""

    name: str
    is_event: bool = False


class Caption(Value):
    unit: str | None = Field(None, max_length=32, pattern=r"^[^\x00-\x1f]*$")
    label: str | None = Field(None, max_length=200, pattern=r"^[^\x00-\x1f]*$")


class MetricEdit(Caption):
    """Fields that are left out stay as they are."""

    was: Caption | None = Field(
        None, description="Nothing changes unless the metric still has this unit and label."
    )


@dataclass(frozen=True, slots=True)
class Metric:
    id: int
    name: str
    is_event: bool
    unit: str | None
    label: str | None


def check_metric_name(name: str) -> None:
    NAME_LENGTH.check(len(name))
    if not name.strip() or _UNWRITABLE.search(name):
        raise Invalid(f"{name!r} cannot name a metric: it must not be blank or hold control characters")


def _metric(row: Any) -> Metric:
    id, name, is_event, unit, label = row
    return Metric(id, name, bool(is_event), unit, label)


def _without_tags(name: str) -> str:
    return name.partition("{")[0] if name.endswith("}") else name


class Metrics:
    """Lookups are from memory, and safe on any thread."""

    def __init__(self, storage: Storage) -> None:
        self._storage, self._state = storage, storage.state
        self.ids: dict[str, int] = {}
        self.event_ids: dict[str, int] = {}
        self._by_id: dict[int, Metric] = {}
        self._tagged: dict[str, list[int]] = {}
        self._uncommitted: dict[MetricKey, int] = {}
        self._changed = storage.channel("metrics", self._remember)
        with self._state.read() as db:
            rows = db.execute(select(tables.metrics).order_by(tables.metrics.c.id))
            self._remember([_metric(row) for row in rows])

    def id_of(self, name: str, is_event: bool = False) -> int | None:
        return (self.event_ids if is_event else self.ids).get(name)

    def get(self, id: int) -> Metric:
        if id not in self._by_id:
            # Another node's readings can be seen before its new metric has been heard of.
            self._storage.catch_up()
        return self._by_id[id]

    def all(self) -> list[Metric]:
        return list(self._by_id.values())

    def matching(self, name: str) -> list[int]:
        """The metric of that name, and those that add tags to it."""
        return [*filter(None, [self.ids.get(name)]), *self._tagged.get(name, ())]

    def named(self, names: Sequence[str]) -> list[int]:
        """The metrics that match any of the names, or all metrics if there are no names."""
        return [id for name in names for id in self.matching(name)] if names else list(self.ids.values())

    def untagged(self) -> list[str]:
        """Names that together match each metric once."""
        return list(dict.fromkeys(map(_without_tags, list(self.ids))))

    def register(self, keys: Iterable[MetricKey | str]) -> list[int]:
        keys = [MetricKey(key) if isinstance(key, str) else key for key in keys]
        known = [id for key in keys if (id := self.id_of(*key))]
        return known if len(known) == len(keys) else self._state.run(lambda tx: self.ensure(tx, keys))

    def ensure(self, tx: Transaction, keys: Iterable[MetricKey | str]) -> list[int]:
        wanted = [MetricKey(key) if isinstance(key, str) else key for key in keys]
        ids = {key: self.id_of(*key) or self._uncommitted.get(key, 0) for key in wanted}
        if new := [key for key, id in ids.items() if not id]:
            for key in new:
                check_metric_name(key.name)
            METRICS.check(len(self._by_id) + len(self._uncommitted) + len(new))
            added = {key: id for id, key in enumerate(new, tx.next_id("metrics", len(new)))}
            tx.insert_rows(
                tables.metrics, [(id, *key) for key, id in added.items()], ["id", *MetricKey._fields]
            )
            ids |= added
            self._uncommitted |= added
            tx.on_rollback(lambda: self._release(new))
            self._changed.announce(tx, [Metric(id, *key, None, None) for key, id in added.items()])
        return [ids[key] for key in wanted]

    def edit(self, tx: Transaction, name: str, edit: MetricEdit) -> Metric:
        """Applies to the tagged variants too."""
        if not (ids := self.matching(name)):
            raise NotFound(f"there is no metric {name!r}; a metric exists from its first reading")
        stored = [_metric(row) for id in ids for row in tx.execute(_BY_ID, {"id": id}).fetchall()]
        if edit.was and (edit.was.unit, edit.was.label) != (stored[0].unit, stored[0].label):
            raise VersionConflict(f"someone has described {name} meanwhile; look again")
        fields = edit.model_dump(exclude_unset=True, exclude={"was"})
        edited = [replace(metric, **fields) for metric in stored]
        tx.upsert(tables.metrics, [asdict(metric) for metric in edited])
        self._changed.announce(tx, edited)
        return edited[0]

    def _remember(self, metrics: list[Metric]) -> None:
        for metric in metrics:
            is_new, self._by_id[metric.id] = metric.id not in self._by_id, metric
            if is_new and (base := _without_tags(metric.name)) != metric.name and not metric.is_event:
                self._tagged.setdefault(base, []).append(metric.id)
            (self.event_ids if metric.is_event else self.ids)[metric.name] = metric.id
            self._uncommitted.pop(MetricKey(metric.name, metric.is_event), None)

    def _release(self, keys: list[MetricKey]) -> None:
        for key in keys:
            self._uncommitted.pop(key, None)
