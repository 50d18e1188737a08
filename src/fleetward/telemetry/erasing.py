"""Deletes rows at once, by noting them in the manifest. Compaction removes them from the files later."""

from dataclasses import replace

import numpy as np

from fleetward import times
from fleetward.errors import Invalid
from fleetward.telemetry.cells import READING_COLUMNS
from fleetward.telemetry.manifest import Manifest
from fleetward.telemetry.runs import Part, Run, bitmap, devices_of, merge, metrics_of
from fleetward.telemetry.sources import Erasure, Wanted
from fleetward.telemetry.tiers import BEGINNING, HISTORY, ROLL_UPS, Tier
from fleetward.telemetry.view import View


def check(manifest: Manifest, erasure: Erasure) -> None:
    for tier in ROLL_UPS:
        for edge in erasure.start, erasure.end:
            if manifest[tier].horizon <= edge < manifest[tier.finer].horizon and edge % tier.step:
                unit = tier.name.lower()
                raise Invalid(
                    f"only roll-ups by the {unit} are left at {times.format_instant(edge)}; delete whole "
                    f"{unit}s of UTC there"
                )


def touches(manifest: Manifest, erasure: Erasure) -> bool:
    return any(shelf.within(erasure.start, erasure.end, erasure.wanted) for shelf in manifest.shelves)


def erase(manifest: Manifest, erasure: Erasure) -> Manifest:
    """A roll-up that loses only some of its readings is erased too, and made again."""
    for tier in HISTORY:
        shelf, (wanted, start, end) = manifest[tier], erasure
        stale = shelf.stale
        for edge in start, end:
            if edge % tier.step and edge >= shelf.horizon:
                stale = stale.add(tier.floor(edge), tier.ceil(edge), wanted.devices)
        whole = manifest.serial, Erasure(wanted, tier.floor(start), tier.ceil(end))
        manifest = manifest.with_shelf(tier, replace(shelf, stale=stale, erasures=(*shelf.erasures, whole)))
    return manifest


def latest_after(view: View, erasure: Erasure) -> Run | None:
    """The partition's latest readings, in a view that already lacks the erased ones. None if they stand."""
    if not any(view.read(Tier.LATEST, *erasure, ["time"])):
        return None
    latest = view.latest(Wanted(view.manifest.devices_with_latest))
    time = latest.columns["time"]
    erased = np.zeros(len(latest), np.bool_)
    erased[erasure.wanted.among(latest.keys)] = True
    erased &= (erasure.start <= time) & (time < erasure.end)
    found: list[Part] = [latest[~erased]]
    lacking, end, span = latest.keys[erased], erasure.start, times.MINUTE
    while len(lacking) and end > BEGINNING:
        start, wanted = (
            max(BEGINNING, end - span),
            Wanted(bitmap(devices_of(lacking)), bitmap(metrics_of(lacking))),
        )
        earlier = merge(
            [merge([part.lasts()]) for part in view.read(Tier.RAW, wanted, start, end, READING_COLUMNS)]
        )
        found.append(earlier[np.isin(earlier.keys, lacking)].lasts())
        lacking, end, span = np.setdiff1d(lacking, earlier.keys), start, span * 8
    return merge(found)
