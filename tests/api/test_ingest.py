import gzip
import json

import pytest

from fleetward import times
from fleetward.access import Role
from fleetward.fleet import Fleet
from fleetward.ingest import Intake
from fleetward.telemetry import Telemetry
from tests.mqtt.peers import key_for, stored, values
from tests.support import ServerThread

TS = 1_700_000_000_000


@pytest.fixture
def http(server):
    with server.http() as connected:
        yield connected


@pytest.mark.parametrize("count", [2, 5_000])
def test_posted_rows_are_stored_and_counted(server, http, count):
    rows = [
        {"device": f"d{row % 2}", "ts": TS + row, "motor": {"rpm": row}, "mode": "0123"}
        for row in range(count)
    ]
    assert http.post("/api/v1/telemetry", json=rows).json() == {"readings": 2 * count}
    assert stored(server, "d1", "motor.rpm") == [(TS + row, row) for row in range(1, count, 2)]
    assert set(values(server, "d0", "mode")) == {"0123"}
    status = http.get("/api/v1/ingest").json()
    assert [status[name] for name in ("readings", "messages", "refused")] == [2 * count, 1, 0]


def test_one_bad_row_refuses_the_request_and_leaves_nothing_behind(server, http):
    answer = http.post("/api/v1/telemetry", json=[{"device": "a", "v": 1}, {"v": 2}])
    assert answer.status_code == 400
    assert (
        answer.json()["error"]["message"] == "row 2: the field 'device', which names the device, is missing"
    )
    assert (server[Fleet].names.id_of("a"), server[Telemetry].metrics.id_of("v")) == (None, None)


def test_each_credential_sends_what_it_may(server):
    def status(key, body):
        with server.http(key) as http:
            return http.post("/api/v1/telemetry", json=body).status_code

    device, other = key_for(server, Role.DEVICE, "own"), {"device": "other", "v": 2}
    assert [status(device, {"v": 1}), status(device, other)] == [200, 403]
    assert [status(key_for(server, role), other) for role in (Role.VIEWER, Role.INGEST)] == [403, 200]
    assert status("no:key", other) == 401
    assert (values(server, "own", "v"), values(server, "other", "v")) == ([1], [2])


def test_arrivals_differ_and_follow_a_corrected_clock(tmp_path, clock):
    with ServerThread(tmp_path, clock) as server:
        arrivals, now = server[Intake].arrivals, clock.now
        assert [*arrivals(2), *arrivals(1)] == [now, now + 1, now + 2]
        clock.advance(times.DAY)
        arrivals(1)
        clock.advance(times.SECOND - times.DAY)
        assert arrivals(1)[0] == clock.now


def test_events_are_stored_whole(server, http):
    event = {"device": "a", "type": "door_opened", "ts": TS, "badge": 7}
    assert http.post("/api/v1/events", json=event).json() == {"readings": 1}
    telemetry = server[Telemetry]
    metric = telemetry.metrics.id_of("door_opened", is_event=True)
    [excerpt] = telemetry.excerpts(server[Fleet].names.all(), [metric], 0, times.now())
    [found] = excerpt.scan()
    assert json.loads(found.text[0].as_py()) == event


def test_a_device_that_invents_metrics_is_stopped_and_others_are_not(http):
    def invent(device, first):
        row = {"device": device} | {f"key{number}": 1 for number in range(first, first + 3_000)}
        return http.post("/api/v1/telemetry", json=row)

    assert invent("runaway", 0).is_success
    assert "new_metrics_per_device" in invent("runaway", 3_000).text
    assert invent("other", 3_000).is_success


def test_a_body_that_unpacks_past_the_limit_is_refused(http):
    bomb = gzip.compress(b" " * (40 << 20), 1)
    assert (
        http.post("/api/v1/telemetry", content=bomb, headers={"Content-Encoding": "gzip"}).status_code == 413
    )
    assert "gzip" in http.post("/api/v1/telemetry", content=b"{}", headers={"Content-Encoding": "gzip"}).text
