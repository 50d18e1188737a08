"""The state of each area as Prometheus gauges, read when they are scraped."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from fleetward import times
from fleetward.alarms import AlarmFilter, Alarms, Status
from fleetward.errors import Unavailable
from fleetward.fleet import Fleet
from fleetward.monitoring import Monitoring
from fleetward.operations import backup
from fleetward.operations.health import Health, Trouble
from fleetward.rollouts.tables import counts, rollouts
from fleetward.storage import Prepared, Storage
from fleetward.storage.schema import offsets
from fleetward.telemetry import Telemetry

#: Each model is a few series, so only so many have their own.
MODELS_SHOWN = 1_000

_PLACES = Prepared(select(offsets))
_ROLLOUTS = Prepared(select(rollouts.c.status, func.count()).group_by(rollouts.c.status))
_EXECUTIONS = Prepared(select(counts.c.status, func.sum(counts.c.amount)).group_by(counts.c.status))


class Gauges(Collector):
    def __init__(
        self,
        storage: Storage,
        health: Health,
        fleet: Fleet,
        telemetry: Telemetry,
        monitoring: Monitoring,
        alarms: Alarms,
    ) -> None:
        self._storage = storage
        self._health = health
        self._fleet = fleet
        self._telemetry = telemetry
        self._monitoring = monitoring
        self._alarms = alarms

    def collect(self) -> Iterator[Metric]:
        yield from self._server()
        # The rest needs a cluster's engines, and the scrape that reports their outage must not wait for them.
        if not self._storage.outages():
            for area in (self._fleet_wide, self._history, self._models, self._notices, self._rollouts):
                with suppress(Unavailable):
                    yield from area()

    def _server(self) -> Iterator[Metric]:
        storage, troubles = self._storage, self._health.troubles()
        present = [(each.value, each in troubles) for each in Trouble]
        yield _gauge("trouble", "1 for each trouble that /healthz reports", ["kind"], present)
        failing = [(name, 1) for name in list(storage.failing_since)]
        yield _gauge("work_failing", "1 for background work whose last step failed", ["work"], failing)
        free = shutil.disk_usage(storage.folder).free
        yield _gauge("disk_free_bytes", "Free space on the data folder's disk", [], [(free,)])
        yield _gauge("node", "This server's number, which is new at each start", [], [(storage.node,)])
        held = [(name, 1) for name in self._health.leases()]
        yield _gauge("lease", "1 for each lease whose work this node is doing", ["lease"], held)

    def _fleet_wide(self) -> Iterator[Metric]:
        with self._storage.state.read() as db:
            nodes, backed_up = self._storage.nodes.alive(db), backup.last_taken_at(db) or 0
        yield _gauge("nodes", "Servers that share the work", [], [(len(nodes),)])
        moment = [(backed_up / times.SECOND,)]
        yield _gauge("last_backup_timestamp_seconds", "The moment of the last whole backup", [], moment)
        yield _gauge("devices", "Registered devices", [], [(len(self._fleet.names.all()),)])

    def _history(self) -> Iterator[Metric]:
        behind: Counter[str] = Counter()
        with self._storage.state.read() as db:
            places = db.execute(_PLACES).fetchall()
        heads = self._storage.feed.heads()
        for consumer, partition, done in places:
            behind[consumer] += heads[partition] - done
        yield _gauge(
            "log_backlog", "Log entries that a consumer has yet to commit", ["consumer"], behind.items()
        )
        tiers = self._telemetry.stored()
        for field in ("bytes", "rows", "segments"):
            rows = [(tier.tier, getattr(tier, field)) for tier in tiers]
            yield _gauge(f"history_{field}", f"Stored {field}", ["tier"], rows)

    def _models(self) -> Iterator[Metric]:
        models, _ = self._monitoring.inspection.summaries(MODELS_SHOWN)
        running = [(model.name, model.statistics) for model in models if model.statistics]
        for name, meaning, field in (
            ("instances", "Devices that a model runs for", "instances"),
            ("failed_instances", "Instances that have stopped", "failed"),
            ("lag_seconds", "How far a model is behind the log", "lag"),
        ):
            rows = [(model, getattr(statistics, field)) for model, statistics in running]
            yield _gauge(f"model_{name}", meaning, ["model"], rows)
        broken = [(model, statistics.error is not None) for model, statistics in running]
        yield _gauge("model_broken", "1 for a model that should run and cannot", ["model"], broken)

    def _notices(self) -> Iterator[Metric]:
        wanted = AlarmFilter(statuses=tuple(status for status in Status if status != Status.CLEARED))
        severities: Counter[str] = Counter()
        for each in self._alarms.search.counts(wanted):
            severities[each.severity.value] += each.count
        yield _gauge("open_alarms", "Alarms that are not cleared", ["severity"], severities.items())
        routes = self._alarms.routes.all()
        waiting = [(route.name, route.waiting) for route in routes]
        yield _gauge("notifications_waiting", "Notifications that are due", ["route"], waiting)
        failing = [(route.name, route.error is not None) for route in routes]
        yield _gauge("route_failing", "1 for a route whose last attempt failed", ["route"], failing)

    def _rollouts(self) -> Iterator[Metric]:
        with self._storage.state.read() as db:
            found, amounts = db.execute(_ROLLOUTS).fetchall(), db.execute(_EXECUTIONS).fetchall()
        yield _gauge("executions", "Executions of all rollouts", ["status"], amounts)
        yield _gauge("rollouts", "Rollouts", ["status"], found)


def _gauge(name: str, meaning: str, labels: Sequence[str], rows: Iterable[Sequence[Any]]) -> Metric:
    """Each row is its labels' values, and then its own."""
    gauge = GaugeMetricFamily(f"fleetward_{name}", meaning, labels=labels)
    for *values, amount in rows:
        gauge.add_metric(values, float(amount))
    return gauge
