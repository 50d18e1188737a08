import asyncio

import httpx
import pytest
from starlette.responses import Response

from fleetward import times
from fleetward.access import Principal, Role, audit
from fleetward.api.auditor import Auditor
from fleetward.api.auth import AUDITED
from fleetward.errors import Conflict, Forbidden, Throttled, Unauthenticated, Unavailable
from tests.support import ManualClock, ServerThread


@pytest.fixture
def clock():
    return ManualClock(times.now())


@pytest.fixture
def server(tmp_path, clock):
    with ServerThread(tmp_path / "server", clock) as running:
        yield running


def test_a_key_has_its_role_until_it_expires_or_is_revoked(server, client, clock):
    short, lasting = client.keys.create("short", "viewer", "1h"), client.keys.create("lasting", "operator")
    viewer, operator = server.client(short["token"]), server.client(lasting["token"])
    operator.devices.add("a")
    assert viewer.selections.count("*") == 1
    with pytest.raises(Forbidden, match="needs the role operator"):
        viewer.devices.add("b")
    with pytest.raises(Forbidden):
        operator.keys.create("more", "admin")
    clock.advance(times.HOUR)
    client.keys.revoke(lasting["id"])
    for holder in (viewer, operator):
        with pytest.raises(Unauthenticated):
            holder.selections.count("*")


def test_a_provisioning_token_gets_new_devices_a_credential_and_nothing_else(server, client, clock):
    client.devices.add("taken")
    factory = server.client(client.keys.create("factory", "provision", uses=2)["token"])
    with pytest.raises(Conflict, match="has a credential already"):
        factory.credentials.provision("taken")
    with pytest.raises(Forbidden):
        factory.devices.get("taken")
    token = factory.credentials.provision("new", "token")["token"]
    assert server.http(token).post("/api/v1/telemetry", json={"device": "new", "v": 1}).is_success
    with pytest.raises(Conflict):
        factory.credentials.provision("new")
    assert "BEGIN CERTIFICATE" in factory.credentials.provision("second")["certificate"]
    with pytest.raises(Forbidden, match="used up"):
        factory.credentials.provision("third")
    assert client.selections.count("*") == 3
    late = server.client(client.keys.create("late", "provision")["token"])
    clock.advance(times.DAY)
    with pytest.raises(Unauthenticated):
        late.credentials.provision("third")


def test_a_deleted_devices_token_does_not_pass_to_its_namesake(server, client):
    device = server.http(client.devices.add("a")["token"])
    assert device.post("/api/v1/telemetry", json={"device": "a", "v": 1}).is_success
    client.devices.delete("a")
    client.devices.add("a")
    assert device.post("/api/v1/telemetry", json={"device": "a", "v": 1}).status_code == 401


def test_guessing_a_short_secret_is_slowed_but_one_stale_secret_locks_nobody_out(server, client, clock):
    def ask(secret):
        return server.http(f"{server.key_id}:{secret}").get("/api/v1/devices").status_code

    assert {ask("stale") for _ in range(10)} == {401}
    assert [ask(f"guess {number}") for number in range(6)] == [401] * 4 + [429] * 2
    with pytest.raises(Throttled):
        client.selections.count("*")
    clock.advance(times.MINUTE)
    assert client.selections.count("*") == 0


def test_a_lost_admin_key_is_replaced_from_the_machine_and_stays_revoked(server, local_cli):
    token = local_cli("keys", "recover", "--data", server.folder).out.strip()
    server.client(token).keys.revoke(server.key_id)
    server.restart()
    assert server.http().get("/api/v1/keys").status_code == 401
    assert [entry["action"] for entry in server.client(token).keys.audit()][-1] == "keys recover"
    assert "not a server's data folder" in local_cli("keys", "recover", "--data", server.folder / "other").err


def test_changes_are_audited_and_secrets_stay_out_of_answers_and_files(server, client, cli):
    password = "correct horse battery"
    key = cli("keys", "create", "deploy", "--role", "operator").out.strip()
    client.users.add("night-shift", "viewer", password)
    token = server.client(key).devices.add("pump")["token"]
    server.client(key).selections.count("*")
    entries = client.keys.audit()
    assert [(entry["actor"], entry["action"], entry["details"].get("name")) for entry in entries] == [
        ("deploy", "POST /api/v1/devices", "pump"),
        ("admin", "POST /api/v1/users", "night-shift"),
        ("admin", "POST /api/v1/keys", "deploy"),
    ]
    assert "night-shift" in cli("audit", "--search", "USERS").out
    shown = str([entries, client.keys.list(), client.users.list(), client.credentials.list("pump")]).encode()
    server.stop()
    stored = b"".join(file.read_bytes() for file in server.folder.glob("state.db*"))
    for secret in (password, key.partition(":")[2], token.partition(":")[2], "PRIVATE KEY"):
        assert secret.encode() not in shown + stored
    for private in (".", "admin.key", "secret.key", "server.pem"):
        assert (server.folder / private).stat().st_mode & 0o077 == 0


def test_a_change_and_its_record_commit_together_or_not_at_all(client, monkeypatch):
    def fail(*_):
        raise Unavailable("the disk is full")

    client.devices.add("pump")
    with pytest.raises(Conflict):
        client.devices.add("pump")
    assert [entry["details"]["name"] for entry in client.keys.audit()] == ["pump"]
    monkeypatch.setattr(audit, "record", fail)
    with pytest.raises(Unavailable):
        client.devices.add("valve")
    assert client.selections.count("*") == 1


def test_a_request_that_breaks_off_after_a_commit_is_recorded_as_failed(storage):
    async def half_done(scope, receive, send):
        scope[AUDITED] = (Principal("deploy", Role.ADMIN, "key"), "POST")
        await storage.state.write(lambda tx: tx.next_id("first half"))
        await Response(status_code=409)(scope, receive, send)

    async def ask():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(Auditor(half_done, storage))) as http:
            return await http.post("http://127.0.0.1/both?name=pump")

    assert asyncio.run(ask()).status_code == 409
    with storage.state.read() as db:
        assert [entry.details for entry in audit.find(db)] == [{"name": "pump", "failed": 409}]
