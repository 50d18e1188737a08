import re
from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, delete, func, select

from fleetward import times
from fleetward.dashboards.tables import dashboards
from fleetward.dashboards.values import Dashboard, DashboardEdit, DashboardSummary, Design
from fleetward.errors import AlreadyExists, Invalid, NotFound, VersionConflict
from fleetward.fleet import Fleet, Selection
from fleetward.limits import Limit
from fleetward.storage import Prepared, Reader, Storage, Transaction

DASHBOARDS = Limit("dashboards", 2_000, "saved dashboards")

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,127}")
_SUMMARIES = select(*(dashboards.c[field] for field in DashboardSummary.model_fields))
_NAMED = dashboards.c.name == bindparam("name")
_ALL, _ONE = Prepared(_SUMMARIES.order_by(dashboards.c.name)), Prepared(_SUMMARIES.where(_NAMED))
_DESIGN = Prepared(select(dashboards.c.design).where(_NAMED))
_COUNT = Prepared(select(func.count()).select_from(dashboards))
_DELETE = Prepared(delete(dashboards).where(_NAMED))


class Dashboards:
    def __init__(self, storage: Storage, fleet: Fleet) -> None:
        self._state, self._selections = storage.state, fleet.selections

    def all(self) -> list[DashboardSummary]:
        with self._state.read() as db:
            return list(map(_summary, db.execute(_ALL)))

    def get(self, name: str) -> Dashboard:
        with self._state.read() as db:
            summary, [(design,)] = _require(db, name), db.execute(_DESIGN, {"name": name})
        return Dashboard(**vars(summary), design=Design.model_validate_json(design))

    def save(self, tx: Transaction, name: str, edit: DashboardEdit, actor: str) -> Dashboard:
        if not _NAME.fullmatch(name):
            raise Invalid("a dashboard's name takes up to 128 letters, digits, hyphens and underscores")
        if edit.timezone:
            times.parse_zone(edit.timezone)
        old = _find(tx, name)
        _check_version(name, old, edit.version)
        if old is None:
            DASHBOARDS.check(tx.execute(_COUNT).fetchone()[0] + 1)
        queries = dict.fromkeys([edit.query, *(panel.query for panel in edit.panels if panel.query)])
        for query in queries:
            self._selections.check(Selection(query=query), tx)
        self._selections.hold(
            tx, f"dashboard {name}", Selection(query=" OR ".join(f"({q})" for q in queries))
        )
        summary: dict[str, Any] = {
            "name": name,
            "title": edit.title,
            "panel_count": len(edit.panels),
            # Counted over all dashboards, so that an edit of a deleted one cannot match its namesake.
            "version": tx.next_id("dashboard_versions"),
            "updated_at": tx.now,
            "updated_by": actor,
        }
        design = Design(**{field: getattr(edit, field) for field in Design.model_fields})
        tx.upsert(dashboards, summary | {"design": design.model_dump_json()})
        return Dashboard(**summary, design=design)

    def delete(self, tx: Transaction, name: str, version: int | None = None) -> None:
        _check_version(name, _require(tx, name), version)
        tx.execute(_DELETE, {"name": name})
        self._selections.release(tx, f"dashboard {name}")


def _summary(row: Sequence[Any]) -> DashboardSummary:
    return DashboardSummary(**dict(zip(DashboardSummary.model_fields, row, strict=True)))


def _find(db: Reader, name: str) -> DashboardSummary | None:
    rows = db.execute(_ONE, {"name": name}).fetchall() if _NAME.fullmatch(name) else ()
    return _summary(rows[0]) if rows else None


def _require(db: Reader, name: str) -> DashboardSummary:
    if found := _find(db, name):
        return found
    raise NotFound(f"there is no dashboard {name!r}")


def _check_version(name: str, current: DashboardSummary | None, expected: int | None) -> None:
    if expected in (None, current.version if current else 0):
        return
    if current is None:
        raise VersionConflict(f"the dashboard {name!r} has been deleted meanwhile", version=0)
    if expected == 0:
        raise AlreadyExists(f"there is a dashboard {name!r} already; choose another name")
    raise VersionConflict(
        f"{current.updated_by} has changed this dashboard meanwhile", version=current.version
    )
