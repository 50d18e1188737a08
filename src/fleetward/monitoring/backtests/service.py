"""Starts, shows and cancels backtests, on any node."""

from concurrent.futures import Future

from fleetward.errors import Conflict
from fleetward.monitoring.backtests.drawing import draw
from fleetward.monitoring.backtests.plan import plan
from fleetward.monitoring.backtests.queue import Queue
from fleetward.monitoring.backtests.records import ALARMS, ALARMS_OF_DEVICE, DEVICES, Listing, Records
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
from fleetward.monitoring.replay import Sources
from fleetward.storage import Storage, Transaction


class Backtests:
    def __init__(self, storage: Storage, sources: Sources, library: Library, workers: int) -> None:
        self._storage = storage
        self._sources = sources
        self._library = library
        self._records = Records(storage)
        self.queue = Queue(storage, sources, self._records, workers)

    def create(self, request: NewBacktest, by: str) -> Backtest:
        planned, version = plan(request, self._library, self._sources.fleet, self._storage.clock())

        def insert(tx: Transaction) -> Backtest:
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
            self._records.add(tx, backtest, planned)
            self.queue.announce(tx)
            return backtest

        return self._storage.state.run(insert)

    def all(self, model: str | None = None) -> list[Backtest]:
        """The newest first."""
        return [each for each in self._records.all() if model in (None, each.model)]

    def get(self, number: int) -> Backtest:
        return self._records.get(number)

    def next_end(self) -> Future[None]:
        """Done once another backtest has ended."""
        return self._records.next_end

    def cancel(self, number: int) -> Backtest:
        """What it has written into history by then stays."""
        if not self._records.move(self.get(number), BacktestStatus.CANCELED):
            raise Conflict(f"backtest {number} has ended already")
        return self.get(number)

    def devices(self, number: int, limit: int, offset: int) -> DeviceReportPage:
        rows, total = self._page(number, DEVICES, limit, offset)
        return DeviceReportPage(items=list(map(DeviceReport.model_validate_json, rows)), total=total)

    def alarms(self, number: int, device: str | None, limit: int, offset: int) -> BacktestAlarmPage:
        rows, total = self._page(
            number, ALARMS if device is None else ALARMS_OF_DEVICE, limit, offset, device
        )
        return BacktestAlarmPage(items=list(map(BacktestAlarm.model_validate_json, rows)), total=total)

    def drawing(self, number: int, device: str, start: int | None, end: int | None, points: int) -> Drawing:
        return draw(self._sources, self._records.plan(number), device, start, end, points)

    def _page(
        self, number: int, listing: Listing, limit: int, offset: int, device: str | None = None
    ) -> tuple[list[str], int]:
        if (status := self.get(number).status) != BacktestStatus.DONE:
            raise Conflict(f"backtest {number} has no report: its status is {status}")
        return self._records.page(number, listing, limit, offset, device)
