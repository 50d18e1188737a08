"""A caller whose credential has been checked."""

from dataclasses import dataclass
from enum import StrEnum

from fleetward.errors import Forbidden


class Role(StrEnum):
    DEVICE = "device"  # acts for its own device, and for nothing else
    INGEST = "ingest"  # sends readings for any device, and reads nothing
    PROVISION = "provision"  # gets new devices their own credentials, and nothing else
    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMIN = "admin"


_INCLUDES = {
    Role.DEVICE: {Role.DEVICE},
    Role.INGEST: {Role.INGEST},
    Role.PROVISION: {Role.PROVISION},
    Role.VIEWER: {Role.VIEWER},
    Role.OPERATOR: {Role.INGEST, Role.VIEWER, Role.OPERATOR},
    Role.ADMIN: {Role.INGEST, Role.VIEWER, Role.OPERATOR, Role.ADMIN},
}


@dataclass(frozen=True, slots=True)
class Principal:
    name: str  # for people: who acknowledged an alarm, or approved a wave
    role: Role
    credential: str  # the id under which it is revoked
    device: str | None = None

    def allows(self, role: Role) -> bool:
        return role in _INCLUDES[self.role]

    def require(self, role: Role) -> None:
        if not self.allows(role):
            raise Forbidden(f"this needs the role {role}, and {self.name} has the role {self.role}")

    def may_act_for(self, device: str) -> bool:
        """Whether it may do all that this device may: take its updates, report its state."""
        return self.device == device or self.allows(Role.OPERATOR)

    def may_send_for(self, device: str) -> bool:
        return self.device == device or self.allows(Role.INGEST)

    @property
    def may_create_devices(self) -> bool:
        return self.allows(Role.INGEST)
