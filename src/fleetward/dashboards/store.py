import re

from sqlalchemy import delete, select

from fleetward import times
from fleetward.dashboards.tables import dashboards
from fleetward.dashboards.values import Dashboard, DashboardEdit, DashboardSummary, Design
from fleetward.errors import AlreadyExists, Invalid, NotFound, VersionConflict
from fleetward.fleet import Fleet, Selection
from fleetward.limits import Limit
from fleetward.storage import Reader, Storage, Transaction

DASHBOARDS = Limit("dashboards", 2_000, "saved dashboards")

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,127}")
_SUMMARIES = select(*(dashboards.c[field] for field in DashboardSummary.model_fields))


class Dashboards:
    def __init__(self, storage: Storage, fleet: Fleet) -> None:
        self._state, self._selections = storage.state, fleet.selections

    def all(self) -> list[DashboardSummary]:
        with self._state.read() as db:
            rows = db.execute(_SUMMARIES.order_by(dashboards.c.name)).mappings()
            return [DashboardSummary.model_validate(row) for row in rows]

    def get(self, name: str) -> Dashboard:
        with self._state.read() as db:
            return _require(db, name)

    def save(self, tx: Transaction, name: str, edit: DashboardEdit, actor: str) -> Dashboard:
        if not _NAME.fullmatch(name):
            raise Invalid("a dashboard's name takes up to 128 letters, digits, hyphens and underscores")
        if edit.timezone:
            times.parse_zone(edit.timezone)
        old = _find(tx, name)
        _check_version(name, old, edit.version)
        if old is None:
            DASHBOARDS.check(len(tx.execute(select(dashboards.c.name)).all()) + 1)
        queries = dict.fromkeys([edit.query, *(panel.query for panel in edit.panels if panel.query)])
        for query in queries:
            self._selections.check(Selection(query=query), tx)
        self._selections.hold(
            tx, f"dashboard {name}", Selection(query=" OR ".join(f"({q})" for q in queries))
        )
        row = {
            "name": name,
            "title": edit.title,
            "panel_count": len(edit.panels),
            # Counted over all dashboards, so that an edit of a deleted one cannot match its namesake.
            "version": tx.next_id("dashboard_versions"),
            "updated_at": tx.now,
            "updated_by": actor,
            "design": edit.model_dump_json(exclude={"version"}),
        }
        tx.upsert(dashboards, row)
        return _require(tx, name)

    def delete(self, tx: Transaction, name: str, version: int | None = None) -> None:
        _check_version(name, _require(tx, name), version)
        tx.execute(delete(dashboards).filter_by(name=name))
        self._selections.release(tx, f"dashboard {name}")


def _find(db: Reader, name: str) -> Dashboard | None:
    if not _NAME.fullmatch(name):
        return None
    row = db.execute(select(dashboards).filter_by(name=name)).mappings().first()
    return (
        Dashboard.model_validate({**row, "design": Design.model_validate_json(row["design"])})
        if row
        else None
    )


def _require(db: Reader, name: str) -> Dashboard:
    if found := _find(db, name):
        return found
    raise NotFound(f"there is no dashboard {name!r}")


def _check_version(name: str, current: Dashboard | None, expected: int | None) -> None:
    if expected in (None, current.version if current else 0):
        return
    if current is None:
        raise VersionConflict(f"the dashboard {name!r} has been deleted meanwhile", version=0)
    if expected == 0:
        raise AlreadyExists(f"there is a dashboard {name!r} already; choose another name")
    raise VersionConflict(
        f"{current.updated_by} has changed this dashboard meanwhile", version=current.version
    )
