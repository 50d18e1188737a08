import json

import pytest

from tests.support import until


@pytest.fixture
def document(tmp_path, client):
    client.devices.seed("d", 10)
    path = tmp_path / "job.json"
    path.write_text('{"operation": "reboot"}')
    return path


def finish(client, devices, status="succeeded", **report):
    offers = filter(None, map(client.rollouts.next_update, devices))
    executions = [offer["execution"] for offer in offers]
    return [
        client.rollouts.report(each["device"], each["rollout"], status, **report)["device"]
        for each in executions
    ]


ALL = [f"d{n}" for n in range(10)]


@pytest.mark.parametrize(
    "saved",
    [
        b"d1\nd2\nghost\n",
        b"d1\r\nd2\r\nghost",
        b"\xef\xbb\xbfd1\nd2\nghost",
        b"thingName\nd1\nd2\nghost",
        "d1\r\nd2\r\nghost".encode("utf-16"),
        b'name;site\r\n"d1";a\r\n"d2";b\r\nghost;c\r\n;\r\n',
    ],
)
def test_an_exclude_list_works_however_it_was_saved(cli, client, document, tmp_path, saved):
    (tmp_path / "held.csv").write_bytes(saved)
    made = cli(
        "rollout",
        "create",
        "r",
        "--document",
        document,
        "--query",
        "thingName:d*",
        "--exclude",
        tmp_path / "held.csv",
    )
    assert (made.code, "8 devices" in made.out, "ghost" in made.err) == (0, True, True)
    assert {each["device"] for each in client.rollouts.executions("r")} == set(ALL) - {"d1", "d2"}


def test_a_dry_run_changes_nothing_and_fails_where_the_real_one_would(cli, client, document, tmp_path):
    (tmp_path / "fw-2.0.bin").write_bytes(b"new")
    (tmp_path / "held.csv").write_text("D1\n")
    create = ("rollout", "create", "r", "--artifact", tmp_path / "fw-2.0.bin", "--query", "*")
    assert "1 (soak 1h), 1 (soak 1h), 8 (soak 1h)" in cli(*create, "--dry-run").out
    assert not list(client.rollouts.list()) and not client.artifacts.list()
    for dry in (["--dry-run"], []):
        refused = cli(*create, "--exclude", tmp_path / "held.csv", *dry)
        assert (refused.code, "'D1' for 'd1'" in refused.err) == (1, True)


def test_watch_says_how_it_ended_in_its_exit_code(cli, client, document):
    cli("rollout", "create", "r", "--document", document, "--query", "*")
    assert cli("rollout", "watch", "r", "--timeout", "0.01").code == 5
    cli("rollout", "pause", "r", "--reason", "lunch")
    paused = cli("rollout", "watch", "r")
    assert (paused.code, "paused: lunch" in paused.out) == (4, True)
    cli("rollout", "resume", "r")
    finish(client, ALL[:2], "failed", details={"reason": "disk [red]full"})
    finish(client, ALL)
    assert cli("rollout", "watch", "r").code == 3
    assert "disk [red]full" in cli("rollout", "failures", "r").out
    cli("rollout", "retry", "r")
    assert finish(client, ALL) == ALL[:2]
    done = cli("rollout", "watch", "r", "--json")
    assert (done.code, json.loads(done.out)["counts"]["succeeded"]) == (0, 10)
    assert len(json.loads(cli("rollout", "executions", "--device", "d0", "--json").out)) == 2
    assert "Paused: lunch" in cli("rollout", "history", "r").out
    assert "10 succeeded" in cli("rollout", "list").out
    assert cli("rollout", "delete", "r").code == 0
    assert "no rollout 'r'" in cli("rollout", "show", "r").err


def test_options_become_the_plan_and_a_template_keeps_them(cli, client, document):
    options = "--rate 600 --ramp 50x2/100 --abort-at 5 --timeout 10m --retries 2 --continuous"
    options += " --waves 2,50% --soak 5m --approve"
    window = ("--window", "Sat,Sun 01:00-05:00 Europe/Berlin")
    assert (
        cli(
            "rollout",
            "create",
            "careful",
            "--save-template",
            "--document",
            document,
            *options.split(),
            *window,
        ).code
        == 0
    )
    plan = json.loads(
        cli(
            "rollout", "create", "r", "--template", "careful", "--query", "*", "--timeout", "1m", "--json"
        ).out
    )["plan"]
    assert (plan["rate"]["growth"]["start"], plan["timeout"], plan["continuous"]) == (50, 60, True)
    assert [(wave["count"], wave["percent"], wave["approval"]) for wave in plan["waves"]] == [
        (2, None, True),
        (None, 50, True),
        (None, None, False),
    ]
    assert plan["schedule"]["windows"] == [
        {"opens": "0 1 * * Sat,Sun", "duration": 4 * 3600, "timezone": "Europe/Berlin"}
    ]
    cli("rollout", "change", "r", "--rate", "30")
    assert "30 a minute" in cli("rollout", "show", "r").out
    assert client.rollouts.get("r")["plan"]["abort"][0]["percent"] == 5


def test_an_artifact_is_uploaded_rolled_out_and_rolled_back(cli, client, server, document, tmp_path):
    def release(version, *options):
        (file := tmp_path / f"fw-{version}.0.bin").write_text(f"release {version}")
        return cli("rollout", "create", f"v{version}", "--artifact", file, "--query", "*", *options)

    def download(device):
        with server.http() as http:
            return http.get(client.rollouts.next_update(device)["document"]["artifact"]["url"]).text

    (factory := tmp_path / "fw-0.9.bin").write_text("as shipped")
    client.artifacts.upload(factory)
    assert "10 devices" in cli("rollout", "baseline", "firmware:0.9", "--query", "*").out
    assert [each["version"] for each in client.rollouts.installed_on("d0")] == ["0.9"]
    release(1, "--all-at-once")
    assert len(finish(client, ALL)) == 10
    release(2, "--watch", "temperature", "--restart-time", "20m")
    gates = client.rollouts.get("v2")["plan"]["gates"]
    assert (gates["watch"][0]["metric"], gates["restart_time"]) == ("temperature", 1200)
    assert "firmware 2.0" in cli("rollout", "show", "v2").out
    [canary] = until(lambda: [device for device in ALL if client.rollouts.next_update(device)])
    assert download(canary) == "release 2"
    finish(client, ALL)
    assert "--yes" in cli("rollout", "roll-back", "v2").err
    assert cli("rollout", "roll-back", "v2", "--yes").code == 0
    assert download(canary) == "release 1"
    assert finish(client, ALL) == [canary]


def test_excluding_while_it_runs_takes_effect_and_warns(cli, client, document):
    cli("rollout", "create", "r", "--document", document, "--query", "*")
    client.rollouts.report("d0", "r", "in_progress")
    excluded = cli("rollout", "exclude", "r", "d0", "d1", "D2")
    assert (excluded.code, "'D2' for 'd2'" in excluded.err, "1 of them had started" in excluded.err) == (
        1,
        True,
        True,
    )
    assert finish(client, ALL[:3]) == ["d0", "d2"]


MISTAKES = [
    ('{"a": 1,}', "--query *", "line 1"),
    ("[1]", "--query *", "JSON object"),
    ('{"a": NaN}', "--query *", "not valid JSON"),
    ("{}", "", "say which devices"),
    ("{}", "--query thingGroupName:x", "thingGroupNames"),
    ("{}", "--query * --waves soon", "size of a wave"),
    ("{}", "--query * --rate 0", "per_minute"),
    ("{}", "--query * --start 2099-01-01T22:00", "offset"),
    ("{}", "--query * --artifact missing.bin", "missing.bin"),
    ("{}", "--query * --waves 1 --spread stie", "'stie'"),
]


def test_a_mistake_is_named(cli, client, document):
    for text, options, message in MISTAKES:
        document.write_text(text)
        refused = cli("rollout", "create", "r", "--document", document, *options.split())
        assert (refused.code, list(client.rollouts.list())) == (1, [])
        assert message in refused.err


def test_a_rollout_that_is_paused_in_a_wave_says_so(cli, client):
    client.devices.seed("pump", 2)
    client.rollouts.create("waves", "*", document={}, waves=[{"count": 1}, {}])
    until(lambda: client.rollouts.get("waves")["wave"]["waiting_for"])
    assert cli("rollout", "pause", "waves").out.startswith("waves: paused")
