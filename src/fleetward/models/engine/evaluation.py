"""The driver's inner half: evaluates one instance of a chain, an instant at a time.

At each instant the readings and timers that are due mark their blocks. Blocks lie in order, each after its
sources, so one pass runs each marked block once and marks what its outputs feed. `row` is the address of
the instance. Fields are read before anything is stored through them, so that no load waits for a
store's address. The slow twin of this file and of `driver.py` is in the tests.
"""

from collections.abc import Callable
from typing import Any, cast

import numba

from fleetward.models import wires
from fleetward.models.block import MAX_PORTS
from fleetward.models.engine.memory import (
    bytes_at,
    call_back,
    call_step,
    halves_at,
    instance_at,
    node_at,
    waiting_at,
    wire_at,
    words_at,
)
from fleetward.models.engine.records import NODE, STEP_FAULT, TIMER_STREAK, WIRE, WORD, offset
from fleetward.models.steps import EARLIEST, NEVER, Function
from fleetward.models.wires import BOXED, FALSE_WORD, ONE_WORD, PROPERTIES, SILENT_WORD, TRUE_WORD, Conversion

_NODE_SIZE, _WIRE_SIZE = NODE.itemsize, WIRE.itemsize
_FRESH, _OUT = offset(NODE, "fresh"), offset(NODE, "out")
_COPY, _NUMBER, _RISE, _CHANGE, _TRUTH, _BOX, _CHAIN, _EFFECT = map(int, Conversion)

#: Once `TIMER_STREAK` timers have fired in a row, they skip the rest of a gap so many times as long again.
_HOPELESS = 50


def _part(inline: bool) -> Callable[[Function], Function]:
    """For a function of the driver, which only compiled code calls."""
    bare = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Any, numba.njit(error_model="numpy", forceinline=inline, **bare))  # type: ignore[no-any-return]


inlined, apart = _part(inline=True), _part(inline=False)


@inlined
def emit(run: Any, sink: int, device: int, now: int, value: int, time: int) -> None:
    if run.emitted == run.capacity:
        call_back(run.grow_effects, run.capacity)
    at = run.emitted
    words_at(run.counts)[sink] += 1
    halves_at(run.sinks)[at] = sink
    halves_at(run.devices)[at] = device
    words_at(run.evaluated)[at] = now
    words_at(run.values)[at] = value
    words_at(run.times)[at] = time
    run.emitted = at + 1


@inlined
def feed(wire: Any, row: int, value: int) -> None:
    """Hands a value to an input block, unless the device has left its selection."""
    latch, fresh, target = wire.latch + (row & wire.in_row), wire.fresh, wire.target
    if bytes_at(row + wire.member)[0]:
        words_at(latch)[0], bytes_at(fresh)[0], node_at(target).dirty = value, 1, 1


@inlined
def _fail(run: Any, node: Any, row: int, now: int, bit: int, cause: int) -> None:
    fault = words_at(row + node.fault)
    if not fault[0] & bit:
        instance_at(row).faults += fault[0] == 0
        fault[0] |= bit
        emit(run, node.sink, instance_at(row).device, now, cause, bit)


@inlined
def _recover(node: Any, row: int, bit: int) -> None:
    fault = words_at(row + node.fault)
    if fault[0] & bit:
        fault[0] &= ~bit
        instance_at(row).faults -= fault[0] == 0


@inlined
def _carry(run: Any, wire: Any, row: int, now: int) -> None:
    conversion, source, latch = wire.conversion, words_at(wire.source), words_at(row + wire.latch)
    fresh, target, value = bytes_at(wire.fresh), node_at(wire.target), source[0]
    if value == SILENT_WORD:
        return
    if wire.last:
        source[0] = SILENT_WORD
    if conversion == _COPY:
        pass
    elif conversion == _NUMBER:
        if value >= BOXED:
            if value != TRUE_WORD and value != FALSE_WORD:
                _fail(run, target, row, now, 1 << wire.port, value)
                return
            value = ONE_WORD if value == TRUE_WORD else 0
        if instance_at(row).faults:
            _recover(target, row, 1 << wire.port)
    elif conversion <= _CHANGE:
        before, latch[0] = latch[0], value
        off = 0 if conversion == _RISE else FALSE_WORD
        if (value == before and value < PROPERTIES) or value == off:
            return
        words_at(row + wire.fired)[0] = now
    elif conversion == _TRUTH:
        if value >= PROPERTIES:
            target.momentary |= 1 << wire.port
            words_at(row + wire.fired)[0] = now
        value = 0 if value << 1 == 0 or value == FALSE_WORD or value == wires.TEXT else ONE_WORD
    elif conversion == _BOX:
        value = FALSE_WORD + (value != 0)
    elif conversion == _CHAIN:
        feed(wire, row, value)
        return
    else:
        instance_at(row).spoke = 1
        emit(run, wire.sink, instance_at(row).device, now, value, source[1])
        source[1] = SILENT_WORD
        return
    latch[0], fresh[0], target.dirty = value, 1, 1


@inlined
def _step(run: Any, address: int, row: int, now: int) -> int:
    """Returns when the block wants waking. A block that has failed sleeps until its input is good."""
    node = node_at(address)
    faulty = instance_at(row).faults != 0
    if faulty and words_at(row + node.fault)[0] & ~STEP_FAULT:
        return NEVER
    params = node.params + (row & node.own_params)
    wake: int = call_step(
        node.step, (now, row + node.inputs, address + _FRESH, params, row + node.state, address + _OUT)
    )
    if wake < EARLIEST:
        _fail(run, node, row, now, STEP_FAULT, wake)
        for port in range(MAX_PORTS):
            words_at(address + _OUT)[port] = SILENT_WORD
        return NEVER
    if faulty:
        _recover(node, row, STEP_FAULT)
    return wake


@inlined
def _after_step(node: Any, row: int, now: int, wake: int) -> bool:
    """Ends the truth of pulses, and sets the block's timer. Returns whether that has changed."""
    port = 0
    while node.momentary:
        if node.momentary & 1:
            words_at(row + node.inputs)[port] = 0
        node.momentary >>= 1
        port += 1
    if node.wake and (wake != words_at(row + node.wake)[0] or wake <= now):
        words_at(row + node.wake)[0] = min(max(wake, now + 1), NEVER)
        return True
    return False


@inlined
def _evaluate(run: Any, chain: Any, row: int, now: int) -> None:
    instance = instance_at(row)
    wakes = words_at(row + chain.wakes)
    rescheduled = instance.wake <= now
    if rescheduled:
        for timer in range(chain.timer_count):
            if wakes[timer] <= now:
                node_at(words_at(chain.timers)[timer]).dirty = 1
    address, end = chain.nodes, chain.nodes_end
    while address < end:
        node = node_at(address)
        if node.dirty:
            at, last = node.wires, node.wires_end
            node.dirty = 0
            if node.step:
                wake = _step(run, address, row, now)
                words_at(address + _FRESH)[0] = words_at(address + _FRESH + WORD)[0] = 0
                if node.wake | node.momentary:
                    rescheduled |= _after_step(node, row, now, wake)
            while at < last:
                _carry(run, wire_at(at), row, now)
                at += _WIRE_SIZE
        address += _NODE_SIZE
    if rescheduled:
        wake = NEVER
        for timer in range(chain.timer_count):
            wake = min(wake, wakes[timer])
        instance.wake = wake
    instance.evaluated = now
    chain.evaluations += 1


@inlined
def next_work(run: Any, row: int) -> int:
    instance = instance_at(row)
    time: int = instance.wake
    return min(time, waiting_at(run.pool + instance.first).time) if instance.first else time


@inlined
def evaluate_inline(run: Any, chain: Any, row: int, limit: int) -> int:
    """Evaluates every instant with a reading or a timer, up to and including `limit`. Returns the next."""
    instance = instance_at(row)
    streak = streak_began = 0
    while True:
        now = next_work(run, row)
        if now > limit:
            return now
        streak += 1
        while instance.first:
            entry, free = instance.first, run.free
            waiting = waiting_at(run.pool + entry)
            if waiting.time > now:
                break
            following = waiting.next
            feed(wire_at(waiting.wire), row, waiting.value)
            instance.first, waiting.next, run.free = following, free, entry
            streak = 0
        _evaluate(run, chain, row, now)
        if not streak:
            continue
        if streak == 1:
            streak_began = now
        elif streak == TIMER_STREAK:
            streak = 0
            until = min(limit, waiting_at(run.pool + instance.first).time) if instance.first else limit
            if (until - now) // _HOPELESS > now - streak_began:
                wakes = words_at(row + chain.wakes)
                for timer in range(chain.timer_count):
                    wakes[timer] = max(wakes[timer], until)
                instance.wake = max(instance.wake, until)


@apart
def evaluate_until(run: Any, chain: Any, row: int, limit: int) -> None:
    """For all but the two hottest callers, to keep the code small."""
    evaluate_inline(run, chain, row, limit)
