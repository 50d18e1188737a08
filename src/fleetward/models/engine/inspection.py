"""What a runner shows of its instances: the values on wires, failures and counts."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from pydantic import JsonValue

from fleetward.models import wires
from fleetward.models.engine.chain import Chain, Slots
from fleetward.models.engine.core import Core
from fleetward.models.engine.layout import Place
from fleetward.models.engine.records import PARAMETER_FAULT, STEP_FAULT
from fleetward.models.steps import EARLIEST, as_text
from fleetward.models.wires import BOOLEAN, Wire
from fleetward.values import Instant, Value


class Failure(Value):
    model: str
    device: int
    block: str
    port: str | None
    cause: str
    since: Instant | None


class ProbedWire(Value):
    """`value` is the last to arrive at this input: null if none has, and its properties for a pulse."""

    block: str
    port: str
    source: str
    type: Wire
    value: JsonValue
    time: Instant | None  # of the last pulse


class Probe(Value):
    clock: Instant | None  # the last instant that was evaluated
    wires: list[ProbedWire]
    failures: list[Failure]


class Counters(NamedTuple):
    """`evaluations`, `late` and `waiting` are shared by the models of a chain."""

    instances: int
    evaluations: int
    outputs: int
    late: int
    failed: int
    waiting: int


def failed_slots(chain: Chain, model: str) -> Slots:
    [slots] = chain.heads["faults"].nonzero()
    if len(slots):
        own = chain.rows[slots, chain.layout.faults_of(model)].any(axis=1)
        slots = slots[own & chain.membership(model)[slots]]
    return slots


def failures(core: Core, chain: Chain, model: str, slots: Slots) -> Iterator[Failure]:
    core.outlet.note_failures()
    places, faults = chain.layout.of(model), chain.rows[slots, chain.layout.faults_of(model)]
    for column in np.flatnonzero(faults.any(axis=0)):
        place, faulty = places[column], slots[faults[:, column] != 0]
        name = place.node.name
        ports: dict[int, str | None] = {1 << index: port.name for index, port in enumerate(place.ports)}
        ports |= {STEP_FAULT: None, PARAMETER_FAULT: None}
        for device, fault in zip(
            chain.heads["device"][faulty].tolist(), chain.rows[faulty, place.fault].tolist(), strict=True
        ):
            for bit, port in ports.items():
                if fault & bit == PARAMETER_FAULT:
                    since, cause = (
                        None,
                        str(chain.graph.configure(place, chain.parameters[model].get(device, {}))),
                    )
                elif fault & bit:
                    since, cause = core.outlet.causes[model, name, device, bit]
                else:
                    continue
                yield Failure(model=model, device=device, block=name, port=port, cause=cause, since=since)


def probe(core: Core, chain: Chain, model: str, slot: int) -> Probe:
    row, evaluated = chain.rows[slot].tolist(), int(chain.heads["evaluated"][slot])
    return Probe(
        clock=None if evaluated == EARLIEST else evaluated,
        wires=[
            _wire(core, place, port, row) for place in chain.layout.of(model) for port in place.node.sources
        ],
        failures=list(failures(core, chain, model, np.array([slot]))),
    )


def _wire(core: Core, place: Place, port: str, row: list[int]) -> Any:
    """The fields of a `ProbedWire`."""
    index, source = place.port_index[port], place.block.sources[port]
    word, target = row[place.inputs + index], place.ports[index].type
    value: Any = core.handles.value(word)
    if target is BOOLEAN:
        value = None if word == wires.UNSET_WORD else bool(value)
    elif source is BOOLEAN and value is not None:
        value = bool(value)
    elif isinstance(value, float) and not math.isfinite(value):
        value = as_text(value)
    fired = row[place.fired[port]] if port in place.fired else EARLIEST
    return {
        "block": place.node.name,
        "port": port,
        "source": str(place.node.sources[port]),
        "type": source,
        "value": value,
        "time": None if fired == EARLIEST else fired,
    }


def counters(core: Core, chain: Chain, model: str) -> Counters:
    return Counters(
        instances=int(np.count_nonzero(chain.membership(model))),
        evaluations=chain.record.evaluations,
        outputs=core.outlet.outputs[model],
        late=core.outlet.late[model],
        failed=len(failed_slots(chain, model)),
        waiting=len(core.waiting(chain)[0]),
    )
