"""Turns what devices send into readings in the log."""

from fleetward.ingest.service import Intake

__all__ = ["Intake"]
