import asyncio
import time
from typing import Annotated

from fastapi import APIRouter, Path, Query

from fleetward.alarms import Text
from fleetward.api.auth import Operator, Viewer
from fleetward.api.models import Offset, PageSize
from fleetward.monitoring import (
    Backtest,
    BacktestAlarmPage,
    DeviceReportPage,
    Drawing,
    Monitoring,
    NewBacktest,
)
from fleetward.values import Instant

BacktestId = Annotated[int, Path(ge=0, lt=2**63)]
Wait = Annotated[float, Query(ge=0, le=10, description="Seconds for which to wait for its end.")]


def router(monitoring: Monitoring) -> APIRouter:
    api = APIRouter(prefix="/backtests", tags=["backtests"])
    backtests = monitoring.backtests

    @api.post("", status_code=202)
    def start_backtest(who: Operator, request: NewBacktest) -> Backtest:
        """Nothing is sent and no alarm is raised. Ask for the backtest until its status is `done`."""
        return backtests.create(request, who.name)

    @api.get("")
    def list_backtests(_: Viewer, model: str | None = None) -> list[Backtest]:
        """The newest first."""
        return backtests.all(model)

    @api.get("/{backtest}")
    async def get_backtest(_: Viewer, backtest: BacktestId, wait: Wait = 0) -> Backtest:
        ended, deadline = backtests.next_end(), time.monotonic() + wait
        while not (found := await asyncio.to_thread(backtests.get, backtest)).status.is_final:
            if (left := deadline - time.monotonic()) <= 0:
                break
            await asyncio.wait([asyncio.wrap_future(ended)], timeout=left)
            ended = backtests.next_end()
        return found

    @api.post("/{backtest}/cancel")
    def cancel_backtest(_: Operator, backtest: BacktestId) -> Backtest:
        return backtests.cancel(backtest)

    @api.get("/{backtest}/devices")
    def list_backtest_devices(
        _: Viewer, backtest: BacktestId, limit: PageSize = 100, offset: Offset = 0
    ) -> DeviceReportPage:
        """First those on which two versions differ, then those that failed, then by their alarms."""
        return backtests.devices(backtest, limit, offset)

    @api.get("/{backtest}/alarms")
    def list_backtest_alarms(
        _: Viewer,
        backtest: BacktestId,
        device: Annotated[Text | None, Query()] = None,
        limit: PageSize = 100,
        offset: Offset = 0,
    ) -> BacktestAlarmPage:
        """The oldest first."""
        return backtests.alarms(backtest, device, limit, offset)

    @api.get("/{backtest}/series")
    def draw_backtest(
        _: Viewer,
        backtest: BacktestId,
        device: str,
        start: Annotated[Instant | None, Query(alias="from")] = None,
        end: Annotated[Instant | None, Query(alias="to")] = None,
        points: Annotated[int, Query(ge=1, le=100_000)] = 1_000,
    ) -> Drawing:
        """One device's inputs, outputs and alarms, thinned for a chart."""
        return backtests.drawing(backtest, device, start, end, points)

    return api
