"""Runs models, live or over history, and applies their effects."""

from fleetward.monitoring.service import Monitoring

__all__ = ["Monitoring"]
