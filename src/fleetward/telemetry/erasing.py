"""Deletes rows at once, by noting them in the manifest. Upkeep removes them from the disk later."""

from dataclasses import replace

from fleetward import times
from fleetward.errors import Invalid
from fleetward.telemetry.manifest import Manifest
from fleetward.telemetry.sources import Erasure
from fleetward.telemetry.tiers import ROLL_UPS, Tier


def check(manifest: Manifest, erasure: Erasure) -> None:
    for tier in ROLL_UPS:
        for edge in erasure.start, erasure.end:
            if manifest[tier].horizon <= edge < manifest[tier.finer].horizon and edge % tier.step:
                unit = tier.name.lower()
                raise Invalid(
                    f"only roll-ups by the {unit} are left at {times.format_instant(edge)}; delete whole "
                    f"{unit}s of UTC there"
                )


def erase(manifest: Manifest, erasure: Erasure) -> Manifest:
    """A roll-up that loses only some of its readings is erased too, and made again."""
    for tier in Tier:
        shelf, (wanted, start, end) = manifest[tier], erasure
        if not shelf.within(start, end, wanted):
            continue
        stale = shelf.stale
        for edge in start, end:
            if edge % tier.step and edge >= shelf.horizon:
                stale = stale.add(tier.floor(edge), tier.ceil(edge), wanted.devices)
        whole = manifest.serial, Erasure(wanted, tier.floor(start), tier.ceil(end))
        manifest = manifest.with_shelf(tier, replace(shelf, stale=stale, erasures=(*shelf.erasures, whole)))
    return manifest
