"""The files that rollouts install."""

from fleetward.rollouts.artifacts.service import Artifacts

__all__ = ["Artifacts"]
