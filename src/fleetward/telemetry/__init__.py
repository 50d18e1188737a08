"""Stored readings and events: the metric catalog, segments, roll-ups, queries and live answers."""

from fleetward.telemetry.arrow_stream import read_stream
from fleetward.telemetry.cells import AGGREGATES, Aggregate
from fleetward.telemetry.excerpts import Excerpt
from fleetward.telemetry.formats import Format
from fleetward.telemetry.listing import TierUsage
from fleetward.telemetry.live import Viewer
from fleetward.telemetry.metrics import Metric, MetricEdit, MetricKey, Metrics, check_metric_name
from fleetward.telemetry.plain import digits_of, milliseconds, plain_answer
from fleetward.telemetry.queries import Devices, ReadingScope, Scope, SeriesParameters, SeriesQuery, Several
from fleetward.telemetry.questions import Question
from fleetward.telemetry.retention import Retention
from fleetward.telemetry.runs import plain_values
from fleetward.telemetry.segment_file import DAMAGE, verify
from fleetward.telemetry.service import Telemetry, Usage

__all__ = [
    "AGGREGATES",
    "DAMAGE",
    "Aggregate",
    "Devices",
    "Excerpt",
    "Format",
    "Metric",
    "MetricEdit",
    "MetricKey",
    "Metrics",
    "Question",
    "ReadingScope",
    "Retention",
    "Scope",
    "SeriesParameters",
    "SeriesQuery",
    "Several",
    "Telemetry",
    "TierUsage",
    "Usage",
    "Viewer",
    "check_metric_name",
    "digits_of",
    "milliseconds",
    "plain_answer",
    "plain_values",
    "read_stream",
    "verify",
]
