"""How long each tier is kept, and expiring it without losing what a coarser tier still needs."""

from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Self

from pydantic import Field, model_validator

from fleetward.telemetry.manifest import Manifest
from fleetward.telemetry.rollups import unthin
from fleetward.telemetry.tiers import BEGINNING, HISTORY, ROLL_UPS, Tier
from fleetward.times import SECOND
from fleetward.values import Seconds, Value

Kept = Annotated[Seconds, Field(ge=86_400)] | None


class Retention(Value):
    """Seconds for which each tier is kept, at least a day. Null is for ever."""

    raw: Kept = None
    minute: Kept = None
    hour: Kept = None
    day: Kept = None

    @model_validator(mode="after")
    def _coarser_lasts_longer(self) -> Self:
        for (finer, short), (coarser, long) in pairwise(self):
            if long is not None and (short is None or short > long):
                raise ValueError(f"`{coarser}` must be kept at least as long as `{finer}`")
        return self

    def cutoff(self, tier: Tier, now: int) -> int:
        seconds: float | None = getattr(self, tier.name.lower())
        return BEGINNING if seconds is None else now - round(seconds * SECOND)


def expire(manifest: Manifest, horizons: list[int]) -> Manifest | None:
    """The next move towards those horizons. None if they are reached, or roll-ups have to catch up first."""
    if all(manifest[tier].horizon == horizons[tier] for tier in HISTORY):
        return None
    for tier in ROLL_UPS:
        finest = horizons[tier], horizons[tier.finer]
        for start, end, thin in manifest[tier].thin.over(*finest):
            if thin:
                return unthin(manifest, tier, start, end)
        if any(period.devices for period in manifest[tier].stale.over(*finest)):
            return None
    for tier in HISTORY:
        shelf, settled = manifest[tier], (BEGINNING, horizons[max(tier - 1, 0)])
        shelf = replace(
            shelf,
            horizon=horizons[tier],
            stale=shelf.stale.remove(*settled),
            thin=shelf.thin.remove(*settled),
        )
        manifest = manifest.with_shelf(tier, shelf)
    return manifest
