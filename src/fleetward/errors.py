"""The failures that users see. Each adapter turns them into its protocol's errors."""

from typing import Any, ClassVar


class FleetwardError(Exception):
    """`message` says what was wrong, where, and what to do; `details` is the same for programs."""

    code: ClassVar[str] = "internal"
    status: ClassVar[int] = 500

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.details = details


class Invalid(FleetwardError):
    code, status = "invalid", 400


class Unauthenticated(FleetwardError):
    code, status = "unauthenticated", 401


class Forbidden(FleetwardError):
    code, status = "forbidden", 403


class NotFound(FleetwardError):
    code, status = "not_found", 404


class Conflict(FleetwardError):
    """The thing is not in a state that allows the request."""

    code, status = "conflict", 409


class AlreadyExists(Conflict):
    code = "already_exists"


class VersionConflict(Conflict):
    """Someone else changed the thing since the version that the request names."""

    code = "version_conflict"


class LimitExceeded(FleetwardError):
    code, status = "limit_exceeded", 413


class Throttled(FleetwardError):
    code, status = "throttled", 429


class Unavailable(FleetwardError):
    """The same request may work later."""

    code, status = "unavailable", 503


BY_CODE: dict[str, type[FleetwardError]] = {
    kind.code: kind
    for kind in (
        Invalid,
        Unauthenticated,
        Forbidden,
        NotFound,
        Conflict,
        AlreadyExists,
        VersionConflict,
        LimitExceeded,
        Throttled,
        Unavailable,
    )
}
