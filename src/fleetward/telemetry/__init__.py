"""Stored readings: segments, roll-ups and queries."""

from fleetward.telemetry.service import Telemetry

__all__ = ["Telemetry"]
