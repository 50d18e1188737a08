"""Turns what devices send (JSON on their own or mapped topics, and line protocol) into readings in the log.

It owns the mappings and the store of refused messages. Messages are read many at a time, by kernels that pass
`Spans` of one buffer; Python sees a topic, key or series once, through a `Lookup`.
"""

from fleetward.ingest.admission import Sender, Senders
from fleetward.ingest.batch import NOBODY, Refusals
from fleetward.ingest.json_reader import JsonReader, Messages
from fleetward.ingest.layout import Unread
from fleetward.ingest.lookup import Lookup
from fleetward.ingest.mapping_rules import PRESETS, SENDER, MappingRule, Source, Sources
from fleetward.ingest.mappings import Mapping
from fleetward.ingest.preview import Preview
from fleetward.ingest.refused import RefusedDevice, RefusedMessage, RefusedSelection, Sent
from fleetward.ingest.service import Intake, Outcome, Replayed, unmapped
from fleetward.ingest.spans import Bytes, Indexes, Mask, Spans

__all__ = [
    "NOBODY",
    "PRESETS",
    "SENDER",
    "Bytes",
    "Indexes",
    "Intake",
    "JsonReader",
    "Lookup",
    "Mapping",
    "MappingRule",
    "Mask",
    "Messages",
    "Outcome",
    "Preview",
    "Refusals",
    "RefusedDevice",
    "RefusedMessage",
    "RefusedSelection",
    "Replayed",
    "Sender",
    "Senders",
    "Sent",
    "Source",
    "Sources",
    "Spans",
    "Unread",
    "unmapped",
]
