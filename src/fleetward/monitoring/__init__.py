"""Stores models, runs them live or over history, and applies their effects."""

from fleetward.monitoring.backtests.values import (
    Backtest,
    BacktestAlarmPage,
    DeviceReportPage,
    Drawing,
    NewBacktest,
)
from fleetward.monitoring.service import Monitoring
from fleetward.monitoring.values import (
    FailedInstance,
    InstanceProbe,
    KeptOutput,
    Mode,
    ModelEdit,
    ModelStatistics,
    ModelSummary,
    ModelVersion,
    StoredModel,
    VersionNote,
)

__all__ = [
    "Backtest",
    "BacktestAlarmPage",
    "DeviceReportPage",
    "Drawing",
    "FailedInstance",
    "InstanceProbe",
    "KeptOutput",
    "Mode",
    "ModelEdit",
    "ModelStatistics",
    "ModelSummary",
    "ModelVersion",
    "Monitoring",
    "NewBacktest",
    "StoredModel",
    "VersionNote",
]
