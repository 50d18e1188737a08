"""When devices connect and check in, on any node.

Every node keeps all of it, in memory alone, and a node that joins copies it from an older one. A wave cannot
pass on a window from before the record began, so stopping every node costs time and never lets a release
through unseen.
"""

import threading
from collections import deque
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleetward.rollouts.gates.evidence import Contact, Devices, Times
from fleetward.times import DAY

#: The newest connections that are remembered, at 12 bytes each.
KEPT_CONNECTS = 4_000_000
#: A device's longest gap counts half as much after this time.
GAP_HALF_LIFE = 2 * DAY

_ROW = np.dtype(
    [
        ("connected", np.bool_),
        ("first", np.int64),
        ("last", np.int64),
        ("usual_gap", np.int64),
        ("cut_off", np.int64),
    ]
)


class Sign(IntEnum):
    CHECK_IN = 0
    CONNECT = 1
    DISCONNECT = 2
    #: A disconnection that the device's server caused.
    CUT_OFF = 3


class Copy(NamedTuple):
    since: int
    rows: NDArray[np.void]
    connects: list[tuple[Devices, Times]]


class Contacts:
    def __init__(self, since: int) -> None:
        self.since = since
        self._lock = threading.Lock()
        self._new: deque[tuple[int, int, int]] = deque()
        self._rows = np.zeros(0, _ROW)
        self._connects: deque[tuple[Devices, Times]] = deque()
        self._kept = 0

    def note(self, device: int, sign: Sign, time: int) -> None:
        """Only queues the sign, since the state's writer calls it."""
        self._new.append((device, sign, time))

    def contact(self, devices: Devices) -> Contact:
        with self._lock:
            self._make_room(int(devices.max(initial=0)))
            rows = self._rows[devices]
        return Contact(rows["connected"], rows["first"], rows["last"], rows["usual_gap"], rows["cut_off"])

    def connects(self, start: int) -> tuple[Devices, Times]:
        with self._lock:
            batches = [batch for batch in self._connects if batch[1][-1] >= start]
        who = np.concatenate([np.zeros(0, np.uint32), *(batch[0] for batch in batches)])
        when = np.concatenate([np.zeros(0, np.int64), *(batch[1] for batch in batches)])
        return who[when >= start], when[when >= start]

    def copy(self) -> Copy:
        self.absorb()
        with self._lock:
            return Copy(self.since, self._rows.copy(), list(self._connects))

    def adopt(self, fetch: Callable[[], Copy]) -> None:
        """Takes over a longer record, which holds all signs noted before `fetch` and none noted after."""
        with self._lock:
            copy = fetch()
            if copy.since >= self.since:
                return
            self.since, self._rows, self._connects = copy.since, copy.rows.copy(), deque(copy.connects)
            self._kept = sum(len(who) for who, _ in copy.connects)
            last, signs = self._rows["last"], [self._new.popleft() for _ in range(len(self._new))]
            self._new.extend(sign for sign in signs if sign[0] >= len(last) or sign[2] > last[sign[0]])

    def absorb(self) -> None:
        """Takes in the signs noted so far."""
        with self._lock:
            if not self._new:
                return
            signs = np.array([self._new.popleft() for _ in range(len(self._new))])
            device, sign, time = signs[np.argsort(signs[:, 2], kind="stable")].T
            self._make_room(int(device.max()))
            left, counted = np.arange(len(device)), sign == Sign.CONNECT
            while len(left):
                _, firsts = np.unique(device[left], return_index=True)
                now = left[firsts]
                rows = self._rows[device[now]]
                came_back = (rows["cut_off"] > 0) & (rows["cut_off"] == rows["last"])
                counted[now] &= ~came_back
                self._apply(device[now], sign[now], time[now])
                left = np.delete(left, firsts)
            self._remember(device[counted].astype(np.uint32), time[counted])

    def _apply(self, device: Times, sign: Times, time: Times) -> None:
        """At most one sign for each device."""
        rows = self._rows[device]
        elapsed = np.where(rows["first"] > 0, np.maximum(time - rows["last"], 0), 0)
        faded = rows["usual_gap"] * 0.5 ** (elapsed / GAP_HALF_LIFE)
        rows["usual_gap"] = np.maximum(faded, np.where(rows["connected"], 0, elapsed))
        rows["connected"] = np.where(sign == Sign.CHECK_IN, rows["connected"], sign == Sign.CONNECT)
        rows["first"] = np.where(rows["first"] > 0, rows["first"], time)
        rows["last"] = np.maximum(rows["last"], time)
        rows["cut_off"] = np.where(sign == Sign.CUT_OFF, time, rows["cut_off"])
        self._rows[device] = rows

    def _remember(self, who: Devices, when: Times) -> None:
        if not len(who):
            return
        self._kept += len(who)
        if self._connects and len(self._connects[-1][0]) < 10_000:
            earlier_who, earlier_when = self._connects.pop()
            who, when = np.concatenate([earlier_who, who]), np.concatenate([earlier_when, when])
        self._connects.append((who, when))
        while self._kept > KEPT_CONNECTS:
            _, forgotten = self._connects.popleft()
            self._kept -= len(forgotten)
            self.since = int(forgotten[-1])

    def _make_room(self, device: int) -> None:
        if device >= len(self._rows):
            self._rows = np.concatenate(
                [self._rows, np.zeros(device + device // 4 + 1 - len(self._rows), _ROW)]
            )
