import io

import pytest

from fleetward import Client
from fleetward.errors import Unavailable
from tests.support import ServerThread, until

MODEL = "name: hot\nblocks:\n  # in degrees\n  t: {type: measurement, metric: t}\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ServerThread(tmp_path_factory.mktemp("server")) as running:
        yield running


def test_commands_find_a_local_server_on_any_port(server, local_cli, monkeypatch):
    monkeypatch.setenv("FLEETWARD_DATA", str(server.folder))
    assert (server.folder / "address.json").exists()
    with Client() as client:
        assert (client.connection.url, client.connection.ports["mqtt_port"]) == (server.url, server.mqtt_port)
    assert len(local_cli("nodes").out.splitlines()) == 2


def test_a_group_of_commands_answers_to_singular_and_plural(cli):
    assert cli("rollouts", "list") == cli("rollout", "list")
    assert cli("device", "count").code == 0


def test_a_model_keeps_its_comments_until_an_edit_leaves_them_behind(cli, client, tmp_path):
    (file := tmp_path / "hot.yaml").write_text(MODEL, "utf-8-sig", newline="\r\n")
    cli("model", "save", file)
    assert cli("model", "show", "hot").out == MODEL
    client.models.save({"name": "hot", "blocks": {"t": {"type": "measurement", "metric": "other"}}})
    assert "metric: other" in cli("model", "show", "hot").out


def test_a_dashboard_goes_to_a_file_and_back(cli, client, tmp_path):
    client.dashboards.save("hall", {"title": "Köln", "panels": [{"title": "T", "traces": [{"metric": "t"}]}]})
    (file := tmp_path / "hall.yaml").write_text(cli("dashboards", "show", "hall").out, "utf-8")
    assert cli("dashboards", "save", "copy", file).code == 0
    assert client.dashboards.get("copy")["design"] == client.dashboards.get("hall")["design"]
    assert cli("dashboards", "delete", "hall", "--yes").code == 0
    assert [line.split()[0] for line in cli("dashboards", "list").out.splitlines()] == ["NAME", "copy"]


def test_each_file_can_be_in_the_code_page_of_windows(cli, client, tmp_path):
    (devices := tmp_path / "devices.csv").write_text("name;site\nKühler-1;Köln\n", "cp1252")
    (readings := tmp_path / "readings.csv").write_text(
        "time;device;T °C\n2026-03-02 08:00Z;Kühler-1;1,5\n", "cp1252"
    )
    (job := tmp_path / "job.json").write_text("{}")
    for command in (
        ("devices", "import", devices),
        ("telemetry", "import", readings),
        ("lists", "save", "hold", devices),
        ("rollout", "create", "cold", "--document", job, "--include", devices),
    ):
        assert "--encoding" in cli(*command).err
        assert cli(*command, "--encoding", "windows-1252").code == 0
    assert "`lists save`" in cli("devices", "count", "--include", devices).err
    assert client.devices.get("Kühler-1")["attributes"] == {"site": "Köln"}
    assert (list(client.lists.names("hold")), client.rollouts.get("cold")["total"]) == (["Kühler-1"], 1)
    client.telemetry.export(saved := io.BytesIO(), device="Kühler-1")
    assert saved.getvalue().decode().splitlines()[1:] == ["Kühler-1,2026-03-02T08:00:00Z,T °C,1.5"]


def test_the_client_and_the_simulator_use_tls_with_a_server_that_does(tmp_path, local_cli, monkeypatch):
    with ServerThread(tmp_path, https=True) as server:
        monkeypatch.setenv("FLEETWARD_DATA", str(tmp_path / "elsewhere"))
        with (
            pytest.raises(Unavailable, match="set FLEETWARD_CA"),
            Client(server.settings.local_url, server.key) as client,
        ):
            client.devices.types()
        monkeypatch.setenv("FLEETWARD_DATA", str(tmp_path))
        with Client(server.settings.local_url) as client:
            client.devices.add("pump-1")
            assert local_cli("simulate", "-q", "*", "--every", "0.1", "--duration", "1").code == 0
            until(lambda: client.telemetry.latest("rotations", device="pump-1"))
            answer = next(client.telemetry.watch("rotations", device="pump-1", start="1h"))
            assert [series["device"] for series in answer["series"]] == ["pump-1"]
