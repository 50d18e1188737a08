"""Fleetward: rollouts, analytics models and telemetry for device fleets."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fleetward.client import Client

__all__ = ["Client"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the agent and `--help` do not pay for an HTTP client.
    if name == "Client":
        from fleetward.client import Client

        return Client
    raise AttributeError(name)
