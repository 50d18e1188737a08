"""The dashboard that the demo opens with."""

from fleetward.client import Client


def save_dashboard(client: Client) -> None:
    pass
