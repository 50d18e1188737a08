"""AWS's names and statuses for the server's errors, which differ by service."""

from fleetward import errors
from fleetward.aws.routes import CONTROL, DATA


class AwsError(errors.FleetwardError):
    """For a failure that only AWS's API tells apart. `details` join the message in the body."""

    def __init__(self, name: str, http_status: int, message: str, **details: object) -> None:
        super().__init__(message, **details)
        self.name = name
        self.http_status = http_status


_COMMON = {
    errors.FleetwardError: ("InternalFailureException", 500),
    errors.Invalid: ("InvalidRequestException", 400),
    errors.Unauthenticated: ("UnrecognizedClientException", 403),
    errors.Forbidden: ("UnauthorizedException", 401),
    errors.NotFound: ("ResourceNotFoundException", 404),
    errors.Conflict: ("InvalidRequestException", 400),
    errors.LimitExceeded: ("InvalidRequestException", 400),
    errors.Throttled: ("ThrottlingException", 429),
    errors.Unavailable: ("ServiceUnavailableException", 503),
}
_BY_SERVICE = {
    CONTROL: {
        errors.AlreadyExists: ("ResourceAlreadyExistsException", 409),
        errors.VersionConflict: ("VersionConflictException", 409),
        errors.LimitExceeded: ("LimitExceededException", 410),
        errors.Throttled: ("ThrottlingException", 400),
    },
    DATA: {
        errors.VersionConflict: ("ConflictException", 409),
        errors.LimitExceeded: ("RequestEntityTooLargeException", 413),
    },
}


def translate(error: errors.FleetwardError, service: str) -> AwsError:
    if isinstance(error, AwsError):
        return error
    known = _COMMON | _BY_SERVICE.get(service, {})
    name, status = next(known[kind] for kind in type(error).__mro__ if kind in known)
    return AwsError(name, status, error.message)
