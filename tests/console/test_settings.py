import base64
import json
import sqlite3
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml
from playwright.sync_api import expect

from fleetward import signatures
from fleetward.client.artifacts import sha256_of
from fleetward.telemetry import Telemetry
from tests.console.browser import MARKUP, assert_accessible, button, choose, downloaded, upload


def act(page, row, action):
    page.get_by_role("button", name=f"Actions for {row}").click()
    page.get_by_role("menuitem", name=action).click()
    return page.get_by_role("dialog")


def test_trust_a_key_and_keep_an_artifact_signed_by_it(page, client, tmp_path):
    key, file, signature = signatures.generate(), tmp_path / "pump-1.0.bin", tmp_path / "pump.sig"
    file.write_bytes(b"firmware")
    signature.write_bytes(base64.b64decode(signatures.sign(key, sha256_of(file))))
    client.connection.call("POST", "/telemetry", json=[{"device": "pump", "heat": 1}])

    page.goto("/settings")
    expect(page.get_by_text("No artifacts yet")).to_be_visible()
    dialog = page.get_by_role("dialog")
    page.get_by_role("button", name="Trust a key").click()
    dialog.get_by_label("Name").fill("release")
    dialog.get_by_label("Public key").fill(signatures.public_pem(key.public_key()))
    dialog.get_by_role("button", name="Trust").click()
    expect(dialog).to_be_hidden()
    page.get_by_role("button", name="Upload an artifact").click()
    dialog.locator("input[type=file]").nth(0).set_input_files(file)
    dialog.locator("input[type=file]").nth(1).set_input_files(signature)
    dialog.get_by_role("button", name="Upload").click()
    expect(page.get_by_role("row").filter(has_text="With you")).to_contain_text("1 artifact")

    act(page, file.name, "Edit").get_by_label("Part").fill("mine")
    client.connection.call("PATCH", f"/artifacts/{file.name}", json={"part": "theirs"})
    button(dialog, "Save").click()
    expect(dialog.get_by_role("alert")).to_contain_text("Someone else")
    button(dialog, "Cancel").click()
    expect(page.get_by_role("cell", name="theirs")).to_be_visible()
    act(page, file.name, "Edit").get_by_label("Part").fill(MARKUP)
    dialog.get_by_role("button", name="Save").click()
    expect(page.get_by_role("cell", name=f"{MARKUP} 1.0")).to_be_visible()
    expect(dialog).to_be_hidden()
    assert_accessible(page)
    with page.expect_download() as download:
        act(page, file.name, "Download")
    assert download.value.path().read_bytes() == b"firmware"

    act(page, file.name, "Record as installed").locator("input").first.fill("*")
    dialog.get_by_text("Say which devices").click()
    dialog.get_by_role("button", name="Record for 1 device").click()
    expect(dialog).to_be_hidden()
    assert [each["filename"] for each in client.connection.call("GET", "/devices/pump/installed")] == [
        file.name
    ]


def test_preview_a_mapping_and_do_not_overwrite_another_persons_edit(page, client):
    call = client.connection.call
    page.goto("/settings/mappings")
    page.get_by_role("link", name="New mapping").click()
    choose(page, "Start from a preset", "Tasmota")
    preview = page.get_by_role("region", name="Preview")
    expect(preview.get_by_role("cell", name="ENERGY.Power")).to_be_visible()
    preview.get_by_label("Sample topic").fill("stat/plug")
    expect(preview).to_contain_text("does not match stat/plug")
    preview.get_by_label("Sample topic").fill(f"tele/{MARKUP}/SENSOR")
    page.get_by_role("textbox", name="Rename metrics").fill("ENERGY.Power=watts")
    page.keyboard.press("Enter")
    expect(preview.get_by_role("row").filter(has_text=MARKUP)).to_contain_text("watts")
    assert_accessible(page)
    page.get_by_role("button", name="Save").click()

    page.get_by_role("link", name="tasmota").click()
    page.get_by_label("Field with the time").fill("Time")
    theirs = call("GET", "/mappings/tasmota")["rule"] | {"quoted_numbers": True}
    call("PUT", "/mappings/tasmota", json=theirs)
    page.reload()
    expect(page.get_by_text("Someone else saved this")).to_be_visible()
    expect(page.get_by_role("button", name="Save")).to_be_disabled()
    page.get_by_role("button", name="Keep my changes").click()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("link", name="tasmota")).to_be_visible()
    assert call("GET", "/mappings/tasmota")["rule"] == theirs | {"time_field": "Time"}

    act(page, "tasmota", "Delete").get_by_role("button", name="Delete 1 mapping").click()
    expect(page.get_by_text("No mappings yet")).to_be_visible()


@pytest.fixture
def webhook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            hook.received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(hook.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as hook:
        hook.received, hook.status = [], 200
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        yield hook
        hook.shutdown()


def test_add_a_route_and_test_it(page, client, webhook):
    page.goto("/settings/notifications")
    page.get_by_role("link", name="New route").click()
    page.get_by_label("Name", exact=True).fill("on-call")
    page.get_by_label("Address").fill(f"json://127.0.0.1:{webhook.server_port}/hunter2")
    choose(page, "Severity", "Major or worse")
    page.get_by_label("Remind every").fill("1h30m")
    assert "hunter2" not in page.evaluate("JSON.stringify(localStorage)")
    assert_accessible(page)
    page.get_by_role("button", name="Save").click()

    page.get_by_role("link", name="on-call").click()
    page.get_by_label("Also say when an alarm clears").uncheck()
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Test on-call").click()
    expect(page.get_by_text("on-call took the test message.")).to_be_visible()
    assert [message["title"] for message in webhook.received] == ["A test from Fleetward"]
    [route] = client.notifications.routes()
    assert (route["severity"], route["repeat"], route["cleared"]) == ("major", 5400, False)

    webhook.status = 500
    page.get_by_role("button", name="Test on-call").click()
    expect(page.get_by_role("alert").filter(has_text="500")).to_be_visible()


def test_retention_states_what_it_deletes_first(page, client, server):
    call = client.connection.call
    old = datetime.now(UTC) - timedelta(days=20)
    times = [round((old + timedelta(seconds=second)).timestamp() * 1000) for second in range(7)]
    call("POST", "/telemetry", json=[{"device": "pump", "ts": time, "heat": 1} for time in times])
    server[Telemetry].flush()

    page.goto("/settings/retention")
    page.get_by_label("Days to keep minute summaries").fill("400")
    expect(page.get_by_text("Keep these at least as long as raw readings.")).to_be_visible()
    page.get_by_label("Days to keep raw readings").fill("10")
    assert_accessible(page)
    page.get_by_role("button", name="Review the change").click()
    confirm = page.get_by_role("button", name="Delete up to 7 rows")
    expect(confirm).to_be_enabled()
    assert call("GET", "/retention")["raw"] is None
    confirm.click()
    expect(page.get_by_text("Retention saved.")).to_be_visible()
    assert call("GET", "/retention") == {"raw": 864_000, "minute": 400 * 86_400, "hour": None, "day": None}


def test_follow_a_table_after_a_preview_and_add_a_sink(page, client, tmp_path):
    with closing(sqlite3.connect(tmp_path / "plant.db")) as plant, plant:
        plant.execute("CREATE TABLE data (device TEXT, time TEXT, rpm REAL)")
        plant.execute("INSERT INTO data VALUES (?, ?, 5)", (MARKUP, datetime.now(UTC).isoformat()))

    page.goto("/settings/databases")
    dialog = page.get_by_role("dialog")
    page.get_by_role("button", name="New source").click()
    dialog.get_by_label("Database URL").fill(f"sqlite:///{tmp_path}/plant.db")
    dialog.get_by_label("Name", exact=True).fill("plant")
    dialog.get_by_label("Table or view").fill("data")
    dialog.get_by_role("button", name="Preview").click()
    expect(dialog.get_by_role("cell", name=MARKUP)).to_be_visible()
    assert client.sources.list() == []
    assert_accessible(page)
    dialog.get_by_role("button", name="Add the source").click()
    expect(page.get_by_role("row").filter(has_text="Following")).to_contain_text("plant")

    page.get_by_role("button", name="New sink").click()
    dialog.get_by_label("Name", exact=True).fill("report")
    dialog.get_by_label("Table to create").fill("by_minute")
    choose(dialog, "In the database of", "plant")
    dialog.get_by_role("button", name="Create the table").click()
    expect(page.get_by_role("row").filter(has_text="by_minute")).to_contain_text("rpm")
    act(page, "report", "Remove").get_by_role("button", name="Remove 1 sink").click()
    expect(page.get_by_text("No sinks yet")).to_be_visible()


def test_export_the_configuration_and_apply_a_changed_file_after_its_plan(page, client):
    call = client.connection.call
    call("PUT", "/lists/keep", json={"names": ["007"]})
    call("POST", "/groups", json={"name": "old"})
    call("POST", "/groups", json={"name": "south", "description": "Before"})
    page.goto("/settings/configuration")
    wanted = yaml.safe_load(downloaded(page, button(page, "Export as YAML")))
    assert wanted == client.configuration.export()

    wanted["lists"]["keep"]["names"].append("008")
    wanted |= {
        "groups": {"south": {}, "porto": {"parent": "south"}},
        "mappings": {"plain": {"topic": "plain/{device}"}},
        "routes": {"on-call": {"enabled": False}},
        "models": {"read": {"document": {"blocks": {"heat": {"type": "measurement", "metric": "heat"}}}}},
        "dashboards": {"hall": {"title": MARKUP}},
    }
    page.get_by_label("Configuration file").set_input_files(upload("fleet.yaml", yaml.safe_dump(wanted)))
    page.get_by_label("Delete what").check()
    expect(page.get_by_role("row", name="Delete")).to_contain_text("old")
    assert_accessible(page)
    button(page, "Apply").click()
    page.get_by_label("Address of the new route").fill("json://127.0.0.1:1/never")
    button(page, "Make 8 changes").click()
    expect(page.get_by_text("Nothing differs")).to_be_visible()
    assert client.configuration.plan(wanted, prune=True) == []
