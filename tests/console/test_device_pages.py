import time
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key
from playwright.sync_api import expect

from tests.console.browser import MARKUP, assert_accessible, button, choose, downloaded, upload
from tests.support import until

#: Enough rows to be higher than the most that the table asks of the browser.
MANY = 250_000


def self_signed():
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=pump")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
    return builder.sign(key, SHA256()).public_bytes(Encoding.PEM).decode()


def test_search_with_completion_scroll_to_the_end_and_delete_with_a_count(page, client):
    client.devices.seed("meter", MANY)
    client.devices.add("zz-last", attributes={"site": "Porto"})
    page.goto("/devices")
    expect(page.get_by_text("250,001 devices", exact=True)).to_be_visible()
    table = page.get_by_role("table", name="Devices")
    table.get_by_role("link").first.press("End")
    expect(table.get_by_role("link", name="zz-last")).to_be_in_viewport()
    assert table.get_by_role("row").count() < 40
    assert_accessible(page)

    search = page.get_by_role("combobox", name="Search devices")
    search.fill("attributes.si")
    page.get_by_role("option", name="attributes.site:").click()
    page.get_by_role("option", name="Porto").click()
    expect(search).to_have_value("attributes.site:Porto")
    page.get_by_role("button", name="Act on 1 device").click()
    page.get_by_role("menuitem", name="Delete").click()

    client.devices.add("newcomer", attributes={"site": "Porto"})
    page.get_by_role("button", name="Delete 1 device").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_be_visible()
    assert client.selections.count("attributes.site:Porto") == 2


def test_a_device_named_with_markup_has_charts_a_shadow_and_credentials(page, client):
    client.devices.add(MARKUP, attributes={"note": MARKUP})
    client.shadows.update(MARKUP, {"desired": {"mode": "eco", "limit": 5}})
    long_ago = int(time.time() - 400 * 86_400) * 1000
    client.connection.call(
        "POST", "/telemetry", json={"device": MARKUP, "ts": long_ago, "heat": 7, "state": MARKUP}
    )
    page.goto("/devices")
    page.get_by_role("link", name=MARKUP).click()
    page.reload()
    expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()
    expect(page.get_by_role("img", name="heat")).to_be_visible()
    expect(page.get_by_role("cell", name=MARKUP)).to_be_visible()
    assert_accessible(page)

    button(page, "More actions").click()
    page.get_by_role("menuitem", name="Send a reading").click()
    page.get_by_label("Values").fill('{"speed": 3}')
    button(page, "Send").click()
    expect(page.get_by_role("region", name="speed")).to_be_visible()

    page.get_by_role("tab", name="Shadow").click()
    page.get_by_label("Desired state").fill('{"serial": 9007199254740993}')
    page.reload()
    page.get_by_role("button", name="Save").click()
    until(lambda: client.shadows.get(MARKUP)["desired"] == {"serial": 9007199254740993})

    for tab in ("Alarms", "Updates", "Commands", "Events", "Refused", "Credentials"):
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_label("Loading")).to_have_count(0)
        expect(page.get_by_role("alert")).to_have_count(0)
    button(page, "Revoke").click()
    button(page, "Revoke 1 credential").click()
    expect(page.get_by_text("It has no credential")).to_be_visible()


def test_issue_register_and_revoke_certificates(page, client):
    client.devices.add("pump")
    page.goto("/devices/view/pump?tab=credentials")
    button(page, "New certificate").click()
    button(page, "Issue").click()
    issued, key = (downloaded(page, button(page, name)) for name in ("certificate.pem", "private-key.pem"))
    assert x509.load_pem_x509_certificate(issued).public_key() == load_pem_private_key(key, None).public_key()
    button(page, "Done").click()

    button(page, "Register a certificate").click()
    field = page.get_by_role("textbox", name="Certificate")
    field.fill(key.decode())
    expect(button(page, "Register")).to_be_disabled()
    field.fill(self_signed())
    button(page, "Register").click()
    expect(page.get_by_role("cell", name="Certificate, active")).to_have_count(2)
    button(page, "Revoke all").click()
    button(page, "Revoke 3 credentials").click()
    expect(page.get_by_role("button", name="Revoke")).to_have_count(0)
    held = client.connection.call("GET", "/devices/pump/credentials")
    assert (held["tokens"], {each["status"] for each in held["certificates"]} - {"revoked"}) == ([], set())


def test_seed_break_down_keep_a_list_and_command_its_devices(page, client):
    page.goto("/devices/import")
    button(page, "Make demo devices").click()
    page.get_by_label("How many").fill("40")
    button(page, "Make 40 devices").click()
    button(page, "Break down by a field").click()
    choose(page, "Field", "attributes.rev")
    expect(page.get_by_role("region", name="Over 40 numbers")).to_contain_text("Minimum1")
    assert_accessible(page)
    button(page.get_by_role("dialog"), "4").click()
    expect(button(page, f"Act on {client.selections.count('attributes.rev:4')} devices")).to_be_visible()
    page.get_by_role("tab", name="Types").click()
    expect(page.get_by_role("row", name="valve")).to_contain_text(
        str(client.selections.count("thingTypeName:valve"))
    )

    page.get_by_role("tab", name="Lists").click()
    button(page, "New list").click()
    page.get_by_label("Name", exact=True).fill("few")
    page.get_by_label("Device names").fill("demo-1\ndemo-2\ndemo-3")
    page.reload()
    page.get_by_label("Remove file").set_input_files(upload("gone.txt", "demo-2"))
    expect(button(page, "Save 2 names")).to_be_enabled()
    page.get_by_label("Add file").set_input_files(upload("more.txt", "Müller".encode("cp1252")))
    choose(page, "Encoding", "Western European (Windows-1252)")
    button(page, "Save 3 names").click()
    assert set(downloaded(page, button(page, "Download few")).decode().split()) == {
        "demo-1",
        "demo-3",
        "Müller",
    }

    page.get_by_role("link", name="few").click()
    button(page, "Act on 2 devices").click()
    page.get_by_role("menuitem", name="Send a command").click()
    page.get_by_role("textbox", name="Command").fill(MARKUP)
    button(page, "Send to 2 devices").click()
    page.get_by_role("tab", name="Commands").click()
    client.connection.call("POST", "/devices/demo-1/commands/collect")
    expect(page.get_by_text("Sent: 1")).to_be_visible()
    button(page, "Cancel").click()
    button(page, "Cancel for 1 device").click()
    button(page, MARKUP).click()
    choose(page, "Status", "Canceled (1)")
    expect(page.get_by_role("dialog").get_by_role("link")).to_have_text(["demo-3"])


def test_import_files_after_a_preview_then_group_the_devices(page, client, tmp_path):
    devices, readings = tmp_path / "devices.csv", tmp_path / "readings.csv"
    devices.write_text("name,site\npump-1,Porto\npump-2,Bremen\n")
    readings.write_text("device,time,heat\npump-1,03/04/2026 10:00:00+00:00,21.5\n")
    page.goto("/devices/import")
    page.locator("input[type=file]").set_input_files(devices)
    expect(page.get_by_role("cell", name="pump-2")).to_be_visible()
    assert client.selections.count("*") == 0
    page.get_by_role("button", name="Import 2 devices").click()

    page.get_by_role("link", name="Import", exact=True).click()
    page.get_by_text("Readings", exact=True).click()
    page.locator("input[type=file]").set_input_files(readings)
    expect(page.get_by_text("This file needs it")).to_be_visible()
    choose(page, "Dates", "Day first")
    expect(page.get_by_role("cell", name="3 Apr 2026")).to_be_visible()
    page.get_by_role("button", name="Import 1 reading").click()

    page.get_by_role("tab", name="Groups").click()
    page.get_by_role("button", name="New group").click()
    page.get_by_label("Name").fill("south")
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="south")).to_be_visible()
    page.get_by_role("tab", name="Devices").click()
    page.get_by_role("button", name="Porto").click()
    page.get_by_role("button", name="Act on 1 device").click()
    page.get_by_role("menuitem", name="Change groups").click()
    choose(page.get_by_role("dialog"), "Group", "south")
    page.get_by_role("button", name="Add 1 device").click()
    assert until(lambda: client.telemetry.series("heat", group="south", every="raw"))[0]["value"] == [21.5]


def test_exporting_and_deleting_readings_take_only_those_that_were_counted(page, client):
    minute_ago, last_week = (int(time.time() - seconds) * 1000 for seconds in (60, 7 * 86_400))
    readings = [{"device": device, "ts": ts, "heat": 1} for device in "ab" for ts in (minute_ago, last_week)]
    client.connection.call("POST", "/telemetry", json=readings)
    page.goto("/devices/metrics")
    button(page, "Export readings").click()
    rows = downloaded(page, button(page, "Export 2 readings")).splitlines()[1:]
    assert [row.split(b",")[0].strip(b'"') for row in rows] == [b"a", b"b"]
    page.get_by_role("button", name="Delete readings of heat").click()
    page.get_by_role("combobox", name="Devices").fill("thingName:a")
    page.get_by_role("button", name="Delete 1 reading").click()
    expect(page.get_by_text("The readings are deleted")).to_be_visible()
    left = client.telemetry.series("heat", query="*", by="device", every="raw")
    assert [series["time"] for series in left] == [[last_week], [last_week, minute_ago]]


def test_a_metric_that_someone_has_described_meanwhile_is_not_overwritten(page, client):
    client.telemetry.send({"device": "pump", "heat": 1})
    page.goto("/devices/metrics")
    button(page, "Describe heat").click()
    page.get_by_label("Label").fill("Mine")
    client.telemetry.describe("heat", label="Theirs")
    button(page, "Save").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("meanwhile")
    assert client.telemetry.metrics()[0]["label"] == "Theirs"
