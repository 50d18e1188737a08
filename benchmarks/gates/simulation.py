"""One rollout with default waves on a simulated fleet, judged by the server's own gate code."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from benchmarks.gates.fleets import MINUTES
from fleetward.rollouts.gate_settings import GateSettings, Watch
from fleetward.rollouts.gates.evidence import Contact, Grid, Trial
from fleetward.rollouts.gates.inspection import inspect, next_due
from fleetward.rollouts.gates.judgement import judge
from fleetward.rollouts.gates.ledger import Ledger
from fleetward.rollouts.gates.verdicts import Verdict
from fleetward.times import HOUR, MINUTE

SOAK = 60
GIVE_UP = 12 * 60
NEVER = 10 * MINUTES


@dataclass(frozen=True)
class Release:
    fault: str | None = None  # silence, loop, shift, alarm or install
    hits: float = 1  # the share of devices
    shift: float = 1  # in each device's own standard deviations
    common_shift: float = 0  # what happens to the whole fleet in mid-rollout, in the median deviation


@dataclass
class Outcome:
    end: str  # halted, held or completed
    exposed: float  # the share of the fleet that had started
    wave: int
    minutes: float
    aws_aborts: bool
    verdict: Verdict


class Rollout:
    """Is also the gates' `Evidence`. Its own times are minutes."""

    since = 0

    def __init__(self, fleet, release, random, settings=None):
        self.fleet, self.release, self.random = fleet, release, random
        self.settings = settings or GateSettings(watch=(Watch(metric="metric"),))
        size = fleet.size
        self.begin = random.uniform(24 * 60, MINUTES - GIVE_UP - 2 * SOAK)
        self.started = np.full(size, float(NEVER))
        self.wave_of = np.zeros(size, np.int64)
        self.takes = random.uniform(1, 4, size)
        self.hit = (random.random(size) < release.hits) & (release.fault is not None)
        self.fails = (random.random(size) < 0.01) | (self.hit & (release.fault == "install"))
        self.delay = random.uniform(0, 10, size)
        self.shift = random.choice([-1, 1]) * release.shift * fleet.deviation
        self.common_at = int(self.begin + random.uniform(0, 2 * SOAK))
        self.common = release.common_shift * np.median(fleet.deviation)
        self._connects = [(fleet.connects.device, fleet.connects.minute)]

    def run(self):
        sizes = [math.ceil(self.fleet.size * 0.01), math.ceil(self.fleet.size * 0.1), self.fleet.size]
        ledger, now = Ledger(), self.begin
        for wave, size in enumerate(sizes):
            soaked_at = self._open(wave, size, now) + SOAK
            while True:
                trial = self._trial(wave, now, now >= soaked_at)
                while due := next_due(trial, ledger, round(now * MINUTE)):
                    inspect(trial, ledger, self, due)
                verdict = judge(trial, ledger, round(now * MINUTE))
                if verdict.outcome == "passed":
                    break
                if verdict.outcome == "failed" or now > self.begin + GIVE_UP:
                    return self._outcome("halted" if verdict.outcome == "failed" else "held", now, verdict)
                times = [soaked_at, soaked_at - SOAK + 4, (verdict.next_look_at or 0) / MINUTE]
                now = min(
                    min((time for time in times if time > now), default=NEVER), self.begin + GIVE_UP + 1
                )
        return self._outcome("completed", now, verdict)

    def _open(self, wave, size, now):
        """Draws the wave from devices that are online and sent within the hour. They start in two minutes."""
        awake = self.fleet.counts[int(now)] > self.fleet.counts[int(now) - 60]
        free = np.flatnonzero(self.fleet.online[int(now)] & awake & (self.started == NEVER))
        drawn = self.random.permutation(free)[:size].astype(np.uint32)
        self.started[drawn] = now + self.random.uniform(0, 2, len(drawn))
        if size == self.fleet.size:
            # The last wave takes the rest as they come back.
            counts = self.fleet.counts[int(now) : int(now) + 2 * SOAK]
            late = np.flatnonzero((self.started == NEVER) & (counts[-1] > counts[0])).astype(np.uint32)
            self.started[late] = now + (counts[:, late] > counts[0, late]).argmax(axis=0)
            drawn = np.concatenate([drawn, late])
        self.wave_of[drawn] = wave
        self._connects.append((drawn, (self.started + self.takes)[drawn]))
        looping = drawn[self._onset("loop")[drawn] < NEVER]
        period = self.random.uniform(2, 10, (len(looping), 1))
        reboots = self._onset("loop")[looping, None] + period * np.arange(1, 100)
        self._connects.append((np.repeat(looping, 99), reboots.ravel()))
        return now + 2

    def _onset(self, fault):
        affected = self.hit & ~self.fails & (self.release.fault == fault)
        return np.where(affected, self.started + self.takes + self.delay, NEVER)

    def _trial(self, wave, now, soaked):
        begun = self.started <= now
        finished = (self.started + self.takes)[begun]
        done, fails = finished <= now, self.fails[begun]
        return Trial(
            settings=self.settings,
            watch=self.settings.watch,
            soaks=(SOAK * MINUTE,) * 3,
            wave=wave,
            soaked=soaked,
            continuous=False,
            device=np.flatnonzero(begun).astype(np.uint32),
            device_wave=self.wave_of[begun],
            started_at=_instants(self.started[begun]),
            finished_at=_instants(finished * done),
            succeeded=done & ~fails,
            failed=done & fails,
            waiting=np.flatnonzero(~begun).astype(np.uint32),
        )

    def _outcome(self, end, now, verdict):
        exposed = float((self.started <= now).mean())
        return Outcome(end, exposed, verdict.wave, now - self.begin, self._aws_aborts(), verdict)

    def _aws_aborts(self):
        """Abort at 15% of executions failed once 20 have finished, over the whole fleet."""
        failed = np.cumsum(self.fails[np.argsort(self.started + self.takes)])
        finished = np.arange(1, len(failed) + 1)
        return bool(((finished >= 20) & (100 * failed >= 15 * finished)).any())

    def _edges(self, devices, start, every, buckets):
        edges = np.clip((start + every * np.arange(buckets + 1)) // MINUTE, 0, MINUTES)
        return edges, np.minimum(edges, np.ceil(self._onset("silence")[devices, None]).astype(int))

    def heard(self, devices, start, every, buckets):
        _, edges = self._edges(devices, start, every, buckets)
        return np.diff(self.fleet.counts[edges, devices[:, None]]) > 0

    def grid(self, metric, devices, start, every, buckets):
        fleet, column = self.fleet, devices[:, None]
        plain, edges = self._edges(devices, start, every, buckets)
        count = np.diff(fleet.counts[edges, column]).astype(np.int64)
        total = np.diff(fleet.sums[edges, column])
        step, (lows, highs) = (
            (60, fleet.hourly) if start % HOUR == every % HOUR == 0 else (1, [fleet.values] * 2)
        )
        spans = [slice(a // step, b // step) for a, b in pairwise(plain)]
        low = np.stack([np.fmin.reduce(lows[span], initial=np.nan)[devices] for span in spans], axis=1)
        high = np.stack([np.fmax.reduce(highs[span], initial=np.nan)[devices] for span in spans], axis=1)
        shifts = [(self._onset("shift")[column], self.shift[column]), (self.common_at, self.common)]
        for onset, amount in shifts:
            if np.any((onset < plain[-1]) & (amount != 0)):
                since = np.minimum(np.ceil(onset).astype(int), MINUTES)
                shifted = np.diff(fleet.counts[np.maximum(edges, since), column])
                total = total + amount * shifted
                some, every_one = amount * (shifted > 0), amount * (shifted == count)
                low, high = low + np.minimum(some, every_one), high + np.maximum(some, every_one)
        return Grid(count, total, low, high)

    def contact(self, devices):
        nothing = np.zeros(len(devices), np.int64)
        return Contact(nothing > 0, nothing, nothing, nothing, nothing)

    def connects(self, start):
        who, when = (np.concatenate(column) for column in zip(*self._connects, strict=True))
        known = (when * MINUTE >= start) & (when < self._onset("silence")[who])
        return who[known], _instants(when[known])

    def alarms(self, start):
        onset = self._onset("alarm")
        ours = np.flatnonzero(onset < NEVER).astype(np.uint32)
        who = np.concatenate([self.fleet.alarms.device, ours])
        when = _instants(np.concatenate([self.fleet.alarms.minute, onset[ours]]))
        return who[when >= start], when[when >= start], when[when >= start] + 30 * MINUTE


def _instants(minutes):
    return np.round(minutes * MINUTE).astype(np.int64)
