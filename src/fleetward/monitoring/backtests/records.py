"""Backtests, their plans and their reports in the state database."""

from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Table, bindparam, delete, func, select, update

from fleetward.errors import NotFound
from fleetward.limits import Limit
from fleetward.monitoring.backtests.job import Report
from fleetward.monitoring.backtests.plan import Plan
from fleetward.monitoring.backtests.values import Backtest, BacktestStatus
from fleetward.monitoring.tables import backtest_alarms, backtest_devices, backtests
from fleetward.storage import Prepared, Storage, Transaction

UNFINISHED = Limit("backtests_unfinished", 20, "backtests that are queued or running")
KEPT = Limit("backtests_kept", 100, "finished backtests; the oldest gives way")

_ROWS_IN_A_COMMIT = 5_000
_NUMBER: Any = bindparam("number")
_THIS = backtests.c.id == _NUMBER
_GOING = (backtests.c.status == BacktestStatus.QUEUED.value) | (
    backtests.c.status == BacktestStatus.RUNNING.value
)
_SUMMARIES = select(backtests.c.summary).order_by(backtests.c.id.desc())
_ALL, _ALL_GOING, _ONE = map(Prepared, (_SUMMARIES, _SUMMARIES.where(_GOING), _SUMMARIES.where(_THIS)))
_PLAN = Prepared(select(backtests.c.plan).where(_THIS))
_IDS = Prepared(select(backtests.c.id, _GOING).order_by(backtests.c.id.desc()))
_MOVE = Prepared(
    update(backtests).where(_THIS, _GOING).values(status=bindparam("to"), summary=bindparam("text"))
)
_DELETE = Prepared(delete(backtests).where(_THIS))
_CLEAR = [
    Prepared(delete(each).where(each.c.backtest == _NUMBER)) for each in (backtest_devices, backtest_alarms)
]


class Listing(NamedTuple):
    page: Prepared
    total: Prepared


def _listing(table: Table, *conditions: ColumnElement[bool]) -> Listing:
    rows = select(table.c.content).where(table.c.backtest == _NUMBER, *conditions)
    page = rows.order_by(table.c.place).limit(bindparam("limit")).offset(bindparam("offset"))
    return Listing(Prepared(page), Prepared(rows.with_only_columns(func.count(), maintain_column_froms=True)))


DEVICES, ALARMS = _listing(backtest_devices), _listing(backtest_alarms)
ALARMS_OF_DEVICE = _listing(backtest_alarms, backtest_alarms.c.device == bindparam("device"))


class Records:
    def __init__(self, storage: Storage) -> None:
        self._state = storage.state
        self._ended = storage.channel("backtest ended", self._hear_end)
        self.next_end: Future[None] = Future()

    def add(self, tx: Transaction, backtest: Backtest, plan: Plan) -> None:
        known = tx.execute(_IDS).fetchall()
        finished = [number for number, is_going in known if not is_going]
        UNFINISHED.check(len(known) - len(finished) + 1)
        row = backtest.id, backtest.model, backtest.status.value, backtest.model_dump_json()
        tx.insert_rows(backtests, [(*row, plan.model_dump_json())])
        for old in finished[KEPT.value :]:
            for statement in (*_CLEAR, _DELETE):
                tx.execute(statement, {"number": old})

    def all(self, unfinished: bool = False) -> list[Backtest]:
        """The newest first."""
        with self._state.read() as db:
            return [
                Backtest.model_validate_json(text)
                for (text,) in db.execute(_ALL_GOING if unfinished else _ALL)
            ]

    def get(self, number: int) -> Backtest:
        return Backtest.model_validate_json(self._text(_ONE, number))

    def plan(self, number: int) -> Plan:
        return Plan.model_validate_json(self._text(_PLAN, number))

    def page(
        self, number: int, listing: Listing, limit: int, offset: int, device: str | None
    ) -> tuple[list[str], int]:
        wanted = {"number": number, "limit": limit, "offset": offset, "device": device}
        with self._state.read() as db:
            ((total,),) = db.execute(listing.total, wanted)
            return [content for (content,) in db.execute(listing.page, wanted)], total

    def move(self, backtest: Backtest, status: BacktestStatus, **changes: Any) -> bool:
        """Returns False if it had ended."""
        return self._state.run(lambda tx: self._move(tx, backtest, status, changes))

    def finish(self, backtest: Backtest, report: Report, **changes: Any) -> None:
        """It is done with the commit that holds the last of its report."""
        number = backtest.id
        devices = [(number, at, each.model_dump_json()) for at, each in enumerate(report.devices)]
        alarms = [(number, at, each.device, each.model_dump_json()) for at, each in enumerate(report.alarms)]
        starts = range(0, max(len(devices), len(alarms), 1), _ROWS_IN_A_COMMIT)

        def write(tx: Transaction, start: int) -> None:
            for statement in () if start else _CLEAR:
                tx.execute(statement, {"number": number})
            tx.insert_rows(backtest_devices, devices[start : start + _ROWS_IN_A_COMMIT])
            tx.insert_rows(backtest_alarms, alarms[start : start + _ROWS_IN_A_COMMIT])
            if start == starts[-1]:
                self._move(tx, backtest, BacktestStatus.DONE, changes)

        for start in starts:
            self._state.run(partial(write, start=start))

    def _text(self, statement: Prepared, number: int) -> str:
        with self._state.read() as db:
            for (text,) in db.execute(statement, {"number": number}).fetchall():
                return str(text)
        raise NotFound(f"there is no backtest {number}")

    def _move(
        self, tx: Transaction, backtest: Backtest, status: BacktestStatus, changes: dict[str, Any]
    ) -> bool:
        text = backtest.model_copy(update=changes | {"status": status}).model_dump_json()
        moved = tx.execute(_MOVE, {"number": backtest.id, "to": status.value, "text": text}).rowcount > 0
        if moved and status.is_final:
            self._ended.announce(tx, None)
        return bool(moved)

    def _hear_end(self, _: None) -> None:
        ended, self.next_end = self.next_end, Future()
        ended.set_result(None)
