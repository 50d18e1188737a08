"""The classes whose methods are AWS's operations, each after those that it needs."""

from fleetward.aws.data_plane import DataPlane
from fleetward.aws.endpoints import Endpoints
from fleetward.aws.events import Events
from fleetward.aws.index import Index
from fleetward.aws.tags import Tags
from fleetward.aws.thing_groups import ThingGroups
from fleetward.aws.thing_types import ThingTypes
from fleetward.aws.things import Things

HANDLERS: tuple[type, ...] = (Tags, Events, Things, ThingTypes, ThingGroups, Index, DataPlane, Endpoints)
