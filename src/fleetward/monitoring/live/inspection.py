"""Shows running models on all nodes: counts, failed instances, wires, and outputs that went nowhere."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from fleetward import times
from fleetward.errors import Conflict, NotFound, Unavailable
from fleetward.fleet import Fleet
from fleetward.models import Counters, Failure, Probe
from fleetward.monitoring.journal import Journal, Line
from fleetward.monitoring.library import Library
from fleetward.monitoring.live.engine import Engine
from fleetward.monitoring.live.pipeline import Pipeline
from fleetward.monitoring.live.scopes import Scope
from fleetward.monitoring.values import (
    FailedInstance,
    InstanceProbe,
    KeptOutput,
    Mode,
    ModelStatistics,
    ModelSummary,
)
from fleetward.storage import Remote, Storage

Answer = TypeVar("Answer")

_STARTING = "some of its instances are starting, or moving to another node"
#: Seconds for which a question waits for a pipeline that is starting.
_PATIENCE = 10
_COUNTED = (*Counters._fields, "dropped")


class _Counts(NamedTuple):
    oldest_unread: int | None
    models: dict[str, list[tuple[int, ...]]]  # `_COUNTED`, for each runner


class Inspection:
    def __init__(self, storage: Storage, fleet: Fleet, library: Library, engine: Engine) -> None:
        self._storage = storage
        self._names = fleet.names
        self._library = library
        self._engine = engine
        self._ask: Remote[*tuple[Any, ...], Any] = storage.remote("model inspection", self._answer)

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
        found = (self._failure(failure) for each in self._gather(_failures, name, limit) for failure in each)
        return sorted(found, key=lambda failure: failure.device)[:limit]

    def probe(self, name: str, device: str) -> InstanceProbe:
        if self._library.entry(name).mode == Mode.DRAFT:
            raise Conflict(
                f"the model {name} is a draft, so it has no instances; put it in test or production"
            )
        device_id = self._names.require(device)
        if cause := self._library.roster.broken.get(name):
            raise Unavailable(cause)
        for probe in filter(None, self._gather(_probe, name, device_id, device=device_id)):
            failures = [self._failure(failure) for failure in probe.failures]
            return InstanceProbe(device=device, clock=probe.clock, wires=probe.wires, failures=failures)
        raise NotFound(f"{device!r} is not among the devices of the model {name}")

    def outputs(self, name: str, device: str | None, readings: bool, limit: int) -> list[KeptOutput]:
        """The newest first."""
        self._library.entry(name)
        wanted = None if device is None else self._names.require(device)
        lines = (line for each in self._gather(_lines, name, wanted, readings, limit) for line in each)
        return [
            KeptOutput(**line._asdict() | {"device": self._names.name_of(line.device) or ""})
            for line in sorted(lines, key=lambda line: line.time, reverse=True)[:limit]
        ]

    def _statistics(self, names: list[str]) -> dict[str, ModelStatistics]:
        try:
            answers = self._ask_scopes(self._engine.scopes if names else [], _counts, names)
        except Unavailable:
            answers = {}
        now, found = self._storage.clock(), {}
        for name in names:
            counts: list[tuple[int, ...]] = []
            oldest, error = now, self._library.roster.broken.get(name)
            given = [answers.get(scope) for scope in self._scopes(name)]
            for answer in given:
                if isinstance(answer, str):
                    error = error or answer
                elif answer:
                    counts += answer.models.get(name, ())
                    oldest = min(oldest, answer.oldest_unread or now)
            totals = dict(zip(_COUNTED, map(sum, zip(*counts, strict=True)), strict=False))
            lag = (now - oldest) / times.SECOND
            found[name] = ModelStatistics(**totals, lag=lag, partial=None in given, error=error)
        return found

    def _scopes(self, name: str) -> list[Scope]:
        return [
            scope
            for scope in self._engine.scopes
            if name in scope.models(self._library.roster.lineup).running
        ]

    def _gather(
        self, question: Callable[..., Answer], name: str, *more: Any, device: int | None = None
    ) -> list[Answer]:
        """The answer of each pipeline that runs the model, or the device's instance of it."""
        scopes = [scope for scope in self._scopes(name) if device is None or scope.has(device)]
        answers, found = self._ask_scopes(scopes, question, name, *more), []
        for scope in scopes:
            if isinstance(answer := answers.get(scope, _STARTING), str):
                raise Unavailable(f"the model {name} cannot be shown now: {answer}")
            found.append(answer)
        return found

    def _ask_scopes(
        self, scopes: list[Scope], question: Callable[..., Answer], *arguments: Any
    ) -> dict[Scope, Answer | str]:
        """Text says why a pipeline gave no answer."""
        if len(scopes) == 1:
            nodes = [self._ask.at_leader(scopes[0].partition, scopes, question, *arguments)]
        else:
            nodes = self._ask.everywhere(scopes, question, *arguments) if scopes else []
        return {scope: answer for answers in nodes for scope, answer in answers.items()}

    def _answer(
        self, scopes: list[Scope], question: Callable[..., Answer], *arguments: Any
    ) -> dict[Scope, Answer | str]:
        # Counts are polled, and say themselves what is missing.
        with self._engine.held(0 if question is _counts else _PATIENCE) as duties:
            return {
                duty.scope: question(duty.pipeline, *arguments)
                if duty.pipeline
                else f"{type(duty.error).__name__}: {duty.error}"
                for duty in duties
                if duty.scope in scopes and (duty.pipeline or duty.error)
            }

    def _failure(self, failure: Failure) -> FailedInstance:
        shown = failure.model_dump(exclude={"model"})
        return FailedInstance(**shown | {"device": self._names.name_of(failure.device) or ""})


def _counts(pipeline: Pipeline, names: list[str]) -> _Counts:
    models: dict[str, list[tuple[int, ...]]] = {}
    for name in pipeline.lineup.running.keys() & names:
        dropped = pipeline.outflow.journals[name].dropped
        models[name] = [
            (*runner.counters(name), dropped * (at == 0)) for at, runner in enumerate(pipeline.runners.each)
        ]
    return _Counts(pipeline.inbox.oldest_unread() if models else None, models)


def _failures(pipeline: Pipeline, name: str, limit: int) -> list[Failure]:
    runners = pipeline.runners.each if name in pipeline.lineup.running else []
    return [failure for runner in runners for failure in runner.failures(name, limit)]


def _probe(pipeline: Pipeline, name: str, device: int) -> Probe | None:
    if name not in pipeline.lineup.running:
        raise Unavailable(f"the model {name} is still starting")
    return pipeline.runners.of(device).probe(name, device)


def _lines(pipeline: Pipeline, name: str, device: int | None, readings: bool, limit: int) -> list[Line]:
    journal = pipeline.outflow.journals.get(name) or Journal()
    lines = [*(journal.readings if readings else ()), *journal.actions]
    # Each worker reports what all instances alike send to a named device.
    distinct = {repr(line): line for line in lines if device in (None, line.device)}
    return sorted(distinct.values(), key=lambda line: line.time)[::-1][:limit]
