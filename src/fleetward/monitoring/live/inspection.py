"""Shows running models: their counts, failed instances, wires, and the outputs that went nowhere."""

from collections import Counter

from fleetward import times
from fleetward.errors import Conflict, NotFound, Unavailable
from fleetward.fleet import Fleet
from fleetward.models import Failure
from fleetward.monitoring.journal import Journal
from fleetward.monitoring.library import Library
from fleetward.monitoring.live.engine import Engine
from fleetward.monitoring.values import (
    FailedInstance,
    InstanceProbe,
    KeptOutput,
    Mode,
    ModelStatistics,
    ModelSummary,
)
from fleetward.storage import Storage


class Inspection:
    def __init__(self, storage: Storage, fleet: Fleet, library: Library, engine: Engine) -> None:
        self._clock = storage.clock
        self._names = fleet.names
        self._library = library
        self._engine = engine

    def summaries(self, limit: int, offset: int = 0) -> tuple[list[ModelSummary], int]:
        """A page in the order of names, and the number of all."""
        entries = self._library.entries()
        page = entries[offset : offset + limit]
        statistics = self._statistics([entry.name for entry in page if entry.mode != Mode.DRAFT])
        return [
            ModelSummary(
                name=entry.name,
                description=entry.current.document.description,
                version=entry.current.version,
                mode=entry.mode,
                template=entry.current.template,
                parameters=list(entry.current.document.parameters),
                saved_at=entry.current.saved_at,
                statistics=statistics.get(entry.name),
            )
            for entry in page
        ], len(entries)

    def statistics(self, name: str) -> ModelStatistics:
        self._library.entry(name)
        return self._statistics([name])[name]

    def failures(self, name: str, limit: int) -> list[FailedInstance]:
        self._library.entry(name)
        with self._engine.held() as pipeline:
            runners = pipeline.runners.each if pipeline and name in pipeline.lineup.running else []
            found = [self._failure(failure) for runner in runners for failure in runner.failures(name, limit)]
        return sorted(found, key=lambda failure: failure.device)[:limit]

    def probe(self, name: str, device: str) -> InstanceProbe:
        if self._library.entry(name).mode == Mode.DRAFT:
            raise Conflict(
                f"the model {name} is a draft, so it has no instances; put it in test or production"
            )
        device_id = self._names.require(device)
        with self._engine.held() as pipeline:
            if pipeline is None or name not in pipeline.lineup.running:
                raise Unavailable(self._library.broken.get(name) or f"the model {name} is still starting")
            if (probe := pipeline.runners.of(device_id).probe(name, device_id)) is None:
                raise NotFound(f"{device!r} is not among the devices of the model {name}")
        failures = [self._failure(failure) for failure in probe.failures]
        return InstanceProbe(device=device, clock=probe.clock, wires=probe.wires, failures=failures)

    def outputs(self, name: str, device: str | None, readings: bool, limit: int) -> list[KeptOutput]:
        """The newest first."""
        self._library.entry(name)
        wanted = None if device is None else self._names.require(device)
        with self._engine.held() as pipeline:
            journal = (pipeline and pipeline.outflow.journals.get(name)) or Journal()
            lines = [*(journal.readings if readings else ()), *journal.actions]
        # Each worker reports what all instances alike send to a named device.
        distinct = {repr(line): line for line in lines if wanted in (None, line.device)}
        newest = sorted(distinct.values(), key=lambda line: line.time)[::-1][:limit]
        return [
            KeptOutput(**line._asdict() | {"device": self._names.name_of(line.device) or ""})
            for line in newest
        ]

    def _statistics(self, names: list[str]) -> dict[str, ModelStatistics]:
        totals: dict[str, Counter[str]] = {name: Counter() for name in names}
        now, lag = self._clock(), 0
        with self._engine.held() as pipeline:
            if pipeline:
                lag = max(now - (pipeline.inbox.oldest_unread() or now), 0)
                for name in totals.keys() & pipeline.lineup.running.keys():
                    totals[name]["dropped"] = pipeline.outflow.journals[name].dropped
                    for runner in pipeline.runners.each:
                        totals[name].update(dict(runner.counters(name)))
        return {
            name: ModelStatistics(
                **counts, lag=lag / times.SECOND, error=self._library.broken.get(name) or self._engine.error
            )
            for name, counts in totals.items()
        }

    def _failure(self, failure: Failure) -> FailedInstance:
        shown = failure.model_dump(exclude={"model"})
        return FailedInstance(**shown | {"device": self._names.name_of(failure.device) or ""})
