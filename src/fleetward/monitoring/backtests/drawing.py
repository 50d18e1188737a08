"""One device's inputs, outputs and alarms in a backtest, thinned for a chart.

Nothing of this is stored: the device is replayed, which gives the same outputs at any zoom.
"""

from collections import defaultdict
from functools import partial

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

from fleetward import times
from fleetward.errors import Invalid, NotFound
from fleetward.models import Model
from fleetward.monitoring.backtests.job import shown_alarm
from fleetward.monitoring.backtests.plan import Plan
from fleetward.monitoring.backtests.tally import Tally
from fleetward.monitoring.backtests.values import Drawing, Trace
from fleetward.monitoring.journal import written_names
from fleetward.monitoring.replay import Sources
from fleetward.readings import Readings

_ALARMS_DRAWN = 5_000
_NEVER = np.iinfo(np.int64).max


class _Envelope:
    """The least and greatest value in each of so many equal spans of time."""

    def __init__(self, start: int, end: int, points: int) -> None:
        self._start, self._end, self._width = start, end, -((start - end) // points)
        self.first = np.full(points, _NEVER)
        self.least, self.most = np.full(points, np.inf), np.full(points, -np.inf)

    def add(self, readings: Readings, rows: NDArray[np.bool_]) -> None:
        rows = (
            rows & (readings.time >= self._start) & (readings.time < self._end) & np.isfinite(readings.value)
        )
        time, value = readings.time[rows], readings.value[rows]
        spans = (time - self._start) // self._width
        np.minimum.at(self.first, spans, time)
        np.minimum.at(self.least, spans, value)
        np.maximum.at(self.most, spans, value)

    def trace(self, name: str, device: str, block: str | None, against: bool) -> Trace:
        used = self.first != _NEVER
        time, least, most = self.first[used] / times.MILLISECOND, self.least[used], self.most[used]
        return Trace(
            name=name,
            device=device,
            block=block,
            against=against,
            time=time.tolist(),
            min=least.tolist(),
            max=most.tolist(),
        )


def draw(sources: Sources, plan: Plan, name: str, start: int | None, end: int | None, points: int) -> Drawing:
    start, end = (
        max(plan.start if start is None else start, plan.start),
        min(plan.end if end is None else end, plan.end),
    )
    if start >= end:
        raise Invalid("that range is outside the backtest's period")
    names = sources.fleet.names
    device = names.require(name)
    envelopes: dict[tuple[str, str, str | None, bool], _Envelope] = defaultdict(
        partial(_Envelope, start, end, points)
    )
    alarms, drawn = [], False
    for side, (model, replay) in enumerate(plan.replays(sources, end, BitMap([device]))):
        members = replay.members(model.name)
        if device not in members:
            continue
        drawn, written = True, written_names(model)
        inputs = [each for each in _inputs(sources, model, name) if (*each[:2], None, False) not in envelopes]
        tally = Tally(model, members, start, end, fingerprints=False)
        for stretch in replay.run(replay.shares()[0]):
            fed, own = stretch.readings, tally.add(stretch)
            for metric, source, metric_id, source_id in inputs if len(fed) else ():
                envelopes[metric, source, None, False].add(
                    fed, (fed.metric == metric_id) & (fed.device == source_id)
                )
            for output in np.flatnonzero(np.bincount(own.output)).tolist():
                block, rows = own.outputs[output].block, (own.output == output) & (own.trigger == device)
                envelopes[written[block], name, block, side > 0].add(own.readings, rows)
        tally.finish()
        theirs = [episode for episode in tally.listed if episode.raised.trigger == device]
        alarms += [shown_alarm(episode, names.name_of, side > 0) for episode in theirs[:_ALARMS_DRAWN]]
    if not drawn:
        raise NotFound(f"{name!r} is not among the devices of this backtest")
    traces = [trace for key, envelope in envelopes.items() if (trace := envelope.trace(*key)).time]
    return Drawing(start=start, end=end, traces=traces, alarms=alarms)


def _inputs(sources: Sources, model: Model, device: str) -> list[tuple[str, str, int | None, int | None]]:
    """The name and the id of each metric that the model reads, and of the device that sends it."""
    read = sorted({(each.name, each.device or device) for each in model.reads if each.kind == "measurement"})
    return [
        (metric, source, sources.telemetry.metrics.id_of(metric), sources.fleet.names.id_of(source))
        for metric, source in read
    ]
