"""Backtests, their plans and their reports in the state database."""

from functools import partial
from typing import Any

from sqlalchemy import Table, delete, func, select, update

from fleetward.limits import Limit
from fleetward.monitoring.backtests.job import Report
from fleetward.monitoring.backtests.plan import Plan
from fleetward.monitoring.backtests.values import Backtest, BacktestStatus
from fleetward.monitoring.tables import backtest_alarms, backtest_devices, backtests
from fleetward.storage import Reader, State, Transaction

UNFINISHED = Limit("backtests_unfinished", 20, "backtests that are queued or running")
KEPT = Limit("backtests_kept", 100, "finished backtests; the oldest gives way")

_ROWS_IN_A_COMMIT = 10_000
_UNFINISHED = backtests.c.status.in_([BacktestStatus.QUEUED.value, BacktestStatus.RUNNING.value])


class Records:
    def __init__(self, state: State) -> None:
        self._state = state

    def add(self, tx: Transaction, backtest: Backtest, plan: Plan) -> None:
        UNFINISHED.check(_count(tx, backtests, _UNFINISHED) + 1)
        row = backtest.id, backtest.model, backtest.status.value, backtest.model_dump_json()
        tx.insert_rows(backtests, [(*row, plan.model_dump_json())])
        finished = select(backtests.c.id).where(~_UNFINISHED).order_by(backtests.c.id.desc())
        for (old,) in tx.execute(finished.offset(KEPT.value)).all():
            _clear_report(tx, old)
            tx.execute(delete(backtests).where(backtests.c.id == old))

    def find(self, *conditions: Any) -> list[Backtest]:
        """The newest first."""
        with self._state.read() as db:
            rows = db.execute(select(backtests.c.summary).where(*conditions).order_by(backtests.c.id.desc()))
            return [Backtest.model_validate_json(summary) for (summary,) in rows]

    def unfinished(self) -> list[Backtest]:
        return self.find(_UNFINISHED)

    def plan(self, number: int) -> Plan:
        with self._state.read() as db:
            stored = db.execute(select(backtests.c.plan).where(backtests.c.id == number)).scalar_one()
        return Plan.model_validate_json(stored)

    def page(self, number: int, table: Table, limit: int, offset: int, *more: Any) -> tuple[list[str], int]:
        conditions = table.c.backtest == number, *more
        query = select(table.c.content).where(*conditions).order_by(table.c.place).limit(limit).offset(offset)
        with self._state.read() as db:
            return list(db.execute(query).scalars()), _count(db, table, *conditions)

    def move(self, backtest: Backtest, status: BacktestStatus, **changes: Any) -> bool:
        """Returns False if it had ended."""
        summary = backtest.model_copy(update=changes | {"status": status}).model_dump_json()
        change = update(backtests).where(backtests.c.id == backtest.id, _UNFINISHED)
        change = change.values(status=status.value, summary=summary)
        return self._state.run(lambda tx: tx.execute(change).rowcount > 0)

    def store(self, number: int, report: Report) -> None:
        self._state.run(partial(_clear_report, number=number))
        tables: dict[Table, list[tuple[Any, ...]]] = {
            backtest_devices: [
                (number, at, each.model_dump_json()) for at, each in enumerate(report.devices)
            ],
            backtest_alarms: [
                (number, at, each.device, each.model_dump_json()) for at, each in enumerate(report.alarms)
            ],
        }
        for table, rows in tables.items():
            for start in range(0, len(rows), _ROWS_IN_A_COMMIT):
                part = rows[start : start + _ROWS_IN_A_COMMIT]
                self._state.run(partial(Transaction.insert_rows, table=table, rows=part))


def _count(db: Reader, table: Table, *conditions: Any) -> int:
    return int(db.execute(select(func.count()).select_from(table).where(*conditions)).scalar_one())


def _clear_report(tx: Transaction, number: int) -> None:
    for table in (backtest_devices, backtest_alarms):
        tx.execute(delete(table).where(table.c.backtest == number))
