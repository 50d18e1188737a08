"""Judges the health of updated devices."""

from fleetward.rollouts.gates.service import Gates

__all__ = ["Gates"]
