"""Makes checkpoints for new scopes out of those for others, and loses no state.

That is needed when a single node's data enters a cluster, when a cluster's is restored on a single node,
and when an edit moves a model to or from the fleet-wide scope. Each old checkpoint has its own place in the
log, so all are first run to one place.
"""

from collections.abc import Iterable

from pyroaring import BitMap

from fleetward.monitoring.journal import Journal
from fleetward.monitoring.lineup import Lineup, Running
from fleetward.monitoring.live.checkpoints import Checkpoint, SavedRun
from fleetward.monitoring.live.inbox import Ends
from fleetward.monitoring.live.parts import Parts
from fleetward.monitoring.live.pipeline import Pipeline
from fleetward.monitoring.live.scopes import Scope


def rearrange(parts: Parts, scopes: Iterable[Scope]) -> None:
    old = [Pipeline(parts, scope, saved) for scope, saved in parts.checkpoints.load_all().items()]
    _, (heads, signal, _), lineup = parts.present()
    for pipeline in old:
        pipeline.run_to(Ends(heads, signal))
    time = max(pipeline.time for pipeline in old)
    for pipeline in old:
        pipeline.advance(time)
    ended = [pipeline.checkpoint() for pipeline in old]
    del old
    states = [state for each in ended for state in each.states]
    new = {}
    for scope in scopes:
        together = Checkpoint(heads, time, signal, _runs(scope, lineup, ended), states, lineup.layout)
        pipeline = Pipeline(parts, scope, together, own=False)
        pipeline.follow(lineup)
        # An old pipeline that lagged may not have started a model that the others had.
        for running in pipeline.lineup.running.values():
            pipeline.members.update(running)
        new[scope] = pipeline.checkpoint()
    parts.checkpoints.replace_all(new)


def _runs(scope: Scope, lineup: Lineup, ended: list[Checkpoint]) -> dict[str, SavedRun]:
    runs = {}
    for name, running in scope.models(lineup).running.items():
        saved = [
            each.runs[name] for each in ended if name in each.runs and each.runs[name].run == running.run
        ]
        if saved:
            runs[name] = _joined(scope, running, saved)
    return runs


def _joined(scope: Scope, running: Running, saved: list[SavedRun]) -> SavedRun:
    journal = Journal()
    for each in saved:
        journal.add_journal(each.journal, scope.has)
    is_edited = any(each.version != running.version for each in saved)
    members = {
        key: BitMap().union(*(BitMap.deserialize(each.members[key]) for each in saved)).serialize()
        for key in (() if is_edited else running.selections)
    }
    return SavedRun(running.run, running.version, journal, members)
