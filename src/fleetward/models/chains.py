"""How models feed one another through the measurements, events and alarms that they write."""

import graphlib
import itertools
from collections.abc import Callable, Iterable

from fleetward.errors import Invalid
from fleetward.models.block import Channel
from fleetward.models.model import Model

#: Commands and shadow writes are not among them: those come back through the server, later.
_CHAINED = ("measurement", "event", "alarm")


def links(written: Channel, read: Channel) -> bool:
    """Whether what is written may be what is read."""
    if written.kind != read.kind or written.kind not in _CHAINED or read.name not in ("", written.name):
        return False
    return written.device is None or read.device is None or written.device == read.device


def links_within_instance(written: Channel, read: Channel) -> bool:
    return written.device is None and read.device is None and links(written, read)


def _producers(models: Iterable[Model], linked: Callable[[Channel, Channel], bool]) -> dict[str, list[str]]:
    models = sorted(models, key=lambda model: model.name)
    writers: dict[tuple[str, str], list[tuple[str, Channel]]] = {}
    for model in models:
        for written in model.writes:
            for name in (written.name, ""):
                writers.setdefault((written.kind, name), []).append((model.name, written))
    return {
        model.name: sorted(
            {
                name
                for read in model.reads
                for name, written in writers.get((read.kind, read.name), ())
                if linked(written, read)
            }
        )
        for model in models
    }


def check_chains(models: Iterable[Model]) -> list[Model]:
    """The models, each after those that feed it. A cycle is refused."""
    by_name = {model.name: model for model in models}
    try:
        order = graphlib.TopologicalSorter(_producers(by_name.values(), links)).static_order()
        return [by_name[name] for name in order]
    except graphlib.CycleError as error:
        cycle = error.args[1]
    steps = []
    for writer, reader in itertools.pairwise(cycle):
        shared = min(
            f"{written.kind} {written.name}"
            for written in by_name[writer].writes
            if any(links(written, read) for read in by_name[reader].reads)
        )
        steps.append(f"{writer} writes the {shared}, which {reader} reads")
    raise Invalid(f"the models form a cycle: {'; '.join(steps)}", cycle=cycle)


def upstream(model: Model, models: Iterable[Model]) -> list[Model]:
    """The models that feed this one, directly or not."""
    by_name = {each.name: each for each in (*models, model)}
    producers = _producers(by_name.values(), links)
    found = [model.name]
    for name in found:
        found.extend(producer for producer in producers[name] if producer not in found)
    return [by_name[name] for name in found[1:]]


def split(models: Iterable[Model]) -> list[tuple[Model, ...]]:
    """The groups of models that run as one graph, each model after those that feed it."""
    ordered = check_chains(models)
    group = {model.name: {model.name} for model in ordered}
    for name, producers in _producers(ordered, links_within_instance).items():
        merged = group[name].union(*(group[producer] for producer in producers))
        group.update(dict.fromkeys(merged, merged))
    chains: dict[str, list[Model]] = {}
    for model in ordered:
        chains.setdefault(min(group[model.name]), []).append(model)
    return [tuple(chain) for chain in chains.values()]
