"""The catalog that gives each metric and each type of event its id."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pydantic import Field
from sqlalchemy import select, update

from fleetward.errors import Invalid, NotFound
from fleetward.limits import Limit
from fleetward.storage import Storage, Transaction
from fleetward.telemetry import tables
from fleetward.values import Value

METRICS = Limit("metrics", 100_000, "metrics and types of event; is an id or a time part of their names?")
NAME_LENGTH = Limit("metric_name", 512, "characters in the name of a metric")

_UNWRITABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class MetricKey(NamedTuple):
    """Tags are part of the name, as in `cpu.usage{core=0}`."""

    name: str
    is_event: bool = False


class MetricEdit(Value):
    """Fields that are left out stay as they are."""

    unit: str | None = Field(None, max_length=32, pattern=r"^[^\x00-\x1f]*$")
    label: str | None = Field(None, max_length=200, pattern=r"^[^\x00-\x1f]*$")


class Metric(Value):
    id: int
    name: str
    is_event: bool
    unit: str | None = None
    label: str | None = None


def check_metric_name(name: str) -> None:
    NAME_LENGTH.check(len(name))
    if not name.strip() or _UNWRITABLE.search(name):
        raise Invalid(f"{name!r} cannot name a metric: it must not be blank or hold control characters")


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
            self._remember([Metric(**row._mapping) for row in rows])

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
        wanted = [MetricKey(key) if isinstance(key, str) else MetricKey(*key) for key in keys]
        if new := [
            key for key in dict.fromkeys(wanted) if not self.id_of(*key) and key not in self._uncommitted
        ]:
            for key in new:
                check_metric_name(key.name)
            METRICS.check(len(self._by_id) + len(self._uncommitted) + len(new))
            first = tx.next_id("metrics", len(new))
            added = [Metric(id=first + index, **key._asdict()) for index, key in enumerate(new)]
            tx.insert_rows(
                tables.metrics, [(each.id, each.name, each.is_event, None, None) for each in added]
            )
            self._uncommitted.update(zip(new, range(first, first + len(new)), strict=True))
            tx.on_rollback(lambda: self._release(new))
            self._changed.announce(tx, added)
        return [self.id_of(*key) or self._uncommitted[key] for key in wanted]

    def edit(self, tx: Transaction, name: str, edit: MetricEdit) -> Metric:
        """Applies to the tagged variants too."""
        if not (ids := self.matching(name)):
            raise NotFound(f"there is no metric {name!r}; a metric exists from its first reading")
        fields, table = edit.model_dump(exclude_unset=True), tables.metrics
        edited = []
        for id in ids:
            row = tx.execute(
                update(table).where(table.c.id == id).values(id=id, **fields).returning(table)
            ).one()
            edited.append(Metric(**row._mapping))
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
