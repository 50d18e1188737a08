"""Runs the stored backtests that have not ended, on the coordinator. One that is interrupted starts again."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from threading import Event

from fleetward.errors import FleetwardError, Unavailable
from fleetward.limits import Limit
from fleetward.monitoring.backtests.job import Job, Stopped
from fleetward.monitoring.backtests.records import Records
from fleetward.monitoring.backtests.values import Backtest, BacktestStatus
from fleetward.monitoring.replay import Sources
from fleetward.storage import Storage, Term, Transaction, Worker

log = logging.getLogger(__name__)

# A backtest that takes a node's whole memory would otherwise end one node after another.
RESTARTS = Limit("backtest_restarts", 10, "times that one backtest is interrupted and starts again")

#: More than one, so that a look at one device does not wait behind a month of the fleet.
_AT_ONCE = 3
#: Seconds between looks for a backtest that an engine's outage has interrupted.
LOOK_INTERVAL = 4
_PROGRESS_INTERVAL = 0.25


class Queue:
    def __init__(self, storage: Storage, sources: Sources, records: Records, workers: int) -> None:
        self._workers = workers
        self._storage = storage
        self._sources = sources
        self._records = records
        self._worker: Worker | None = None
        self._added = storage.channel("backtests", self._wake)

    def start(self) -> None:
        self._storage.lead(self._begin)

    def announce(self, tx: Transaction) -> None:
        self._added.announce(tx, None)

    def _wake(self, _: None) -> None:
        if worker := self._worker:
            worker.wake()

    def _begin(self, term: Term) -> None:
        pool, ended = ThreadPoolExecutor(_AT_ONCE, "backtests"), Event()
        taken: dict[int, Future[None]] = {}

        def take() -> None:
            # In this order, one that has just ended is not taken again.
            for number in [number for number, job in taken.items() if job.done()]:
                del taken[number]
            for backtest in () if self._storage.outages() else reversed(self._records.all(unfinished=True)):
                if backtest.id not in taken:
                    taken[backtest.id] = pool.submit(self._run, backtest, ended)

        def end() -> None:
            ended.set()
            pool.shutdown(cancel_futures=True)

        self._worker = term.worker("backtests", take, LOOK_INTERVAL)
        self._worker.wake()
        term.on_end(end)

    def _run(self, backtest: Backtest, ended: Event) -> None:
        restarts = backtest.restarts + (backtest.status == BacktestStatus.RUNNING)
        backtest = backtest.model_copy(update={"restarts": restarts, "error": None})
        move = partial(self._records.move, backtest)
        began, shown_at = time.monotonic(), 0.0

        def show(progress: float) -> None:
            nonlocal shown_at
            if ended.is_set():
                raise Stopped
            if time.monotonic() > shown_at + _PROGRESS_INTERVAL:
                shown_at = time.monotonic()
                if not move(BacktestStatus.RUNNING, progress=progress):
                    raise Stopped

        try:
            RESTARTS.check(restarts)
            show(0)
            plan = self._records.plan(backtest.id)
            report = Job(self._sources, self._storage.fanout, plan, backtest.write, self._workers).run(show)
            comparing = backtest.against is not None
            self._records.finish(
                backtest,
                report,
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
            again = isinstance(error, Unavailable) and restarts < RESTARTS.value
            if not ended.is_set():
                status = BacktestStatus.RUNNING if again else BacktestStatus.FAILED
                move(status, progress=0.0, error=str(error) or type(error).__name__)
