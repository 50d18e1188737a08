import pytest
import yaml

from fleetward.errors import Forbidden, VersionConflict
from tests.support import ServerThread

SECRET = "json://user:hunter2-secret@127.0.0.1:9/hook"
FILE = """
dashboards:
  pumps:
    title: Pumps
    query: thingGroupNames:pumps
    panels: [{title: Heat, traces: [{metric: temperature}]}]
models:
  a-strict: {template: hot, mode: test, devices: {group: north}, arguments: {limit: 60}}
  hot:
    mode: production
    document:
      devices: {group: pumps, exclude: spared}
      parameters: {limit: {default: 80}}
      blocks:
        temperature: {type: measurement, metric: temperature}
        hot: {type: threshold, value: $limit, direction: above, inputs: {value: temperature}}
        warn: {type: raise_alarm, name: hot, inputs: {create: hot.breached, clear: hot.within}}
routes:
  on-call: {severity: major, devices: {group: pumps}, repeat: 30m}
mappings:
  tasmota: {topic: "tele/{device}/SENSOR", time_unit: ms}
groups:
  a-busy: {query: "thingGroupNames:north"}
  north: {parent: pumps, description: Nördlich, attributes: {site: no}}
  pumps: {}
lists:
  spared: {names: [pump-2, "007", "1e3", "true"], description: Never these}
"""


@pytest.fixture
def apply(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETWARD_ROUTE_ON_CALL", SECRET)

    def run(text, *options):
        (tmp_path / "fleet.yaml").write_text(text)
        return cli("apply", tmp_path / "fleet.yaml", *options)

    return run


def test_an_export_sets_up_another_server_alike(apply, cli, client, tmp_path, monkeypatch):
    empty = client.configuration.export()
    assert apply(FILE, "--dry-run").code == 3
    refused = apply(FILE)
    assert ("create groups.north" in refused.out, "--yes" in refused.err) == (True, True)
    assert client.configuration.export() == empty

    assert apply(FILE, "--yes").err == ""
    assert client.models.get("a-strict")["mode"] == "test"
    assert client.notifications.route("on-call")["repeat"] == 1800
    assert client.lists.names("spared") == ["007", "1e3", "pump-2", "true"]
    assert "matches" in apply(FILE, "--prune").out
    exported = cli("export").out
    assert "hunter2" not in exported
    assert yaml.safe_load(exported)["groups"]["north"]["attributes"] == {"site": "no"}

    with ServerThread(tmp_path / "other") as other:
        monkeypatch.setenv("FLEETWARD_URL", other.url)
        monkeypatch.delenv("FLEETWARD_ROUTE_ON_CALL")
        assert "set FLEETWARD_ROUTE_ON_CALL" in apply(exported, "--yes").err
        assert yaml.safe_load(cli("export").out) == empty
        monkeypatch.setenv("FLEETWARD_ROUTE_ON_CALL", SECRET)
        assert apply(exported, "--yes").err == ""
        assert cli("export").out == exported


def test_changes_are_shown_and_only_pruning_deletes(apply, client):
    apply(FILE, "--yes")
    edited = FILE
    for old, new in {
        "default: 80": "default: 85",
        "limit: 60": "limit: 65",
        "pump-2": "pump-3",
        ", description: Never these": "",
        "parent: pumps, description: Nördlich, attributes: {site: no}": "",
        "severity: major, ": "",
        "time_unit: ms": "time_unit: s",
        "title: Heat": "title: Warmth",
    }.items():
        edited = edited.replace(old, new)
    outcome = apply(edited, "--yes")
    lines = {" ".join(line.split()) for line in outcome.out.splitlines()}
    assert {"change models.hot", "- default: 80", "+ default: 85", "- pump-2", "+ pump-3"} <= lines
    assert "Made 7 changes." in lines, outcome.err
    assert "matches" in apply(edited).out

    assert "matches" in apply("mappings: {}").out
    assert "Made 1 change." in apply("mappings: {}", "--prune", "--yes").out
    nothing = {section: {} for section in client.configuration.export()}
    assert apply(yaml.dump(nothing), "--prune", "--yes").err == ""
    assert client.configuration.export() == nothing


def test_a_bad_file_changes_nothing(apply, client):
    empty = client.configuration.export()
    for old, new, words in [
        ("dashboards:", "dashbords:", "dashbords"),
        ("type: threshold", "type: treshold", "treshold"),
        ("exclude: spared", "exclude: spare", "no list 'spare'"),
        ("query: thingGroupNames:pumps", "query: thingGroupNames:pump", "dashboards.pumps"),
        ("template: hot", "template: warm", "no model 'warm'"),
        ("pumps: {}", "pumps: {parent: north}", "depend on themselves"),
        ("pumps: {}", "pumps: {}\n  pumps: {}", "appears twice"),
        ("repeat: 30m", f"url: '{SECRET}'", "routes.on-call.url"),
        ('"007"', "7", "lists.spared.names.1"),
        (FILE, "", "not a configuration"),
    ]:
        outcome = apply(FILE.replace(old, new), "--yes")
        assert (outcome.code, words in outcome.err, "hunter2" in outcome.err) == (1, True, False), outcome.err
        assert client.configuration.export() == empty


def test_a_plan_neither_overwrites_a_later_edit_nor_lends_a_role(server, client):
    client.lists.save("spared", ["a"])
    changes = client.configuration.plan({"lists": {"spared": {"names": ["b"]}}})
    with server.client(client.keys.create("eyes", "viewer")["token"]) as viewer, pytest.raises(Forbidden):
        viewer.configuration.apply(changes)
    client.lists.add("spared", ["c"])
    with pytest.raises(VersionConflict, match="0 of 1 changes"):
        client.configuration.apply(changes)
    assert client.lists.names("spared") == ["a", "c"]
