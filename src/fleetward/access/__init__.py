"""Who is calling, and what they may do: API keys, device tokens, roles."""

from fleetward.access.principal import Principal, Role
from fleetward.access.service import Access

__all__ = ["Access", "Principal", "Role"]
