"""Rollouts and their executions."""

from fleetward.rollouts.service import Rollouts

__all__ = ["Rollouts"]
