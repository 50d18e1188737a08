import pytest

from fleetward.errors import AlreadyExists, Conflict, Invalid, LimitExceeded, NotFound, VersionConflict
from fleetward.simulator.demo_dashboard import DASHBOARD
from tests.support import ServerThread

PANEL = {"title": "Heat", "traces": [{"metric": "temperature"}]}
DESIGN = {"title": "Pumps", "panels": [PANEL]}


def test_an_edit_of_an_older_version_changes_nothing_even_after_a_restart(tmp_path, database):
    with ServerThread(tmp_path, database=database) as server, server.client() as client:
        first = client.dashboards.save("pumps", DESIGN, version=0)
        second = client.dashboards.save("pumps", {**DESIGN, "title": "Theirs"}, first["version"])
        server.restart()
        with pytest.raises(VersionConflict, match="has changed this dashboard"):
            client.dashboards.save("pumps", {**DESIGN, "title": "Mine"}, first["version"])
        with pytest.raises(AlreadyExists):
            client.dashboards.save("pumps", DESIGN, version=0)
        assert client.dashboards.get("pumps") == second
        assert [(each["title"], each["panel_count"]) for each in client.dashboards.list()] == [("Theirs", 1)]


def test_an_edit_of_a_deleted_dashboard_does_not_replace_its_namesake(client):
    old = client.dashboards.save("pumps", DESIGN)
    client.dashboards.delete("pumps")
    with pytest.raises(NotFound):
        client.dashboards.get("pumps")
    client.dashboards.save("pumps", DESIGN)
    with pytest.raises(VersionConflict):
        client.dashboards.save("pumps", DESIGN, old["version"])


def test_a_group_cannot_be_deleted_while_a_dashboard_shows_it(client):
    client.groups.create("pumps")
    client.dashboards.save("pumps", DASHBOARD)
    with pytest.raises(Conflict, match="dashboard pumps"):
        client.groups.delete("pumps")
    client.dashboards.delete("pumps")
    client.groups.delete("pumps")


def test_a_dashboard_that_could_not_be_drawn_is_refused(client):
    for name, change, error, cause in [
        ("two words", {}, Invalid, "name takes"),
        ("pumps", {"timezone": "Mars/Olympus"}, Invalid, "Mars/Olympus"),
        ("pumps", {"panels": [{**PANEL, "query": "colour:red"}]}, Invalid, "colour is not a field"),
        ("pumps", {"panels": [{**PANEL, "traces": []}]}, Invalid, "traces"),
        ("pumps", {"panels": [PANEL] * 61}, LimitExceeded, "60 panels"),
    ]:
        with pytest.raises(error, match=cause):
            client.dashboards.save(name, DESIGN | change)
    assert client.dashboards.list() == []
