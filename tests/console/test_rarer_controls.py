"""Controls off the main paths, on one cluster of two nodes that the tests share."""

import json

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from paho.mqtt import publish
from playwright.sync_api import expect

from tests.cluster.conftest import nodes  # noqa: F401
from tests.console.browser import MARKUP, assert_accessible, button, choose, downloaded, upload
from tests.support import until


@pytest.fixture
def server(nodes):  # noqa: F811
    return nodes[0]


def test_a_certificate_from_a_signing_request_is_for_the_devices_own_key(page, client):
    key = ec.generate_private_key(ec.SECP256R1())
    request = x509.CertificateSigningRequestBuilder(x509.Name([])).sign(key, hashes.SHA256())
    client.devices.add("lock")
    page.goto("/devices/view/lock?tab=credentials")
    button(page, "New certificate").click()
    page.get_by_label("Signing request").fill("not a request")
    button(page, "Issue").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_be_visible()
    page.get_by_label("Signing request").fill(request.public_bytes(serialization.Encoding.PEM).decode())
    button(page, "Issue").click()
    certificate = x509.load_pem_x509_certificate(downloaded(page, button(page, "certificate.pem")))
    assert certificate.public_key() == key.public_key()
    expect(button(page, "private-key.pem")).to_have_count(0)
    [held] = client.connection.call("GET", "/devices/lock/credentials")["certificates"]
    assert held["id"] == certificate.fingerprint(hashes.SHA256()).hex()


def test_the_menu_of_a_refused_message_acts_on_that_message_alone(page, client, server):
    def refused():
        return {row["topic"]: row["id"] for row in client.connection.call("GET", "/refused")["items"]}

    def item(topic, action):
        button(page, f"Actions for message {ids[topic]}").click()
        return page.get_by_role("menuitem", name=action)

    client.devices.add("old")
    sent = {"plant/old/a": b"\xff\x00\xfe", "plant/old/b": b'{"flow":1}', "plant/old/c": b'{"flow":2}'}
    login = dict(zip(("username", "password"), client.devices.issue_token("old").split(":"), strict=True))
    publish.multiple([(*each, 1) for each in sent.items()], server.host, server.mqtt_port, "old", auth=login)
    ids = until(lambda: len(found := refused()) == 3 and found)
    client.mappings.save("plant", {"topic": "plant/{device}/+"})

    page.goto("/devices/view/old?tab=refused")
    assert downloaded(page, item("plant/old/a", "Download the payload")) == sent["plant/old/a"]
    item("plant/old/b", "Try again").click()
    expect(page.get_by_text("1 message accepted, 0 still refused.")).to_be_visible()
    item("plant/old/a", "Discard").click()
    button(page, "Discard 1 message").click()
    expect(page.get_by_role("button", name="Actions for message")).to_have_count(1)
    assert list(refused()) == ["plant/old/c"]
    assert until(lambda: client.telemetry.series("flow", device="old", every="raw"))[0]["value"] == [1]


def test_an_import_asks_which_column_names_the_devices(page, client):
    def offer(heading, metric, names, seconds):
        rows = (f"2026-04-03T10:00:{second:02}Z,{row}.5,{names[row]}" for row, second in enumerate(seconds))
        page.goto("/devices/import")
        page.get_by_text("Readings", exact=True).click()
        text = "\n".join([f"time,{metric},{heading}", *rows])
        page.locator("input[type=file]").set_input_files(upload("readings.csv", text))

    def imported(metric):
        button(page, "Import 40 readings").click()
        page.wait_for_url("**/devices")
        return until(lambda: client.telemetry.series(metric, query="*", by="device", every="raw"))

    offer("where", "heat", ["oven-1", "oven-2"] * 20, range(40))
    page.get_by_label("Device", exact=True).focus()
    button(page, "The column where names the devices").click(delay=100)
    assert [len(series["value"]) for series in imported("heat")] == [20, 20]

    offer("spot", "damp", [f"{row}.25" for row in range(40)], [row // 4 for row in range(40)])
    column = page.get_by_label("Device column")
    expect(column).to_be_visible()
    expect(page.get_by_role("button", name="names the devices")).to_have_count(0)
    column.fill("spat")
    column.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("column is headed")
    column.fill("spot")
    column.press("Enter")
    assert len(imported("damp")) == 40


def test_a_named_shadow_is_written_apart_and_exported_as_json_lines(page, client):
    def desired(name):
        return client.connection.call("GET", "/devices/fan/shadow", {"name": name})["desired"]

    client.devices.add("fan", attributes={"site": "Évora"})
    client.connection.call("PATCH", "/devices/fan/shadow", json={"state": {"desired": {"mode": "eco"}}})
    page.goto("/devices/view/fan?tab=shadow")
    button(page, "Write to any shadow").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Desired state").fill('{"level": 1}')
    dialog.get_by_label("Named shadow").fill("light")
    button(dialog, "Change 1 device").click()
    expect(dialog).to_be_hidden()
    choose(page, "Shadow", "light")
    expect(page.get_by_label("Desired state")).to_have_value('{\n  "level": 1\n}')
    page.get_by_label("Desired state").fill('{"colour": "red"}')
    button(page, "Save").click()
    expect(page.get_by_text("Desired state saved.")).to_be_visible()
    assert (desired("light"), desired("")) == ({"colour": "red"}, {"mode": "eco"})

    page.goto("/devices")
    page.get_by_role("combobox", name="Search devices").fill("thingName:fan")
    button(page, "Act on 1 device").click()
    exported = downloaded(page, page.get_by_role("menuitem", name="Export as JSON lines"))
    assert exported == b"".join(client.devices.export("thingName:fan", "jsonl"))
    assert json.loads(exported)["attributes"] == {"site": "Évora"}
    assert json.loads(exported)["shadow"] == {"desired": {"mode": "eco"}}

    page.goto("/devices/view/fan?tab=shadow")
    choose(page, "Shadow", "light")
    button(page, "Delete the shadow").click()
    button(page, "Delete 1 shadow").click()
    expect(page.get_by_label("Desired state")).to_have_value('{\n  "mode": "eco"\n}')
    assert client.devices.get("fan")["shadows"] == []


def test_a_mute_holds_only_the_chosen_route(page, client):
    call = client.connection.call
    for name in ("mail", "pager"):
        call("PUT", f"/notifications/routes/{name}", json={"url": "json://127.0.0.1:1/", "enabled": False})
    page.goto("/alarms/mutes")
    button(page, "New mute").click()
    page.get_by_role("combobox", name="Query").fill("*")
    page.get_by_label("Reason").click()
    page.get_by_placeholder("All routes").click()
    page.get_by_role("option", name="pager").click()
    page.get_by_role("heading", name="Mute notifications").click()
    button(page, "Mute").click()
    expect(page.get_by_role("cell", name="pager")).to_be_visible()
    assert [mute["routes"] for mute in call("GET", "/notifications/mutes")] == [["pager"]]


def test_a_groups_attributes_are_set_replaced_and_emptied(page, client):
    page.goto("/devices/groups")
    button(page, "New group").click()
    page.get_by_label("Name").fill("south")
    for submit, attributes in [
        ("Create", {"owner": MARKUP, "floor": 2}),
        ("Save", {"floor": 3}),
        ("Save", {}),
    ]:
        page.get_by_label("Attributes").fill(json.dumps(attributes) if attributes else "")
        button(page, submit).click()
        expect(page.get_by_role("dialog")).to_be_hidden()
        assert client.connection.call("GET", "/groups/south")["attributes"] == attributes
        button(page, "Edit south").click()
        assert json.loads(page.get_by_label("Attributes").input_value() or "{}") == attributes


def test_every_node_is_listed_with_its_leases(page, client):
    listed = client.connection.call("GET", "/nodes")
    page.goto("/settings/server")
    expect(page.get_by_role("heading", name="2 nodes")).to_be_visible()
    for node in listed["items"]:
        row = page.get_by_role("row").filter(has_text=f"Number {node['id']}")
        expect(row.locator(".mantine-Badge-root")).to_have_count(len(node["leases"]))
    expect(page.get_by_text(f"Number {listed['answered_by']}, which answered")).to_be_visible()
    assert_accessible(page)
