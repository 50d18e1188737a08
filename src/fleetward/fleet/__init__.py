"""The registry, shadows, the query language and its index, groups, lists and selections."""

from fleetward.fleet.service import Fleet

__all__ = ["Fleet"]
