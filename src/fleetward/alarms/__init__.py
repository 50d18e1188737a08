"""Alarms, and the notifications that they send."""

from fleetward.alarms.service import Alarms

__all__ = ["Alarms"]
