from copy import copy

import pytest
from msgspec.structs import replace

from fleetward.alarms import Clear, Raise, Severity, Status
from fleetward.alarms.lifecycle import advance, opened

FIRST = Raise(1, "hot", 10, Severity.MAJOR)
REQUESTS = {
    "same": replace(FIRST, time=20),
    "milder": replace(FIRST, severity=Severity.MINOR),
    "worse": replace(FIRST, severity=Severity.CRITICAL),
    "insist": replace(FIRST, reactivate=True),
    "clear": Clear(1, "hot", 20),
}
OUTCOMES = {
    Status.RAISED: ["raised", "raised", "raised", "raised", "cleared"],
    Status.ACKNOWLEDGED: ["acknowledged", "acknowledged", "raised", "raised", "cleared"],
    Status.CLEARED: [None] * 5,
}


@pytest.mark.parametrize("status", Status)
def test_every_request_from_every_status(status):
    for request, outcome in zip(REQUESTS.values(), OUTCOMES[status], strict=True):
        alarm = replace(opened(1, FIRST), status=status)
        before = copy(alarm)
        if outcome is None:
            assert advance(alarm, request) is None and alarm == before
        else:
            assert advance(alarm, request) and alarm.status == outcome
            assert alarm.count == 1 + isinstance(request, Raise)
