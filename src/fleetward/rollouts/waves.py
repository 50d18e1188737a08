"""When a wave is full, soaks and ends, and which devices it draws. These rules do no I/O."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from pyroaring import AbstractBitMap, BitMap

from fleetward.fleet import id_array
from fleetward.rollouts.plan import Wave
from fleetward.rollouts.states import Phase
from fleetward.rollouts.values import Counts, Rollout, WaveState, counted
from fleetward.times import MINUTE, SECOND, format_instant

#: Devices commonly poll every five minutes, so one that has missed two polls is taken to be away.
PATIENCE = 10 * MINUTE
#: One device in this many may still be under way when the soak begins.
STRAGGLERS = 10


@dataclass(frozen=True)
class Situation:
    counts: Counts  # of the open wave
    targets: int
    waiting: int
    present: int  # of those waiting, how many could start now
    offered_for: int  # how long devices have been able to join the wave without a break


def size_of(wave: Wave, targets: int, left: int) -> int:
    if wave.takes_the_rest:
        return left
    return wave.count or max(1, math.ceil(Fraction(str(wave.percent)) * targets / 100))


def sizes(planned: Iterable[Wave], targets: int) -> list[int]:
    found: list[int] = []
    for wave in planned:
        left = targets - sum(found)
        found.append(min(left, size_of(wave, targets, left)))
    return found


def room(rollout: Rollout, counts: Counts) -> int:
    """How many more devices an early wave takes. One that closed short reopens if its gates lack evidence."""
    wave = rollout.wave
    assert wave
    takes_more = wave.phase == Phase.FILLING or (wave.phase == Phase.CHECKING and wave.waiting_for)
    return max(0, wave.size - counts.released) if takes_more else 0


def advance(rollout: Rollout, situation: Situation, now: int) -> WaveState:
    """The open wave's next state, short of what only a gate or an operator can decide."""
    wave, counts = rollout.wave, situation.counts
    assert wave
    planned = rollout.plan.waves[wave.index]
    if wave.phase == Phase.FILLING:
        size = size_of(planned, situation.targets, counts.released + situation.waiting)
        wave = wave.model_copy(update={"size": size})
        if not (counts.released or situation.waiting or rollout.plan.continuous):
            return wave.model_copy(update={"phase": Phase.PASSED})
        if _unfilled(rollout, wave, situation):
            return wave
        wave = wave.model_copy(
            update={"phase": Phase.SOAKING, "soak_ends_at": now + round(planned.soak * SECOND)}
        )
    if wave.phase == Phase.SOAKING and now >= (wave.soak_ends_at or 0):
        phase = Phase.CHECKING if rollout.plan.gates else after_checks(planned)
        wave = wave.model_copy(update={"phase": phase})
    return wave


def after_checks(wave: Wave) -> Phase:
    return Phase.APPROVAL if wave.approval else Phase.PASSED


def waiting_for(rollout: Rollout, situation: Situation) -> str | None:
    wave = rollout.wave
    assert wave
    match wave.phase:
        case Phase.FILLING:
            return _unfilled(rollout, wave, situation)
        case Phase.SOAKING:
            return f"the soak to end at {format_instant((wave.soak_ends_at or 0) // SECOND * SECOND)}"
        case Phase.CHECKING:
            return wave.waiting_for or "the gates to pass it"
        case Phase.APPROVAL:
            return "approval"
    return None


def _unfilled(rollout: Rollout, wave: WaveState, situation: Situation) -> str | None:
    counts, early = situation.counts, rollout.in_early_wave
    missing = min(wave.size - counts.released, situation.waiting) if early else situation.waiting
    if missing > 0:
        if situation.present or not rollout.rationed:
            return f"{counted(missing, 'device')} to be released"
        limit = max(PATIENCE, rollout.plan.waves[wave.index].soak * SECOND)
        if not (early and counts.released and situation.offered_for >= limit):
            return f"{counted(missing, 'device')} to check in"
    if not counts.released:
        return "a device to join"
    if counts.pending > (counts.released // STRAGGLERS if early else 0):
        return f"{counted(counts.pending, 'device')} to finish"
    if early and not counts.succeeded and (situation.waiting or rollout.plan.continuous):
        return "a device to succeed; retry the failed, or cancel"
    return None


def draw(candidates: AbstractBitMap, count: int, random: np.random.Generator) -> list[int]:
    ranks = random.choice(len(candidates), min(count, len(candidates)), replace=False)
    return [candidates[rank] for rank in ranks.tolist()]


def draw_spread(
    candidates: AbstractBitMap,
    count: int,
    strata: Collection[AbstractBitMap],
    members: AbstractBitMap,
    size: int | None,
    random: np.random.Generator,
) -> list[int]:
    """Draws one device from each stratum, then from each in proportion, counting the wave's `members`.

    Given the wave's `size`, no stratum gets more than its share: places stay free for those still away.
    """
    total = sum(map(len, strata))
    devices, turns = [], []
    for stratum in strata:
        taken = stratum.intersection_cardinality(members)
        places = count if size is None else min(count, math.ceil(size * len(stratum) / total) - taken)
        if places > 0 and (free := BitMap(stratum) & candidates):
            drawn = random.permutation(id_array(free))[:places]
            ranks = np.arange(taken, taken + len(drawn))
            devices.append(drawn)
            turns.append((ranks + random.random()) / len(stratum) - (ranks == 0))
    if not devices:
        return []
    chosen: list[int] = np.concatenate(devices)[np.argsort(np.concatenate(turns))[:count]].tolist()
    return chosen
