"""Devices, shadows, groups, lists and selections, through the client and a real server."""

import io

import openpyxl
import pytest

from fleetward.errors import AlreadyExists, Conflict, Forbidden, Invalid, NotFound, VersionConflict


@pytest.mark.parametrize("name", ["..", "a b?c=%41&d", "Kühl:7"])
def test_the_life_of_a_device(client, name):
    client.devices.add(name, "pump", {"serial": "0123", "big": 2**70})
    with pytest.raises(AlreadyExists):
        client.devices.add(name)
    client.devices.update(name, attributes={"site": "lyon"}, version=1)
    with pytest.raises(VersionConflict):
        client.devices.update(name, type=None, version=1)
    client.groups.create("french", query="attributes.site:lyon")
    client.shadows.update(name, {"desired": {"url": "x"}}, "fw")
    device = client.devices.get(name)
    assert device["attributes"] == {"serial": "0123", "big": 2**70, "site": "lyon"}
    assert (device["type"], device["groups"], device["shadows"]) == ("pump", ["french"], ["fw"])
    client.devices.delete(name)
    with pytest.raises(NotFound):
        client.devices.get(name)


def test_a_token_acts_for_its_device_alone(server, client):
    client.devices.add("other", shadow={"desired": {"secret": 1}})
    with server.client(client.devices.add("lamp")["token"]) as lamp:
        client.shadows.update("lamp", {"desired": {"on": True}})
        assert lamp.shadows.get("lamp")["delta"] == {"on": True}
        assert lamp.shadows.update("lamp", {"reported": {"on": True}}, version=1)["delta"] == {}
        for call in (
            lambda: lamp.shadows.get("other"),
            lambda: lamp.shadows.update("other", None),
            lambda: lamp.commands.collect("other"),
            lambda: lamp.devices.issue_token("other"),
            lambda: lamp.devices.update("lamp", type="x"),
            lamp.devices.search,
        ):
            with pytest.raises(Forbidden):
                call()


def test_a_shadow_is_not_made_for_a_mistyped_name(client):
    with pytest.raises(NotFound):
        client.shadows.update("nobody", {"desired": {"a": 1}})


def test_search_pages_and_summaries(client):
    client.devices.seed("d", 2_500)
    assert [device["name"] for device in client.selections.devices("*")] == [f"d{n}" for n in range(2_500)]
    page = client.devices.search("thingName:d24*", limit=2, offset=1)
    assert (page["total"], [device["name"] for device in page["items"]]) == (111, ["d240", "d241"])
    [facet] = client.selections.facets("*", ["type"])
    assert {bucket["value"]: bucket["count"] for bucket in facet["buckets"]} == {
        kind["name"]: client.selections.count(f"thingTypeName:{kind['name']}")
        for kind in client.devices.types()
    }
    assert client.selections.statistics("*", "attributes.rev")["numbers"]["maximum"] == 4
    assert "shadow.reported.battery" in client.devices.fields()
    assert client.devices.complete("batt")["suggestions"][0]["text"] == "shadow.reported.battery:"
    with pytest.raises(Invalid) as raised:
        client.devices.search("* thingGroupName:x")
    assert (raised.value.details["position"], raised.value.details["suggestion"]) == (2, "thingGroupNames")


def test_bulk_actions_take_a_selection(client):
    client.devices.seed("d", 5)
    client.lists.save("hold", ["d0", "late"])
    selection = {"query": "*", "exclude": "hold"}
    assert client.selections.edit(selection, attributes={"lot": 7}) == 4
    assert client.selections.update_shadows(selection, {"desired": {"v": 2}}, expected=4) == 4
    assert client.selections.count("attributes.lot:7 shadow.delta.v:2 thingTypeName:*") == 4
    with pytest.raises(Invalid, match="'D0' for 'd0'"):
        client.selections.delete({"query": "*", "exclude": ["D0"]})
    with pytest.raises(Invalid, match="empty"):
        client.selections.delete("")
    assert client.selections.delete(selection) == 4


def test_groups_form_a_tree_with_counts(client):
    client.devices.seed("d", 3)
    client.groups.create("eu")
    client.groups.create("de", parent="eu")
    with pytest.raises(NotFound, match="'D2' may mean 'd2'"):
        client.groups.add("de", {"devices": ["d1", "D2"]})
    assert (client.groups.add("de", "*"), client.groups.remove("de", {"device": "d0"})) == (3, 1)
    assert [(group["name"], group["count"], group["children"]) for group in client.groups.list()] == [
        ("de", 2, []),
        ("eu", 2, ["de"]),
    ]
    with pytest.raises(Conflict):
        client.groups.delete("eu")
    assert client.groups.update("de", parent=None)["parent"] is None
    client.groups.delete("eu")


def test_lists_report_unknown_names(client):
    client.devices.add("007")
    assert client.lists.save("hold", ["7"], version=0)["report"]["near_misses"] == [
        {"listed": "7", "device": "007"}
    ]
    with pytest.raises(VersionConflict):
        client.lists.save("hold", [], version=0)
    client.lists.add("hold", ["007", "late"])
    assert client.lists.remove("hold", ["7"])["report"]["unknown"] == ["late"]
    assert client.lists.names("hold") == ["007", "late"]


def test_a_workbook_gives_devices_and_names(server, client, tmp_path):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in (["Device ID", "Type", "floor"], ["007", "pump", 3], [8, None, None]):
        book.active.append(row)
    book.save(content)
    (file := tmp_path / "devices.xlsx").write_bytes(content.getvalue())
    assert client.devices.import_file(file)["created"] == 2
    assert client.selections.preview("thingTypeName:pump attributes.floor:3")["sample"] == ["007"]
    with server.http() as http:
        answer = http.post("/api/v1/imports/names", files={"file": content.getvalue()}).json()
    assert (answer["names"], answer["report"]["unknown"]) == (["007", "8"], [])


def test_types_can_be_described_and_deprecated(client):
    assert client.devices.save_type("old", description="Made until 2020", deprecated=True)["deprecated_at"]
    with pytest.raises(Conflict):
        client.devices.add("a", "old")
    client.devices.delete_type("old")
    assert client.devices.types() == []
