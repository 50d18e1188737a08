"""Importing through the command and the upload route, into a real server."""

import json
import socket

import httpx
import pytest

from fleetward.telemetry import loading

READINGS = "device,time,rpm,state\npump,2026-03-14 12:00,1.5,idle\npump,2026-03-14 12:01,2,busy\n"
READINGS += "pump,2026-03-14 12:00,3,\n"


@pytest.fixture
def stored(client, tmp_path, read):
    def stored():
        client.telemetry.export(tmp_path / "export.csv", device="pump", start="2026-01-01", end="2027-01-01")
        return sorted(row[1:] for row in read((tmp_path / "export.csv").read_bytes()))

    return stored


@pytest.fixture
def upload(server):
    def upload(text, **form):
        headers = {"Authorization": f"Bearer {server.key}"}
        url = f"{server.url}/api/v1/imports/readings"
        return httpx.post(url, files={"file": ("pump.csv", text.encode())}, data=form, headers=headers)

    return upload


def test_the_command_stores_a_file_and_the_later_of_two_rows_wins(cli, stored, tmp_path):
    (tmp_path / "a.csv").write_text(READINGS)
    done = cli("telemetry", "import", tmp_path / "a.csv", "--timezone", "Europe/Berlin")
    assert (
        done.out == "Imported 5 readings of 2 metrics for 1 device\n" and "Read as text: 'state'" in done.err
    )
    assert stored() == [
        ("rpm", "2026-03-14 11:00:00", 3),
        ("rpm", "2026-03-14 11:01:00", 2),
        ("state", "2026-03-14 11:00:00", "idle"),
        ("state", "2026-03-14 11:01:00", "busy"),
    ]


def test_every_kind_of_value_survives_import_and_export(cli, stored, read, tmp_path):
    values = ['"0123"', '"241408E4"', '"\'=a, ""b"""', '""', "true", "840380235174088834", "1.23456789e-9"]
    text = "device,time,metric,value\n" + "".join(
        f"pump,2026-03-14T12:00:0{s}Z,m,{v}\n" for s, v in enumerate(values)
    )
    (tmp_path / "a.csv").write_text(text)
    assert cli("telemetry", "import", tmp_path / "a.csv").code == 0
    assert repr(stored()) == repr([row[1:] for row in read(text)])


@pytest.mark.parametrize(
    ("last_row", "message"), [("rpm,broken", "line 102: 'broken'"), ("a\x07b,1", "cannot name a metric")]
)
def test_a_bad_last_row_changes_nothing(
    cli, upload, client, tmp_path, small_pieces, monkeypatch, last_row, message
):
    monkeypatch.setattr(loading, "ROWS_IN_A_COMMIT", 1)
    text = (
        "ts,metric,value\n"
        + "".join(f"{1773489600 + s},rpm,1\n" for s in range(100))
        + f"1773489700,{last_row}\n"
    )
    (tmp_path / "pump.csv").write_text(text)
    failed = cli("telemetry", "import", tmp_path / "pump.csv")
    assert failed.code == 1 and message in failed.err
    assert message in upload(text).json()["error"]["message"]
    assert client.telemetry.metrics() == []


def test_a_dry_run_needs_no_server(local_cli, tmp_path):
    (tmp_path / "a.csv").write_text(READINGS)
    done = local_cli("telemetry", "import", tmp_path / "a.csv", "--timezone", "UTC", "--dry-run", "--json")
    assert json.loads(done.out)["readings"] == 5


def test_an_upload_asks_for_what_it_needs_previews_and_stores(upload, client, stored):
    assert upload(READINGS, preview="true").json()["error"]["details"] == {"line": 2, "needs": "timezone"}

    preview = upload(READINGS, preview="true", timezone="UTC", device="", dates="").json()
    assert (preview["stored"], preview["readings"], preview["metrics"]) == (False, 5, ["rpm", "state"])
    assert (preview["first"], preview["last"]) == ("2026-03-14T12:00:00Z", "2026-03-14T12:01:00Z")
    assert preview["sample"][0] == {"device": "pump", "metric": "rpm", "time": preview["first"], "value": 1.5}
    assert client.telemetry.metrics() == []

    assert upload(READINGS, timezone="UTC").json() == preview | {"stored": True}
    assert len(stored()) == 4


@pytest.mark.parametrize(("signed_in", "status"), [(False, b" 401 "), (True, b" 413 ")])
def test_an_upload_is_refused_before_its_body_is_read(server, signed_in, status):
    url = httpx.URL(server.url)
    with socket.create_connection((url.host, url.port), timeout=60) as connection:
        connection.sendall(
            f"POST /api/v1/imports/readings HTTP/1.1\r\nHost: {url.host}\r\nContent-Length: {2**40}\r\n"
            f"Authorization: Bearer {server.key if signed_in else 'no:key'}\r\n"
            "Content-Type: multipart/form-data; boundary=x\r\n\r\n".encode()
        )
        assert status in connection.recv(100)
