"""What a backtest runs, fixed when it is asked for, so that later edits do not change its drawings."""

from collections.abc import Iterator
from typing import Any

from pydantic import JsonValue
from pyroaring import AbstractBitMap

from fleetward import times
from fleetward.errors import Invalid
from fleetward.fleet import Fleet
from fleetward.models import Document, Model, build, check_chains, upstream
from fleetward.monitoring.backtests.values import NewBacktest
from fleetward.monitoring.library import Library
from fleetward.monitoring.lineup import selections_of
from fleetward.monitoring.replay import Replay, Sources
from fleetward.values import Value

_EARLIEST = -100 * 365 * times.DAY


class Recipe(Value):
    document: Document
    arguments: dict[str, JsonValue]

    def build(self) -> Model:
        return build(self.document, self.arguments)


class Plan(Value):
    """Each side is a model, followed by those in production that feed it. A second side is for comparison."""

    sides: list[list[Recipe]]
    start: int
    end: int
    warm_up: bool

    def replays(
        self, sources: Sources, end: int, among: AbstractBitMap | None = None
    ) -> Iterator[tuple[Model, Replay]]:
        for side in self.sides:
            models = [each.build() for each in side]
            start = self.start - self.warm_up * sum(model.warm_up for model in models)
            yield models[0], Replay(sources, models, start, end, among)


def plan(request: NewBacktest, library: Library, fleet: Fleet, now: int) -> tuple[Plan, int | None]:
    """Also returns the version that is being tested, if it is a stored one."""
    end = min(now if request.end is None else request.end, now)
    if not _EARLIEST < request.start < end:
        raise Invalid("a backtest must start before it ends, and in the past")
    version = None
    if request.document is None:
        stored = library.version(request.model or "", request.version)
        version, recipes = stored.version, [(stored.document, stored.arguments | request.arguments)]
    else:
        recipes = [(request.document, request.arguments)]
    if request.against is not None:
        other = library.version(recipes[0][0].name, request.against)
        recipes.append((other.document, other.arguments))
    sides = [_side(document, arguments, request.devices, library, fleet) for document, arguments in recipes]
    warm_up = request.write if request.warm_up is None else request.warm_up
    return Plan(sides=sides, start=request.start, end=end, warm_up=warm_up), version


def _side(
    document: Document, arguments: dict[str, Any], devices: Any, library: Library, fleet: Fleet
) -> list[Recipe]:
    if devices is not None:
        document = document.model_copy(update={"devices": devices})
    model = build(document, arguments)
    models = [model, *upstream(model, library.roster.lineup.production)]
    check_chains(models)
    for selection in selections_of(model).values():
        fleet.selections.check(selection)
    return [Recipe(document=each.document, arguments=dict(each.arguments)) for each in models]
