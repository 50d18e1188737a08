"""Small ways to build a model and play readings to it. Times are seconds from `START`."""

import json
import math

import numpy as np
import pyarrow as pa

from fleetward.models import Document, LocalNames, Runner, build
from fleetward.models.document import read_data
from fleetward.readings import Kind, Readings
from fleetward.times import SECOND

START = 1_780_000_000 * SECOND
#: As a reading, an event without properties.
P = {}


def at(seconds):
    return START + round(seconds * SECOND)


def since_start(time):
    return (time - START) / SECOND


def model(blocks, name="test", arguments=None, **rest):
    """`blocks` is a mapping, or its YAML."""
    if isinstance(blocks, str):
        blocks = read_data(blocks, "blocks")
    return build(Document(name=name, blocks=blocks, **rest), arguments)


def readings(names, rows):
    """From rows of device, metric, seconds and a value, which for an event is a dict."""
    kinds = {bool: Kind.BOOLEAN, str: Kind.TEXT, dict: Kind.EVENT}
    values = [row[3] for row in rows]
    texts = [json.dumps(v) if isinstance(v, dict) else v if isinstance(v, str) else None for v in values]
    return Readings(
        np.array([row[0] for row in rows], np.uint32),
        np.array([names.metric_id(row[1]) for row in rows], np.uint32),
        np.array([at(row[2]) for row in rows], np.int64),
        np.array([math.nan if isinstance(v, str | dict) else v for v in values], np.float64),
        np.array([kinds.get(type(v), Kind.NUMBER) for v in values], np.uint8),
        pa.array(texts, pa.string()) if any(text is not None for text in texts) else None,
    )


class Bench:
    """A runner, and all that it has put out."""

    def __init__(self, *models, devices=(0,), names=None, **options):
        self.names = names or LocalNames()
        for device in range(10):
            self.names.device_id(f"d{device}")
        self.models, self.options = models, options
        self.runner = Runner(self.names, START, **options)
        self.runner.load(models)
        for each in models:
            for key in each.selections:
                self.runner.set_members(each.name, key, devices)
        self.written, self.actions, self.late = [], [], []

    def send(self, *rows, arrival=None, **options):
        """Live, the rows arrive at the time of the last of them, unless `arrival` says otherwise."""
        arrival = rows[-1][2] if arrival is None else arrival
        if self.options.get("live", True):
            self.tick(arrival)
        self.runner.feed(readings(self.names, rows), at(arrival), **options)
        return self.collect()

    def tick(self, until):
        """A tick each second up to then."""
        if self.options.get("live", True):
            for now in range(self.runner.now + SECOND, at(until), SECOND):
                self.runner.advance(now)
        self.runner.advance(at(until))
        return self.collect()

    def collect(self):
        effects = self.runner.take()
        rows = effects.readings
        for index in range(len(rows)):
            is_event = rows.kind[index] == Kind.EVENT
            value = json.loads(rows.text[index].as_py()) if is_event else float(rows.value[index])
            metric = self.names.metrics[rows.metric[index]]
            self.written.append((int(rows.device[index]), metric, since_start(int(rows.time[index])), value))
        self.actions += effects.actions
        for late in effects.late:
            self.late += [(int(d), since_start(int(t))) for d, t in zip(late.device, late.time, strict=True)]
        return self

    def restart(self):
        saved = self.runner.snapshot()
        self.runner = Runner(self.names, 0, **self.options)
        self.runner.load(self.models)
        self.runner.restore(saved)
        return self

    def series(self, metric, device=0):
        return {time: value for d, m, time, value in self.written if (d, m) == (device, metric)}

    def done(self):
        return [(action.kind, action.device, since_start(action.time)) for action in self.actions]


def play(kind, inputs, output="", until=None, **parameters):
    """What one block gives on an output, by time, for `{port: {time: value}}`. A dict is a pulse."""
    blocks = {
        port: {"type": "event", "event": port}
        if all(isinstance(value, dict) for value in values.values())
        else {"type": "measurement", "metric": port}
        for port, values in inputs.items()
    }
    blocks["tested"] = {"type": kind, "inputs": {port: port for port in inputs}, **parameters}
    blocks["seen"] = {"type": "logger", "inputs": {"value": f"tested.{output}".rstrip(".")}}
    rows = [(0, port, time, value) for port, values in inputs.items() for time, value in values.items()]
    bench = Bench(model(blocks), live=False)
    if rows:
        bench.send(*rows)
    bench.tick(max(row[2] for row in rows) if until is None else until)
    failures = [failure.cause for failure in bench.runner.failures("test")]
    return failures[0] if failures else {since_start(each.time): _value(each.text) for each in bench.actions}


def _value(text):
    try:
        return json.loads(text)
    except ValueError:
        return text
