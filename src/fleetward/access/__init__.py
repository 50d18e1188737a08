"""Who is calling, and what they may do: keys, users, certificates, roles, and the audit log."""

from fleetward.access.principal import Principal, Role
from fleetward.access.service import Access

__all__ = ["Access", "Principal", "Role"]
