"""The driver's outer half: routes readings to instances, and keeps each device's clock and reorder buffer."""

from typing import Any

import numba
import numpy as np

from fleetward.models.engine.evaluation import (
    apart,
    emit,
    evaluate_inline,
    evaluate_until,
    inlined,
    next_work,
)
from fleetward.models.engine.memory import (
    bytes_at,
    call_back,
    chain_at,
    halves_at,
    instance_at,
    node_at,
    prefetch,
    routed_at,
    run_at,
    seldom_at,
    waiting_at,
    wire_at,
    words_at,
)
from fleetward.models.engine.records import NODE, PARAMETER_FAULT, ROUTED, WORD, Task, handle_type
from fleetward.models.steps import EARLIEST, NEVER, register_helpers
from fleetward.models.wires import BOXED, NAN_WORD
from fleetward.readings import Kind
from fleetward.times import MINUTE

_FEED, _FEED_SORTED, _POST, _REQUEUE, _ADVANCE, _FIND_DUE = map(int, Task)
_NUMBER, _EVENT = int(Kind.NUMBER), int(Kind.EVENT)
_NODE_SIZE, _ROUTED_SIZE = NODE.itemsize, ROUTED.itemsize
#: How many readings or instances ahead memory is asked for.
_AHEAD = 12
_CACHE_LINE = 64
#: A device whose clock is this far behind a value from outside gets it at once, and not when it is stale.
_LAGGING = MINUTE


@inlined
def _row(chain: Any, device: Any) -> int:
    slot = halves_at(chain.slots)[device] if device < chain.slots_size else -1
    return 0 if slot < 0 else chain.rows + slot * chain.row_size


@inlined
def _fetch_row(chain: Any, row: int, shallow: bool) -> None:
    prefetch(row)
    prefetch(row + _CACHE_LINE)
    end, row = row + (0 if shallow else min(chain.seldom, 2048)), row + 2 * _CACHE_LINE
    while row < end:
        prefetch(row)
        prefetch(row + _CACHE_LINE)
        row += 2 * _CACHE_LINE


@inlined
def _schedule(run: Any, chain: Any, row: int, work: int) -> None:
    instance = instance_at(row)
    due = NEVER if work == NEVER else work - instance.skew + run.delay
    if due < chain.due:
        chain.due = due
    words_at(chain.dues)[instance.slot] = due


@inlined
def _queue(run: Any, wire: int, row: int, time: int, value: int) -> None:
    """Puts a value into the reorder buffer, behind others of its time."""
    if not run.free:
        call_back(run.grow_pool, run.free)
    instance, pool, entry = instance_at(row), run.pool, run.free
    waiting = waiting_at(pool + entry)
    run.free, first = waiting.next, instance.first
    waiting.time, waiting.value, waiting.wire, waiting.next = time, value, wire, 0
    if not first:
        instance.first = instance.last = entry
    elif waiting_at(pool + instance.last).time <= time:
        waiting_at(pool + instance.last).next = entry
        instance.last = entry
    elif waiting_at(pool + instance.first).time > time:
        waiting.next, instance.first = instance.first, entry
    else:
        before = waiting_at(pool + instance.first)
        while waiting_at(pool + before.next).time <= time:
            before = waiting_at(pool + before.next)
        waiting.next, before.next = before.next, entry


@apart
def _restart(run: Any, chain: Any, row: int, time: int) -> None:
    """Starts an instance again at its device's first reading, which is older than the instance."""
    instance = instance_at(row)
    for at in range(chain.resettable // WORD, chain.seldom // WORD):
        words_at(row)[at] = words_at(chain.template)[at]
    instance.evaluated, instance.wake, instance.faults = EARLIEST, NEVER, 0
    for address in range(chain.nodes, chain.nodes_end, _NODE_SIZE):
        node = node_at(address)
        words_at(row + node.fault)[0] &= PARAMETER_FAULT
        instance.faults += words_at(row + node.fault)[0] != 0
        if node.starts and bytes_at(row + node.member)[0]:
            words_at(row + node.wake)[0] = instance.wake = time
    entry = instance.first
    while entry:
        waiting = waiting_at(run.pool + entry)
        waiting.time, entry = min(waiting.time, time), waiting.next


@apart
def _excuse(run: Any, chain: Any, row: int, time: int) -> None:
    """A reading after the server's downtime takes the clock over it. That stretch is nobody's silence."""
    instance, seldom = instance_at(row), seldom_at(row + chain.seldom)
    jump = time - run.uptime - instance.skew
    if jump > run.delay:
        evaluate_until(run, chain, row, instance.newest)
        shift = min(jump, seldom.excused)
        seldom.excused -= shift
        instance.wake = NEVER
        for timer in range(chain.timer_count):
            node = node_at(words_at(chain.timers)[timer])
            overdue, wake = words_at(row + node.state), words_at(row + node.wake)
            if node.silence and EARLIEST < overdue[0] < NEVER:
                overdue[0] += shift
                wake[0] = overdue[0]
            instance.wake = min(instance.wake, wake[0])


@inlined
def _date_own(run: Any, wire: Any, chain: Any, row: int, time: int) -> int:
    """When a device's own reading counts, or NEVER if it is late. It moves the device's clock."""
    instance = instance_at(row)
    if run.live and (wire.by_arrival or time > run.arrival + run.delay):
        # Readings that share a timestamp stay together, and those that do not stay apart.
        seldom = seldom_at(row + chain.seldom)
        again = time == seldom.future and instance.newest >= run.arrival
        seldom.future = time
        time = max(run.arrival, instance.newest + (not again), instance.evaluated + 1)
    if time > instance.newest:
        if instance.newest == EARLIEST and not instance.spoke:  # noqa: SIM102
            if time <= instance.evaluated or time < seldom_at(row + chain.seldom).began:
                _restart(run, chain, row, time)
        if chain.excusing and seldom_at(row + chain.seldom).excused:
            _excuse(run, chain, row, time)
        instance.newest = time
        if run.live:
            instance.skew = time - run.uptime
    if time <= instance.evaluated:
        emit(run, chain.late_sink, instance.device, time, 0, 0)
        return NEVER
    return time


@inlined
def _date_foreign(run: Any, wire: int, row: int, time: int) -> int:
    """When a value from outside the device counts. It is never late. NEVER stands for the device's clock."""
    instance = instance_at(row)
    if time == NEVER or (run.live and time > run.uptime + instance.skew + _LAGGING):
        time = run.uptime + instance.skew
        if instance.first and waiting_at(run.pool + instance.last).wire == wire:
            time = max(time, waiting_at(run.pool + instance.last).time + 1)
    return max(time, instance.evaluated + 1)


@apart
def _receive_foreign(run: Any, address: int, row: int, time: int, value: int) -> None:
    wire = wire_at(address)
    chain = chain_at(wire.chain)
    if wire.moves_clock and not (run.derived and run.live) and time != NEVER:
        time = _date_own(run, wire, chain, row, time)
    else:
        ahead = run.live and (wire.by_arrival or time > run.arrival + run.delay)
        time = _date_foreign(run, address, row, NEVER if ahead else time)
    if time != NEVER:
        if not run.live:
            evaluate_until(run, chain, row, time - 1)
        _queue(run, address, row, time, value)
    _schedule(run, chain, row, next_work(run, row))


@apart
def _broadcast(run: Any, address: int, time: int, value: int) -> None:
    wire = wire_at(address)
    chain = chain_at(wire.chain)
    stale = time < wire.newest and not wire.moves_clock and not wire.events
    if not stale:
        wire.newest, wire.value = min(time, run.arrival) if run.live else time, value
    for slot in range(chain.count):
        row = chain.rows + slot * chain.row_size
        if bytes_at(row + wire.member)[0] and not (stale and time <= instance_at(row).evaluated):
            _receive_foreign(run, address, row, time, value)


@inlined
def _is_chained(wire: Any, row: int) -> bool:
    """Whether, for this device, a model of the same chain writes what the wire feeds."""
    writer = wire.writers
    while words_at(writer)[0] and not bytes_at(row + words_at(writer)[0])[0]:
        writer += WORD
    return bool(words_at(writer)[0])


@inlined
def _receive(run: Any, address: int, row: int, time: int, value: int) -> None:
    wire = wire_at(address)
    chain = chain_at(wire.chain)
    if run.derived:
        if _is_chained(wire, row):
            return
        if run.live:
            _receive_foreign(run, address, row, time, value)
            return
    time = _date_own(run, wire, chain, row, time)
    work = next_work(run, row)
    if time != NEVER:
        # Its own instant stays open, for further readings of this delivery.
        limit = min(time - 1, run.uptime + instance_at(row).skew - run.delay) if run.live else time - 1
        if work <= limit:
            work = evaluate_inline(run, chain, row, limit)
        _queue(run, address, row, time, value)
    _schedule(run, chain, row, min(work, time))


@apart
def _receive_routed(run: Any, end: int) -> None:
    at, fetched = run.routed, (end - _AHEAD * _ROUTED_SIZE) * run.is_large
    while at < end:
        if at < fetched:
            coming = routed_at(at + _AHEAD * _ROUTED_SIZE)
            _fetch_row(chain_at(wire_at(coming.wire).chain), coming.row, run.live != 0)
            row = routed_at(at + _AHEAD // 3 * _ROUTED_SIZE).row
            prefetch(run.pool + instance_at(row).first if row else 0)
        routed = routed_at(at)
        if not routed.row:
            _broadcast(run, routed.wire, routed.time, routed.value)
        elif bytes_at(routed.row + wire_at(routed.wire).member)[0]:
            _receive(run, routed.wire, routed.row, routed.time, routed.value)
        at += _ROUTED_SIZE


@inlined
def _route(run: Any, at: int, device: Any, metric: Any, time: Any, value: Any, kind: Any) -> tuple[int, int]:
    """Finds the instances for readings from `at` on, before any is touched, so that the lookups overlap.

    Returns the next reading, and the end of what it has routed.
    """
    end, enough, routes, known = run.routed, run.routed_enough, words_at(run.routes), run.routes_size
    while at < len(time) and end < enough:
        index = np.uint64(at)  # unsigned, which spares each lookup the test for a negative index
        sender, is_event = np.int64(device[index]), kind[index] == _EVENT
        word = NAN_WORD if value[index] >= BOXED and kind[index] == _NUMBER else value[index]
        address = routes[metric[index]] if metric[index] < known else 0
        while address:
            wire = wire_at(address)
            row = _row(chain_at(wire.chain), sender) if wire.named < 0 else 0
            if (row or wire.named == sender) and wire.events == is_event:
                routed = routed_at(end)
                routed.wire, routed.row, routed.time, routed.value = address, row, time[index], word
                end += _ROUTED_SIZE
            address = wire.next
        at += 1
    return at, end


@apart
def _advance(run: Any) -> None:
    address = run.chains
    while address:
        chain = chain_at(address)
        if chain.due <= run.uptime:
            dues, least = words_at(chain.dues), NEVER
            for slot in range(chain.count):
                if dues[slot] <= run.uptime:
                    row = chain.rows + slot * chain.row_size
                    if run.is_large and slot + _AHEAD < chain.count:
                        _fetch_row(chain, row + _AHEAD * chain.row_size, False)
                        prefetch(run.pool + instance_at(row + _AHEAD // 2 * chain.row_size).first)
                    limit = run.uptime + instance_at(row).skew - run.delay
                    _schedule(run, chain, row, evaluate_inline(run, chain, row, limit))
                least = min(least, dues[slot])
            chain.due = least
        address = chain.next


@inlined
def _in_order(run: Any, device: Any, time: Any) -> bool:
    """Whether every instance would get its readings oldest first."""
    falls = 0
    for at in range(1, len(time)):
        falls += time[at] < time[at - 1]
    if falls == 0 or run.named:
        return falls == 0
    seen, size = words_at(run.seen), run.seen_size
    for at in range(len(time)):
        if device[at] < size:
            seen[device[at]] = EARLIEST
    for at in range(len(time)):
        if device[at] < size:
            if time[at] < seen[device[at]]:
                return False
            seen[device[at]] = time[at]
    return True


def _drive(handle: Any, task: int, device: Any, metric: Any, time: Any, value: Any, kind: Any) -> bool:
    run = run_at(handle[0].address)
    if task == _FEED and not _in_order(run, device, time):
        return False
    if task <= _FEED_SORTED:
        if run.live:
            _advance(run)
        done = 0
        while done < len(time):
            done, end = _route(run, done, device, metric, time, value, kind)
            _receive_routed(run, end)
    elif task == _FIND_DUE:
        run.due, address = NEVER, run.chains
        while address:
            run.due, address = min(run.due, chain_at(address).due), chain_at(address).next
    elif task != _ADVANCE:
        chain = chain_at(wire_at(run.wire).chain)
        for at in range(len(time)):
            row = _row(chain, np.int64(device[at]))
            if not row or not bytes_at(row + wire_at(run.wire).member)[0]:
                continue
            if task == _REQUEUE:
                _queue(run, run.wire, row, time[at], value[at])
                _schedule(run, chain, row, next_work(run, row))
            elif not (run.derived and _is_chained(wire_at(run.wire), row)):
                _receive_foreign(run, run.wire, row, time[at], value[at])
    if task == _ADVANCE or (run.live and task <= _FEED_SORTED):
        _advance(run)
    return True


def compile_driver() -> Any:
    """`drive(handle, task, device, metric, time, value, kind)`, compiled or loaded from the cache."""
    register_helpers()
    items = (numba.uint32, numba.uint32, numba.int64, numba.int64, numba.uint8)
    columns = [numba.types.Array(item, 1, "C", readonly=True, aligned=False) for item in items]
    signature = numba.boolean(numba.from_dtype(handle_type())[::1], numba.int64, *columns)
    return numba.njit(signature, cache=True, nogil=True, error_model="numpy")(_drive)
