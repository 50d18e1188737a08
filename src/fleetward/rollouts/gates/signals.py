"""Turns what each device did around one look into a score, where higher is worse.

Nothing here knows which devices were updated: scoring all alike is what makes the tests valid.
"""

from dataclasses import dataclass

import numpy as np

from fleetward.rollouts.gates.evidence import Devices, Evidence, Floats, Grid, Mask, Times
from fleetward.rollouts.gates.looks import PAST_WIDTHS, Look, Schedule
from fleetward.times import HOUR, MINUTE

HISTORY_BUCKETS = 24
#: A device that lost its server has this long to find another, before its silence counts against it.
RECONNECT_TIME = 3 * MINUTE


@dataclass(frozen=True, slots=True)
class Life:
    alive: Mask  # before the slot
    heard: Mask  # in the window
    silence: Floats  # 1 or 0, or NaN where the device's usual gaps are too long for this look to tell


@dataclass(frozen=True, slots=True)
class Change:
    before: Floats  # NaN without readings
    after: Floats
    spread: Floats  # the standard deviation of the device's own readings
    score: Floats


def life(evidence: Evidence, devices: Devices, look: Look) -> Life:
    """A device that sends telemetry is judged by that, and any other by its check-ins."""
    bucket = look.width // 2
    past = evidence.heard(devices, look.slot_start - 2 * PAST_WIDTHS * bucket, bucket, 2 * PAST_WIDTHS)
    since = evidence.heard(devices, look.slot_end, bucket, 4)
    sends = past.any(axis=1)
    usual_gap = (past.shape[1] - past.argmax(axis=1)) / np.maximum(past.sum(axis=1), 1)
    too_long = np.floor(2 * usual_gap)
    was_sending = _quiet_at_end(past) < too_long
    stopped = np.where(too_long <= since.shape[1], _quiet_at_end(since) >= too_long, np.nan)

    contact = evidence.contact(devices)
    patience = np.maximum(2 * contact.usual_gap, look.width)
    heard_lately = since[:, 2:].any(axis=1)
    last = np.where(contact.connected | heard_lately, look.end, contact.last)
    was_around = last >= look.slot_start - patience
    # The reports of an install may be all that was ever seen of a device, and say nothing of its gaps.
    familiar = (contact.first > 0) & (contact.first <= look.slot_start - look.width)
    gone = np.where(familiar & (patience <= 2 * look.width), look.end - last > patience, np.nan)

    alive = np.where(sends, was_sending, was_around)
    heard = np.where(sends, heard_lately, last >= look.start)
    excused = (contact.cut_off > 0) & (contact.cut_off > look.start - RECONNECT_TIME)
    return Life(alive, heard, np.where(alive & ~excused, np.where(sends, stopped, gone), np.nan))


def _quiet_at_end(heard: Mask) -> Times:
    quiet: Times = np.where(heard.any(axis=1), heard[:, ::-1].argmax(axis=1), heard.shape[1])
    return quiet


def reconnects(evidence: Evidence, devices: Devices, look: Look) -> Floats:
    """Connections beyond twice the device's usual number, if they still go on in the window."""
    who, when = evidence.connects(look.past_start)
    known = max(look.slot_start - max(look.past_start, evidence.since), look.width)
    usual = _count(devices, who[when < look.slot_start]) * (look.end - look.slot_start) / known
    made = _count(devices, who[(when >= look.slot_start) & (when < look.end)])
    lately = _count(devices, who[(when >= look.start) & (when < look.end)])
    return np.where(lately > 0, np.maximum(made - 2 * usual, 0), 0)


def alarms(evidence: Evidence, devices: Devices, look: Look, schedule: Schedule) -> Floats:
    """1 for over twice the device's usual alarms, leaving out those that end with its restart."""
    who, raised, cleared = evidence.alarms(look.past_start)
    lasted = (cleared == 0) | (cleared > look.slot_end + schedule.restart)
    usual = _count(devices, who[raised < look.slot_start]) * (look.end - look.slot_start)
    new = _count(devices, who[(raised >= look.slot_start) & (raised < look.end) & lasted])
    return (new > 2 * usual / (look.slot_start - look.past_start)).astype(np.float64)


def _count(devices: Devices, events: Devices) -> Times:
    return np.bincount(events, minlength=int(devices[-1]) + 1)[devices]


def change(
    evidence: Evidence, metric: str, devices: Devices, alive: Mask, look: Look, schedule: Schedule
) -> Change:
    """How far each device's mean moved from just before the slot, in its own standard deviations."""
    recent = evidence.grid(metric, devices, look.slot_start - 4 * look.width, look.width, 4)
    window = evidence.grid(metric, devices, look.start, look.width, 1)
    every = max(schedule.soak, look.width)
    end = look.slot_start
    if every >= HOUR:
        every, end = every - every % HOUR, end - end % HOUR
    history = evidence.grid(metric, devices, end - HISTORY_BUCKETS * every, every, HISTORY_BUCKETS)

    with np.errstate(all="ignore"):
        before = _mean(recent, slice(2, 4))
        for older in (_mean(recent), _mean(history)):
            before = np.where(np.isnan(before), older, before)
        after = np.where(alive, _mean(window), np.nan)
        spread = np.fmax(_deviation(history), _deviation(recent))
        # Rounding in a sum is no variation. A metric that never varied borrows the scale of the others.
        varied = spread > 1e-9 * np.abs(before)
        typical = np.median(spread[varied]) if varied.any() else 1e-6 * np.abs(before) + 1e-12
        spread = np.where(varied, spread, typical)
        return Change(before, after, spread, _without_common_shift(after - before, spread))


def _mean(grid: Grid, buckets: slice = slice(None)) -> Floats:
    count = grid.count[:, buckets]
    mean: Floats = np.where(count > 0, grid.sum[:, buckets], 0).sum(axis=1) / count.sum(axis=1)
    return mean


def _deviation(grid: Grid) -> Floats:
    """Roll-ups hold no squares, so the variation inside a bucket is estimated from its range."""
    filled = grid.count > 0
    quantile = (np.maximum(grid.count, 2) - 0.375) / (np.maximum(grid.count, 2) + 0.25)
    inside = (grid.max - grid.min) / (2 * 4.91 * (quantile**0.14 - (1 - quantile) ** 0.14))
    between = grid.sum / grid.count - _mean(grid)[:, None]
    deviation: Floats = np.sqrt(np.where(filled, inside**2 + between**2, 0).sum(axis=1) / filled.sum(axis=1))
    return deviation


def _without_common_shift(moved: Floats, spread: Floats) -> Floats:
    """A shift that all devices share may be equal in the metric's units, or in their own deviations.
    Takes out whichever leaves less noise."""
    known = np.isfinite(moved)
    if known.sum() < 20:
        return np.where(known, moved / spread, np.nan)
    scores = [moved / spread, (moved - np.median(moved[known])) / spread]
    return np.where(known, min(scores, key=lambda score: noise(score[known])), np.nan)


def noise(scores: Floats) -> float:
    """A standard deviation that outliers do not move."""
    return float(1.4826 * np.median(np.abs(scores - np.median(scores))))
