import json
import logging
import subprocess
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from fleetward.cli.serve import read_settings
from fleetward.errors import Invalid
from fleetward.operations import health, logs
from fleetward.operations.health import Health
from fleetward.storage import Storage
from tests.operations.monitor import monitoring
from tests.support import ServerThread, until


def test_flags_win_over_variables_and_those_over_the_file(tmp_path, monkeypatch):
    file = tmp_path / "fleetward.toml"
    file.write_text('\ufeffdata = "here"\r\nhttp_port = 1\r\nmqtt_port = 2\r\nworkers = 3\r\n')
    monkeypatch.setenv("FLEETWARD_HTTP_PORT", "10")
    monkeypatch.setenv("FLEETWARD_MQTT_PORT", "20")
    settings = read_settings({"config": file, "http_port": 100, "host": None})
    assert (settings.http_port, settings.mqtt_port, settings.workers) == (100, 20, 3)
    assert settings.data == tmp_path / "here"
    monkeypatch.setenv("FLEETWARD_CONFIG", str(file))
    assert read_settings({}).workers == 3


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("http-port = 1", "did you mean http_port"),
        ("workers: 1", "not TOML.*line 1"),
        ("workers = 0", "workers: "),
        ("heartbeat_url = 'secret'", "heartbeat_url: it must start with"),
    ],
)
def test_a_bad_settings_file_is_explained(tmp_path, text, words):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(Invalid, match=words):
        read_settings({"config": tmp_path / "bad.toml"})


def test_a_message_stays_on_its_line():
    record = logging.LogRecord("fleetward", logging.WARNING, "", 0, "device %s", ("a\nERROR b",), None)
    assert logs.TextLines().format(record).endswith("WARNING fleetward: device a\\x0aERROR b")


def test_the_server_logs_json_and_stops_cleanly(tmp_path):
    file = tmp_path / "fleetward.toml"
    file.write_text('data = "data"\nhttp_port = 0\nmqtt_port = 0\nlog_format = "json"')
    command = [sys.executable, "-m", "fleetward", "serve", "--config", file]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        try:
            assert json.loads(process.stderr.readline())["message"].startswith("serving at http://127.0.0.1:")
        finally:
            process.terminate()
        assert [json.loads(line)["message"] for line in process.stderr] == ["stopping", "stopped"]
    assert process.returncode == 0


def test_metrics_cover_the_areas(server, client):
    with server.http() as http:
        http.post("/api/v1/telemetry", json={"device": "pump", "heat": 1}).raise_for_status()
        client.models.save(
            {
                "name": "copy",
                "blocks": {
                    "heat": {"type": "measurement", "metric": "heat"},
                    "keep": {"type": "write_measurement", "metric": "kept", "inputs": {"value": "heat"}},
                },
            },
            "production",
        )
        client.notifications.save_route("on-call", "json://127.0.0.1:9/")
        body = {"name": "one", "selection": {"query": "*"}, "document": {}}
        http.post("/api/v1/rollouts", json=body).raise_for_status()
        families = text_string_to_metric_families(http.get("/metrics").text)
    found = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    assert found["fleetward_devices",] == 1
    assert found["fleetward_model_broken", "copy"] == found["fleetward_route_failing", "on-call"] == 0
    assert sum(value for key, value in found.items() if key[0] == "fleetward_rollouts") == 1
    assert found["fleetward_http_seconds_count", "save_model"] >= 1
    assert found["fleetward_trouble", "state_not_writable"] == 0


@pytest.fixture
def monitor():
    with monitoring() as listener:
        yield listener


def test_trouble_shows_in_healthz_and_stops_the_heartbeat(tmp_path, monitor, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(health, "LOW_DISK_BYTES", 0)
    monkeypatch.setattr(health, "PROBE_INTERVAL", 0.1)
    url = f"http://127.0.0.1:{monitor.server_port}/ping"
    with ServerThread(tmp_path, heartbeat_url=url, heartbeat_interval="1h") as server, server.http() as http:

        def troubles():
            return http.get("/healthz").json().get("troubles", [])

        assert until(lambda: monitor.paths) == ["/ping"]
        assert http.get("/healthz").json() == {"status": "ok"}
        with monkeypatch.context() as patch:
            patch.setattr(health, "LOW_DISK_BYTES", 2**62)
            answer = http.get("/healthz")
            assert (answer.status_code, answer.json()["troubles"]) == (200, ["disk_nearly_full"])
            server[Health].beat()
            assert monitor.paths == ["/ping"]

        with monkeypatch.context() as patch:
            patch.setattr(health, "PATIENCE", 1.5)
            patch.setattr(server[Storage].feed.log, "append", fail)
            patch.setattr(server[Storage].feed, "trim", fail)
            patch.setattr(server[Storage].state, "_attempt", fail)
            until(
                lambda: (
                    troubles() == ["state_not_writable", "readings_not_accepted", "background_work_failing"]
                )
            )
            assert http.get("/healthz").status_code == 503
        until(lambda: not troubles())
        server[Health].beat()
        assert monitor.paths == ["/ping", "/ping"]
