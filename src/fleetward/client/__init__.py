"""The Python client of the native API."""

from typing import Self

from fleetward.client.alarms import Alarms
from fleetward.client.artifacts import Artifacts
from fleetward.client.backups import Backups
from fleetward.client.commands import Commands
from fleetward.client.configuration import Configuration
from fleetward.client.connection import Connection
from fleetward.client.credentials import Credentials
from fleetward.client.dashboards import Dashboards
from fleetward.client.databases import Sinks, Sources
from fleetward.client.devices import Devices
from fleetward.client.gates import Gates
from fleetward.client.groups import Groups
from fleetward.client.keys import Keys, Users
from fleetward.client.lists import Lists
from fleetward.client.mappings import Mappings
from fleetward.client.models import Models
from fleetward.client.nodes import Nodes
from fleetward.client.notifications import Notifications
from fleetward.client.refused import Refused
from fleetward.client.rollouts import Rollouts
from fleetward.client.selections import Selections
from fleetward.client.shadows import Shadows
from fleetward.client.telemetry import Telemetry

__all__ = ["Client"]


class Client:
    """`url` and `key` default to `FLEETWARD_URL` and `FLEETWARD_KEY`, then to a local server's."""

    def __init__(self, url: str | None = None, key: str | None = None) -> None:
        self.connection = connection = Connection(url, key)
        self.alarms = Alarms(connection)
        self.artifacts = Artifacts(connection)
        self.backups = Backups(connection)
        self.commands = Commands(connection)
        self.configuration = Configuration(connection)
        self.credentials = Credentials(connection)
        self.dashboards = Dashboards(connection)
        self.devices = Devices(connection)
        self.gates = Gates(connection)
        self.groups = Groups(connection)
        self.keys = Keys(connection)
        self.lists = Lists(connection)
        self.mappings = Mappings(connection)
        self.models = Models(connection)
        self.nodes = Nodes(connection)
        self.notifications = Notifications(connection)
        self.refused = Refused(connection)
        self.rollouts = Rollouts(connection)
        self.selections = Selections(connection)
        self.shadows = Shadows(connection)
        self.sinks = Sinks(connection)
        self.sources = Sources(connection)
        self.telemetry = Telemetry(connection)
        self.users = Users(connection)

    def close(self) -> None:
        self.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
