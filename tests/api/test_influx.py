import gzip

import httpx
import pytest

from fleetward.access import Role
from tests.mqtt.peers import key_for, stored, values


@pytest.fixture
def influx(server):
    with httpx.Client(
        base_url=server.url, headers={"Authorization": f"Token {server.key}"}, timeout=120, verify=False
    ) as http:
        yield http


@pytest.mark.parametrize("route", ["/write?db=x&precision=s", "/api/v2/write?org=o&bucket=b&precision=s"])
def test_gzipped_lines_are_stored(server, influx, route):
    body = gzip.compress(
        b'pump,device=a rpm=1.5,mode="eco" 1700000000\npump,device=a,side=left rpm=2i 1700000000\n'
    )
    assert influx.post(route, content=body, headers={"Content-Encoding": "gzip"}).status_code == 204
    assert stored(server, "a", "pump.rpm{side=left}") == [(1_700_000_000_000, 2)]
    assert values(server, "a", "pump.mode") == ["eco"]


def test_each_of_influxdbs_ways_to_pass_a_key(server, influx):
    del influx.headers["Authorization"]

    def statuses(user, secret):
        ways = [{"headers": {"Authorization": f"{scheme} {user}:{secret}"}} for scheme in ("Token", "Bearer")]
        ways += [
            {"auth": (user, secret)},
            {"auth": ("anyone", f"{user}:{secret}")},
            {"params": {"u": user, "p": secret}},
        ]
        return {influx.post("/write", content="m,device=a v=1", **way).status_code for way in ways}

    assert statuses(server.key_id, server.key_secret) == {204}
    assert statuses(server.key_id, "wrong") == {401}
    assert statuses(*key_for(server, Role.VIEWER).split(":")) == {403}
    assert (influx.post("/write").status_code, influx.get("/ping").status_code) == (401, 204)


def test_good_lines_are_kept_beside_a_bad_one(server, influx):
    answer = influx.post("/write?device_tag=host", content="m,host=a v=1\nm,host=b v=oops\nm,host=c v=3")
    assert answer.status_code == 400
    assert answer.json()["error"].startswith(
        "partial write: 1 of 3 lines were refused: line 2: 'oops' is not"
    )
    assert [values(server, device, "m.v") for device in "abc"] == [[1], [], [3]]


@pytest.mark.parametrize("body", [b"x\n" * 3_000_001, b"m " + b"v=1," * 3_000_001], ids=["lines", "fields"])
def test_too_many_items_are_refused(influx, body):
    assert "ingest_items" in influx.post("/write", content=body).json()["error"]


def test_a_device_writes_only_its_own_lines(server, influx):
    influx.headers["Authorization"] = f"Token {key_for(server, Role.DEVICE, 'own')}"
    assert influx.post("/write", content="m v=1").status_code == 204
    assert influx.post("/write", content="m,device=other v=2").status_code == 403
    assert (values(server, "own", "m.v"), values(server, "other", "m.v")) == ([1], [])
