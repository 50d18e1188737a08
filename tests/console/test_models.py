import json
import time
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from fleetward.monitoring.backtests.job import Job
from tests.console.browser import MARKUP, PHONE, assert_accessible, button, choose, settle, upload
from tests.support import until

#: The first model that runs may have to wait for its blocks to be compiled.
COMPILING_MS = 180_000
HOT = """\
name: hot
parameters:
  limit: {type: number, default: 80}
blocks:
  heat: {type: measurement, metric: heat}
  high: {type: threshold, value: $limit, inputs: {value: heat}}
  warn: {type: raise_alarm, name: too-hot, inputs: {create: high.breached, clear: high.within}}
"""


def send(client, device, *values):
    """One reading a minute, the last of them now."""
    now = time.time()
    readings = [
        {"device": device, "ts": round((now - 60 * age) * 1000), "heat": value}
        for age, value in enumerate(reversed(values))
    ]
    client.connection.call("POST", "/telemetry", json=readings[::-1])


def block(page, name):
    return page.get_by_role("group", name=f"Block {name}", exact=True)


def wire(page, source, output, target, port):
    """Drags from an output to an input."""
    block(page, source).locator(f".source[data-handleid={output}]").hover()
    page.mouse.down()
    box = block(page, target).locator(f".target[data-handleid={port}]").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    page.mouse.up()


def add(page, words):
    page.get_by_label("Find a block").fill(words)
    page.keyboard.press("Enter")


def test_draw_backtest_and_activate_a_model(page, client):
    send(client, MARKUP, 70, 90, 95, 70, 91, 70)
    send(client, "calm", 20, 21, 22)
    page.goto("/models")
    page.get_by_role("link", name="Draw the first model").click()
    page.get_by_label("Name").fill(MARKUP)
    button(page, "Create draft").click()
    expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()
    form = page.get_by_role("region", name="Settings")

    button(page, "Measurement").click()
    expect(block(page, "measurement")).to_contain_text("Metric is required")
    form.get_by_role("textbox", name="Metric").fill("heat")
    add(page, "thresh")
    form.get_by_role("textbox", name="Value", exact=True).fill("80")
    add(page, "raise alarm")
    form.get_by_role("textbox", name="Name", exact=True).fill("too-hot")
    form.get_by_role("textbox", name="Message", exact=True).fill(MARKUP)
    wire(page, "threshold", "crossed", "raise_alarm", "time")
    expect(
        page.get_by_text("raise_alarm.time takes a number, and threshold.crossed gives a pulse")
    ).to_be_visible()
    wire(page, "threshold", "within", "raise_alarm", "clear")
    expect(page.get_by_label("Wire from")).to_have_count(3)
    expect(button(page, "No problems")).to_be_visible()
    assert_accessible(page)

    page.reload()
    button(page, "Backtest").click()
    expect(page.get_by_role("img", name="Unsaved changes: 2 would-be alarms")).to_be_visible(
        timeout=COMPILING_MS
    )
    expect(page.get_by_text("on 1 of 2 devices")).to_be_visible()
    expect(page.get_by_role("heading", name=MARKUP)).to_have_count(2)
    assert_accessible(page)
    assert client.alarms.list()["total"] == 0

    button(page, "Activate").click()
    page.get_by_role("radio", name="Production").click()
    assert_accessible(page)
    button(page, "Save and run on 2 devices").click()
    expect(page.get_by_role("dialog")).to_be_hidden(timeout=COMPILING_MS)
    assert client.models.get(MARKUP)["document"]["blocks"]["raise_alarm"]["inputs"] == {
        "create": "threshold.breached",
        "clear": "threshold.within",
    }

    page.get_by_role("tab", name="Design").click()
    choose(page, "Live values for", "calm")
    send(client, "calm", 97.5)
    expect(page.get_by_title("threshold.value: 97.5")).to_have_text("97.5")
    page.goto("/alarms")
    expect(page.get_by_role("link", name="too-hot")).to_be_visible()
    assert [(each["device"], each["message"]) for each in client.alarms.list()["items"]] == [("calm", MARKUP)]


def test_yaml_and_diagram_agree_and_nobody_is_overwritten(page, client):
    send(client, "pump", 70)
    client.models.save(HOT, mode="draft")
    page.goto("/models/edit/hot?view=yaml")
    text = page.get_by_label("The model in YAML")
    text.fill(HOT + "\toops")
    expect(page.get_by_role("alert")).to_contain_text("Line 8")
    expect(button(page, "Save")).to_be_disabled()
    text.fill(HOT.replace("  heat:", "  # From the casing\n  heat:"))
    page.get_by_text("Diagram", exact=True).click()

    block(page, "high").click()
    page.keyboard.press("Control+c")
    page.keyboard.press("Control+v")
    expect(block(page, "high_2")).to_be_visible()
    page.keyboard.press("Control+z")
    expect(block(page, "high_2")).to_be_hidden()
    block(page, "high").click()
    page.get_by_label("Block name").fill('"over"')
    page.keyboard.press("Enter")
    expect(page.get_by_label('Wire from "over"')).to_have_count(2)
    button(page, "No problems").click()
    page.get_by_text("One device").click()
    choose(page, "The device", "pump")
    button(page, "Save").click()
    expect(page.get_by_text("Version 2")).to_be_visible()
    stored = client.models.get("hot")
    assert (stored["document"]["devices"], stored["faults"]) == ({"device": "pump"}, [])

    page.goto("/models/edit/hot?view=yaml")
    assert "# From the casing\n  heat:" in text.input_value()
    text.fill(text.input_value().replace("default: 80", "default: 85"))
    expect(button(page, "Save")).to_be_enabled()
    client.models.save(HOT.replace("80", "60"), mode="draft")
    button(page, "See their changes").click()
    expect(page.get_by_role("dialog").locator("code")).to_contain_text(["80", "60"])
    page.keyboard.press("Escape")
    expect(button(page, "Save")).to_be_disabled()
    button(page, "Keep mine instead").click()
    button(page, "Save").click()
    expect(page.get_by_text("Version 4")).to_be_visible()

    page.get_by_role("tab", name="Versions").click()
    button(page, "Version 3").click()
    assert_accessible(page)
    button(page, "Compare in a backtest").click()
    expect(page.get_by_role("img", name="Version 3: 1 would-be alarm")).to_be_visible(timeout=COMPILING_MS)
    expect(page.get_by_role("img", name="Version 4: 0 would-be alarms")).to_be_visible()
    page.go_back()
    button(page, "Version 3").click()
    button(page, "Revert to this").click()
    button(page, "Save it as version 5").click()
    expect(button(page, "Version 5")).to_be_visible()
    assert client.models.get("hot")["document"]["parameters"]["limit"]["default"] == 60


def test_a_template_under_test_on_a_phone_shows_outputs_and_failures(new_page, client):
    send(client, "pump", 20)
    send(client, "broken", 20)
    client.models.save(HOT, mode="draft")
    page = new_page(viewport=PHONE, color_scheme="dark")
    page.goto("/models/edit/hot")
    button(page, "More actions").click()
    page.get_by_role("menuitem", name="Use as a template").click()
    page.get_by_label("Name").fill("warm")
    button(page, "Create draft").click()
    page.get_by_label("$limit").fill("30")
    button(page, "Activate").click()
    button(page, "Save and test on 2 devices").click()
    expect(page.get_by_role("dialog")).to_be_hidden(timeout=COMPILING_MS)

    send(client, "pump", 40)
    send(client, "broken", MARKUP)
    page.get_by_role("tab", name="Activity").click()
    expect(page.get_by_role("group", name="Test outputs")).to_contain_text("too-hot")
    page.get_by_role("group", name="Failed instances").get_by_role("link", name="high").click()
    expect(block(page, "high")).to_contain_text(MARKUP[:20])
    assert_accessible(page)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert (client.models.get("warm")["template"], client.alarms.list()["total"]) == ("hot", 0)


def test_import_from_analytics_builder_then_delete(page):
    prefix = "apama.analyticskit.blocks."
    graph = {
        "nodeDataArray": [
            {
                "key": "1",
                "id": prefix + "core.Threshold",
                "parameters": [{"id": "thresholdValue", "value": 5}],
            },
            {"key": "2", "id": "com.example.Custom"},
        ],
        "linkDataArray": [],
    }
    export = json.dumps({"name": "Thaw", "builderModel": graph})
    page.goto("/models")
    button(page, "Import").click()
    page.locator("input[type=file]").set_input_files(upload("thaw.json", export))
    expect(page.get_by_role("alert")).to_contain_text("Custom")
    button(page, "Import as a draft").click()
    expect(page.get_by_label("Block threshold")).to_contain_text("Input value needs a wire")
    page.goto("/models")
    settle(page)
    expect(page.get_by_role("row", name="Thaw")).to_contain_text("Draft")
    assert_accessible(page)
    page.get_by_role("link", name="Thaw").click()
    button(page, "More actions").click()
    page.get_by_role("menuitem", name="Delete model").click()
    button(page, "Delete 1 version").click()
    expect(page.get_by_text("No models yet")).to_be_visible()


def test_import_yaml_with_its_comments_and_store_a_chosen_period_as_history(page, client, monkeypatch):
    day = (datetime.now(UTC) - timedelta(days=3)).replace(hour=0, minute=0, second=0, microsecond=0)
    readings = [
        {"device": "pump", "ts": (day + timedelta(hours=hour)).isoformat(), "heat": hour}
        for hour in (1, 5, 9)
    ]
    client.connection.call("POST", "/telemetry", json=readings)
    text = (
        HOT + "  # For the report\n  keep: {type: write_measurement, metric: copy, inputs: {value: heat}}\n"
    )
    page.goto("/models")
    button(page, "Import").click()
    page.locator("input[type=file]").set_input_files(upload("hot.yaml", text))
    page.get_by_label("Name").fill("renamed")
    button(page, "Import as a draft").click()
    page.get_by_role("tab", name="Backtests").click()
    assert client.models.get("renamed")["text"] == text.replace("name: hot", "name: renamed")

    choose(page, "Period", "Custom")
    page.get_by_label("From", exact=True).fill(f"{day:%F}T04:00")
    page.get_by_label("To", exact=True).fill(f"{day:%F}T06:00")
    button(page, "More options").click()
    button(page, "Run and store the results as history").click()
    button(page, "Run and store for 1 device").click()
    expect(page.get_by_text("Readings replayed")).to_be_visible(timeout=COMPILING_MS)
    expect(page.get_by_text("stored as history")).to_be_visible()
    assert client.telemetry.series("copy", device="pump", every="raw")[0]["value"] == [5]

    # A job that never gets done: showing its progress raises once it is canceled.
    monkeypatch.setattr(Job, "run", lambda _, show: until(lambda: show(0.5)))
    button(page, "Run").click()
    button(page, "Cancel").click()
    expect(page.get_by_text("This backtest was canceled")).to_be_visible()
