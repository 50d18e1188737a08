"""What a model must meet, beyond a sound document, before it runs on this server."""

from collections.abc import Iterable

from fleetward.alarms import Alarms, check_alarm_name
from fleetward.errors import Invalid, NotFound
from fleetward.fleet import Fleet
from fleetward.models import Model
from fleetward.monitoring.lineup import Running
from fleetward.storage import Transaction
from fleetward.telemetry import MetricKey, Telemetry


def written_metrics(model: Model) -> list[MetricKey]:
    kept = sorted((each.name, each.kind) for each in model.writes if each.kind in ("measurement", "event"))
    return [MetricKey(name, kind == "event") for name, kind in kept]


class Admission:
    def __init__(self, fleet: Fleet, alarms: Alarms, telemetry: Telemetry) -> None:
        self._fleet = fleet
        self._alarms = alarms
        self._telemetry = telemetry

    def admit(self, tx: Transaction, running: Running) -> None:
        """Also keeps the model's groups and lists from being deleted, and registers what it writes."""
        model = running.model
        for channel in model.writes:
            if channel.kind == "alarm":
                try:
                    check_alarm_name(channel.name)
                except ValueError as error:
                    raise Invalid(f"{channel.name[:40]!r} cannot name an alarm: {error}") from None
        own_alarms = {f"alarms.{channel.name}" for channel in model.writes if channel.kind == "alarm"}
        for key, selection in running.selections.items():
            self._fleet.selections.hold(tx, _owner(model.name, key), selection)
            if used := own_alarms & self._fleet.selections.fields(tx, selection):
                raise Invalid(
                    f"the model {model.name} selects devices by {min(used)}, which it raises itself"
                )
        if unknown := model.targets and model.targets - self._fleet.devices.find(tx, model.targets).keys():
            raise Invalid(
                f"the model {model.name} writes to {min(unknown)!r}, which is not a registered device"
            )
        if running.test:
            return
        self._telemetry.metrics.ensure(tx, written_metrics(model))
        for node in model.nodes:
            if route := getattr(node.block, "route", None):
                try:
                    self._alarms.routes.require(tx, route)
                except NotFound as error:
                    raise Invalid(f"the model {model.name}, block {node.name}: {error.message}") from None

    def release(self, tx: Transaction, model: str, keys: Iterable[str]) -> None:
        for key in keys:
            self._fleet.selections.release(tx, _owner(model, key))


def _owner(model: str, key: str) -> str:
    return f"model {model}/{key}" if key else f"model {model}"
