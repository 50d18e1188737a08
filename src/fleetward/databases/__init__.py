"""Users' own SQL databases: sources, whose rows become readings, and sinks, which keep roll-ups there."""

from fleetward.databases.service import Databases
from fleetward.databases.values import NewSink, NewSource, Preview, Sink, Source

__all__ = ["Databases", "NewSink", "NewSource", "Preview", "Sink", "Source"]
