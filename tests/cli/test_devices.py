import json

import pytest

from fleetward.cli.assignments import assignments
from fleetward.cli.selection import selection
from fleetward.errors import Invalid


@pytest.mark.parametrize(
    "content",
    [
        b"d1\nd2\nlate\n",
        b"d1\r\nd2\r\nlate",
        b"\xef\xbb\xbfd1\r\nd2\r\n\r\nlate\r\n",
        b"thingName\nd1\nd2\nlate\n",
        b'"Name";"Reason"\r\n"d1";"busy"\r\n"d2";""\r\n"late";""\r\n',
        "d1\r\nd2\r\nlate\r\n".encode("utf-16"),
    ],
)
def test_an_exclude_list_means_the_same_however_it_was_saved(cli, tmp_path, content):
    (file := tmp_path / "hold.csv").write_bytes(content)
    cli("devices", "seed", "d", 4)
    shown = cli("devices", "preview", "--query", "*", "--exclude", file)
    assert (shown.code, shown.out) == (0, "2 devices, after excluding 2: d0, d3\n")
    assert "late" in shown.err


def test_a_missing_file_is_not_taken_for_a_stored_list():
    assert selection("*", None, None, ["hold"])["exclude"] == {"lists": ["hold"], "names": []}
    with pytest.raises(Invalid, match="no file"):
        selection("*", None, None, ["hold.csv"])


def test_values_keep_their_spelling():
    given = ["a=1", "b.c=1.10", "b.d=007", "e=true", "f=null", 'g="5"', "h=NaN", "i=1e3", '{"j": [1]}']
    assert assignments(given) == {
        "a": 1,
        "b": {"c": "1.10", "d": "007"},
        "e": True,
        "f": None,
        "g": "5",
        "h": "NaN",
        "i": "1e3",
        "j": [1],
    }


def test_delete_shows_the_count_and_needs_consent(cli, tmp_path):
    cli("devices", "seed", "d", 12)
    (empty := tmp_path / "empty.txt").touch()
    refused = cli("devices", "delete", "--query", "d1*")
    assert (refused.code, "3 devices" in refused.out, "--yes" in refused.err) == (1, True, True)
    assert cli("devices", "delete", "--query", "d1*", "--dry-run").code == 0
    assert "empty" in cli("devices", "delete", "--query", "*", "--exclude", empty, "--yes").err
    assert cli("devices", "delete", "--yes").code == cli("devices", "delete", "nobody", "--yes").code == 1
    assert cli("devices", "count").out == "12\n"
    assert json.loads(cli("devices", "delete", "--query", "d1*", "--yes", "--json").out) == {"count": 3}


def test_a_days_work(cli, server, tmp_path):
    def run(*arguments):
        outcome = cli(*arguments)
        assert outcome.code == 0, outcome.err
        return outcome.out

    token = run("devices", "add", "pump-1", "--type", "pump", "-a", "site=lyon", "-a", "rev=3").strip()
    run("shadow", "update", "pump-1", "--desired", "speed=5")
    assert server.client(token).shadows.get("pump-1")["delta"] == {"speed": 5}
    run("devices", "export", tmp_path / "all.csv")
    (tmp_path / "all.csv").write_text((tmp_path / "all.csv").read_text().replace("pump-1", "pump-2"))
    assert "Added 1 device " in run("devices", "import", tmp_path / "all.csv")
    run("devices", "edit", "pump-2", "-a", "site=oslo")
    run("groups", "create", "eu")
    run("groups", "create", "fr", "--parent", "eu")
    run("groups", "add", "fr", "--query", "attributes.site:lyon")
    assert [line.split() for line in run("groups", "list").splitlines()[1:]] == [["eu", "1"], ["fr", "1"]]
    run("lists", "save", "hold", tmp_path / "all.csv")
    assert (
        run("lists", "names", "hold") == run("devices", "list", "--include", "hold", "--names") == "pump-2\n"
    )
    assert "(it has oslo)" in run("devices", "explain", "pump-2", "--query", "attributes.site:lyon")
    assert run("devices", "facets", "attributes.site").split() == ["VALUE", "COUNT", "lyon", "1", "oslo", "1"]
    assert json.loads(run("devices", "stats", "attributes.rev", "--json"))["numbers"]["sum"] == 6
    run("shadow", "update", "--group", "eu", "--reported", "speed=5", "--yes")
    assert json.loads(run("shadow", "get", "pump-1", "--json"))["delta"] == {}
    assert "oslo" in run("devices", "list") and "fr" in run("devices", "show", "pump-1")


def test_a_refused_export_leaves_the_file_as_it_was(cli, tmp_path):
    (file := tmp_path / "all.csv").write_text("kept")
    assert cli("devices", "export", file, "--group", "missing").code == 1
    assert file.read_text() == "kept"
