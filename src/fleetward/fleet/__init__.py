"""The registry, shadows, the query language and its index, groups, lists and selections."""

from fleetward.fleet.attributes import check_version, encode_document
from fleetward.fleet.changes import (
    Announced,
    Change,
    DevicesCreated,
    DevicesDeleted,
    DevicesImported,
    DevicesUpdated,
    GroupChanged,
    ListChanged,
    MembersChanged,
    Part,
    PresenceChanged,
    ShadowDeleted,
    ShadowUpdated,
    TypeChanged,
)
from fleetward.fleet.completion import Completions
from fleetward.fleet.devices import DEVICES_IN_A_COMMIT
from fleetward.fleet.explain import Explanation
from fleetward.fleet.listings import Listing, NameSet
from fleetward.fleet.names import check_device_name, is_device_name
from fleetward.fleet.preview import ListReport, Preview
from fleetward.fleet.query.syntax import quote, quote_field
from fleetward.fleet.rows import Keys, Lookup, among, load, reading
from fleetward.fleet.search import Facet, Statistics
from fleetward.fleet.selection import Names, Selection
from fleetward.fleet.service import Fleet
from fleetward.fleet.sets import id_array, id_set, page, slices
from fleetward.fleet.shadow_rules import Shadow, check_document
from fleetward.fleet.shadow_rules import metadata as shadow_metadata
from fleetward.fleet.transfer import Imported
from fleetward.fleet.values import (
    Connection,
    Description,
    Device,
    DeviceEdit,
    DeviceList,
    DeviceType,
    Group,
    GroupEdit,
    NewDevice,
    NewGroup,
    TypeDetails,
)

__all__ = [
    "DEVICES_IN_A_COMMIT",
    "Announced",
    "Change",
    "Completions",
    "Connection",
    "Description",
    "Device",
    "DeviceEdit",
    "DeviceList",
    "DeviceType",
    "DevicesCreated",
    "DevicesDeleted",
    "DevicesImported",
    "DevicesUpdated",
    "Explanation",
    "Facet",
    "Fleet",
    "Group",
    "GroupChanged",
    "GroupEdit",
    "Imported",
    "Keys",
    "ListChanged",
    "ListReport",
    "Listing",
    "Lookup",
    "MembersChanged",
    "NameSet",
    "Names",
    "NewDevice",
    "NewGroup",
    "Part",
    "PresenceChanged",
    "Preview",
    "Selection",
    "Shadow",
    "ShadowDeleted",
    "ShadowUpdated",
    "Statistics",
    "TypeChanged",
    "TypeDetails",
    "among",
    "check_device_name",
    "check_document",
    "check_version",
    "encode_document",
    "id_array",
    "id_set",
    "is_device_name",
    "load",
    "page",
    "quote",
    "quote_field",
    "reading",
    "shadow_metadata",
    "slices",
]
