"""Queues backtests and keeps their reports. One that a restart interrupts runs again."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from sqlalchemy import Table, delete, func, select, update

from fleetward.errors import Conflict, FleetwardError, NotFound
from fleetward.limits import Limit
from fleetward.models import build
from fleetward.monitoring.backtests.drawing import draw
from fleetward.monitoring.backtests.job import Job, Report, Stopped
from fleetward.monitoring.backtests.plan import Plan, plan
from fleetward.monitoring.backtests.values import (
    Backtest,
    BacktestAlarm,
    BacktestAlarmPage,
    BacktestStatus,
    DeviceReport,
    DeviceReportPage,
    Drawing,
    NewBacktest,
)
from fleetward.monitoring.library import Library
from fleetward.monitoring.lineup import selections_of
from fleetward.monitoring.replay import Sources
from fleetward.monitoring.tables import backtest_alarms, backtest_devices, backtests
from fleetward.storage import Reader, Storage, Transaction

log = logging.getLogger(__name__)

UNFINISHED = Limit("backtests_unfinished", 20, "backtests that are queued or running")
KEPT = Limit("backtests_kept", 100, "finished backtests; the oldest gives way")

#: More than one, so that a look at one device does not wait behind a month of the fleet.
_AT_ONCE = 3
_ROWS_IN_A_COMMIT = 10_000
_UNFINISHED = backtests.c.status.in_([BacktestStatus.QUEUED.value, BacktestStatus.RUNNING.value])


class Backtests:
    def __init__(self, storage: Storage, sources: Sources, library: Library, workers: int) -> None:
        self._storage = storage
        self._sources = sources
        self._library = library
        self._workers = workers
        self._pool = ThreadPoolExecutor(_AT_ONCE, "backtests")
        self._jobs: dict[int, Job] = {}

    def start(self) -> None:
        for backtest in reversed(self._found(_UNFINISHED)):
            self._enqueue(backtest, self._plan(backtest.id))

    def close(self) -> None:
        for job in list(self._jobs.values()):
            job.stop.set()
        self._pool.shutdown(cancel_futures=True)

    def create(self, request: NewBacktest, by: str) -> Backtest:
        planned, version = plan(request, self._library, self._storage.clock())
        for side in planned.sides:
            for selection in selections_of(build(side[0].document, side[0].arguments)).values():
                self._sources.fleet.selections.check(selection)

        def insert(tx: Transaction) -> Backtest:
            UNFINISHED.check(_count(tx, backtests, _UNFINISHED) + 1)
            backtest = Backtest(
                id=tx.next_id("backtests"),
                model=planned.sides[0][0].document.name,
                version=version,
                against=request.against,
                start=planned.start,
                end=planned.end,
                write=request.write,
                status=BacktestStatus.QUEUED,
                created_by=by,
                created_at=tx.now,
            )
            row = backtest.id, backtest.model, backtest.status.value, backtest.model_dump_json()
            tx.insert_rows(backtests, [(*row, planned.model_dump_json())])
            finished = select(backtests.c.id).where(~_UNFINISHED).order_by(backtests.c.id.desc())
            for (old,) in tx.execute(finished.offset(KEPT.value)).all():
                _clear_report(tx, old)
                tx.execute(delete(backtests).where(backtests.c.id == old))
            return backtest

        backtest = self._storage.state.run(insert)
        self._enqueue(backtest, planned)
        return backtest

    def all(self, model: str | None = None) -> list[Backtest]:
        """The newest first."""
        return [each for each in self._found() if model in (None, each.model)]

    def get(self, number: int) -> Backtest:
        for backtest in self._found(backtests.c.id == number):
            return backtest
        raise NotFound(f"there is no backtest {number}")

    def cancel(self, number: int) -> Backtest:
        """What it has written into history by then stays."""
        if not self._move(self.get(number), BacktestStatus.CANCELED):
            raise Conflict(f"backtest {number} has ended already")
        if job := self._jobs.get(number):
            job.stop.set()
        return self.get(number)

    def devices(self, number: int, limit: int, offset: int) -> DeviceReportPage:
        rows, total = self._page(number, backtest_devices, limit, offset)
        return DeviceReportPage(items=list(map(DeviceReport.model_validate_json, rows)), total=total)

    def alarms(self, number: int, device: str | None, limit: int, offset: int) -> BacktestAlarmPage:
        theirs = [] if device is None else [backtest_alarms.c.device == device]
        rows, total = self._page(number, backtest_alarms, limit, offset, *theirs)
        return BacktestAlarmPage(items=list(map(BacktestAlarm.model_validate_json, rows)), total=total)

    def drawing(self, number: int, device: str, start: int | None, end: int | None, points: int) -> Drawing:
        self.get(number)
        return draw(self._sources, self._plan(number), device, start, end, points)

    def _found(self, *conditions: Any) -> list[Backtest]:
        with self._storage.state.read() as db:
            rows = db.execute(select(backtests.c.summary).where(*conditions).order_by(backtests.c.id.desc()))
            found = [Backtest.model_validate_json(summary) for (summary,) in rows]
        return [
            each.model_copy(update={"progress": job.progress})
            if each.status == BacktestStatus.RUNNING and (job := self._jobs.get(each.id))
            else each
            for each in found
        ]

    def _plan(self, number: int) -> Plan:
        with self._storage.state.read() as db:
            stored = db.execute(select(backtests.c.plan).where(backtests.c.id == number)).scalar_one()
        return Plan.model_validate_json(stored)

    def _page(self, number: int, table: Table, limit: int, offset: int, *more: Any) -> tuple[list[str], int]:
        if (status := self.get(number).status) != BacktestStatus.DONE:
            raise Conflict(f"backtest {number} has no report: its status is {status}")
        conditions = table.c.backtest == number, *more
        query = select(table.c.content).where(*conditions).order_by(table.c.place).limit(limit).offset(offset)
        with self._storage.state.read() as db:
            return list(db.execute(query).scalars()), _count(db, table, *conditions)

    def _enqueue(self, backtest: Backtest, planned: Plan) -> None:
        job = self._jobs[backtest.id] = Job(self._sources, planned, backtest.write, self._workers)
        self._pool.submit(self._run, backtest, job)

    def _run(self, backtest: Backtest, job: Job) -> None:
        began = time.monotonic()
        try:
            if self._move(backtest, BacktestStatus.RUNNING):
                report = job.run()
                self._store(backtest.id, report)
                comparing = backtest.against is not None
                self._move(
                    backtest,
                    BacktestStatus.DONE,
                    progress=1.0,
                    seconds=time.monotonic() - began,
                    totals=report.totals[0],
                    against_totals=report.totals[1] if comparing else None,
                    differing_devices=sum(each.differs for each in report.devices) if comparing else None,
                )
        except Stopped:
            pass
        except Exception as error:
            if not isinstance(error, FleetwardError):
                log.exception("backtest %d failed", backtest.id)
            self._move(backtest, BacktestStatus.FAILED, error=str(error) or type(error).__name__)
        finally:
            del self._jobs[backtest.id]

    def _move(self, backtest: Backtest, status: BacktestStatus, **changes: Any) -> bool:
        """Returns False if it had ended."""
        summary = backtest.model_copy(update=changes | {"status": status}).model_dump_json()
        change = update(backtests).where(backtests.c.id == backtest.id, _UNFINISHED)
        change = change.values(status=status.value, summary=summary)
        return self._storage.state.run(lambda tx: tx.execute(change).rowcount > 0)

    def _store(self, number: int, report: Report) -> None:
        self._storage.state.run(partial(_clear_report, number=number))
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
                self._storage.state.run(partial(Transaction.insert_rows, table=table, rows=part))


def _count(db: Reader, table: Table, *conditions: Any) -> int:
    return int(db.execute(select(func.count()).select_from(table).where(*conditions)).scalar_one())


def _clear_report(tx: Transaction, number: int) -> None:
    for table in (backtest_devices, backtest_alarms):
        tx.execute(delete(table).where(table.c.backtest == number))
