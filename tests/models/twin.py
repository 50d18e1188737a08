"""The slow, obvious twin of the driver: plain Python values, one device, every block at every instant.

It shares only the blocks' steps, which it runs uncompiled. It has no buffer and no clock.
"""

import copy
from types import SimpleNamespace

from fleetward.models import wires
from fleetward.models.block import Boxed, InputBlock, OutputBlock
from fleetward.models.engine.handles import Handles
from fleetward.models.steps import EARLIEST, NEVER, as_text
from fleetward.models.wires import BOOLEAN, FLOAT, PULSE, STRING

SILENT = object()
HANDLES = Handles()


def box(value):
    return wires.to_number(HANDLES.word(value))


class Ports:
    def __init__(self, values):
        vars(self).update(names=list(values), each=list(values.values()))

    def __getattr__(self, name):
        return self.each[self.names.index(name)]

    def __setattr__(self, name, value):
        self.each[self.names.index(name)] = value


class Running:
    def __init__(self, node, start):
        self.node, self.block = node, node.block
        self.ports = {port.name: port.type for port in self.block.ports()}
        self.latched = {name: False if kind is BOOLEAN else None for name, kind in self.ports.items()}
        self.state = SimpleNamespace(**copy.deepcopy(self.block.state()))
        self.wake = start if self.block.starts and not isinstance(self.block, InputBlock) else NEVER
        self.fresh, self.bad, self.momentary = set(), set(), set()

    def receive(self, port, value):
        kind, before = self.ports[port], self.latched[port]
        if kind is FLOAT:
            if isinstance(value, str | dict):
                self.bad.add(port)
                return
            self.bad.discard(port)
            value = float(value)
        elif kind is BOOLEAN:
            if isinstance(value, dict):
                self.momentary.add(port)
            value = isinstance(value, dict) or bool(value)
        elif kind is STRING:
            value = as_text(value)
        self.latched[port] = value
        repeated = type(value) is type(before) and repr(value) == repr(before)
        if kind is not PULSE or isinstance(value, dict) or not (repeated or value is False):
            self.fresh.add(port)

    def run(self, now):
        outputs = {}
        if self.fresh or self.wake <= now:
            wake = NEVER
            if not self.bad:
                wake, outputs = (self.compiled if self.block.implementation().compiled else self.python)(now)
            if wake < EARLIEST:
                wake, outputs = NEVER, {}
            self.wake = max(wake, now + 1)
        self.latched.update(dict.fromkeys(self.momentary, False))
        self.fresh, self.momentary = set(), set()
        return outputs

    def compiled(self, now):
        inputs = {n: float(v) if self.ports[n] is BOOLEAN else box(v) for n, v in self.latched.items()}
        params = {
            name: box(v.value)
            if isinstance(v, Boxed)
            else [box(b.value) for b in v]
            if isinstance(v, list)
            else v
            for name, v in self.block.constants().items()
        }
        out = Ports({port.name: SILENT for port in self.block.outputs})
        fresh = Ports({name: name in self.fresh for name in self.ports})
        wake = self.block.step(now, Ports(inputs), fresh, SimpleNamespace(**params), self.state, out)
        return wake, {
            port.name: bool(v) if self.block.output_type(port) is BOOLEAN else HANDLES.value(wires.to_word(v))
            for port, v in zip(self.block.outputs, out.each, strict=True)
            if v is not SILENT
        }

    def python(self, now):
        fresh, out = SimpleNamespace(**{name: name in self.fresh for name in self.ports}), SimpleNamespace()
        try:
            wake = self.block.implementation().step(
                now, SimpleNamespace(**self.latched), fresh, self.block, self.state, out
            )
        except ValueError:
            return NEVER, {}
        kinds = {port.name: self.block.output_type(port) for port in self.block.outputs}
        convert = {BOOLEAN: bool, FLOAT: float, PULSE: lambda value: {} if value is True else value}
        return wake, {
            name: convert.get(kinds[name], lambda same: same)(value)
            for name, value in vars(out).items()
            if value is not None
        }


def run(models, rows, start, end):
    """What one device's instances write, as model, block, time and effect. Each model follows its sources.

    `rows` are metric, time and value; of two for one metric and time, the later wins.
    """
    blocks = [(model, Running(node, start)) for model in models for node in model.nodes]
    written, now = [], EARLIEST
    while True:
        now = min([time for _, time, _ in rows if time > now] + [each.wake for _, each in blocks])
        if now > end:
            return written
        metrics = {metric: float(v) if type(v) is int else v for metric, time, v in rows if time == now}
        outputs = {}
        for model, each in blocks:
            if isinstance(each.block, InputBlock):
                metric = each.block.feeds()["source"].name
                outputs[model.name, each.node.name] = {"value": metrics[metric]} if metric in metrics else {}
                continue
            for port, source in each.node.sources.items():
                if source.port in outputs[model.name, source.block]:
                    each.receive(port, outputs[model.name, source.block][source.port])
            outputs[model.name, each.node.name] = given = each.run(now)
            if isinstance(each.block, OutputBlock) and "effect" in given:
                written.append((model.name, each.node.name, now, given["effect"]))
                metrics[each.block.target().name] = given["effect"]
