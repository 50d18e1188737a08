import re
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.console.browser import MARKUP, assert_accessible, choose
from tests.support import until

SPEED = {"title": "Speed", "traces": [{"metric": "speed"}]}
FASTEST = {"title": "Fastest", "kind": "value", "traces": [{"metric": "speed", "agg": "max"}]}


def send(client, device, seconds_ago=0, **readings):
    reading = {"device": device, "ts": int((time.time() - seconds_ago) * 1000), **readings}
    client.connection.call("POST", "/telemetry", json=reading)


@pytest.fixture
def pumps(client):
    for number, category in enumerate(["booster", MARKUP], 1):
        client.devices.add(f"pump-{number}", attributes={"category": category})
        for minutes in (1, 10, 20, 30, 40):
            send(client, f"pump-{number}", 60 * minutes, speed=10 * number, heat=500 * number)


def test_build_a_live_two_axis_dashboard_by_category(page, client, pumps):
    page.goto("/dashboards")
    page.get_by_role("button", name="New dashboard").click()
    page.get_by_label("Title").fill("Pump hall")
    page.keyboard.press("Enter")

    page.get_by_role("button", name="Add panel").click()
    form = page.get_by_role("dialog")
    choose(form.get_by_role("group", name="Metric 1"), "Metric", "speed")
    form.get_by_role("group", name="Metric 1").get_by_label("Unit").fill("rpm")
    form.get_by_role("button", name="Add metric").click()
    choose(form.get_by_role("group", name="Metric 2"), "Metric", "heat")
    choose(form, "Split by", "Category")
    page.reload()
    expect(form.get_by_role("button", name=f"heat · {MARKUP}")).to_be_visible()
    assert_accessible(page)
    form.get_by_role("button", name="Apply").click()

    page.get_by_role("button", name="Settings").click()
    choose(form, "Variables", "Category")
    form.get_by_label("Title").click()
    form.get_by_role("button", name="Apply").click()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("button", name="Edit", exact=True)).to_be_visible()
    chart = page.get_by_role("img", name="speed and heat by category, on 2 axes: speed (rpm) and heat")
    expect(chart).to_be_visible()
    assert_accessible(page)

    client.devices.add("pump-3", attributes={"category": "coolant"})
    send(client, "pump-3", speed=77, heat=1)
    expect(page.get_by_role("button", name="speed · coolant")).to_be_visible()
    chart.press("ArrowRight")
    expect(page.get_by_role("figure").get_by_role("status")).to_contain_text("77 rpm")

    choose(page, "Category", MARKUP)
    page.goto(page.url)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download as CSV").click()
    rows = Path(download.value.path()).read_text().splitlines()[1:]
    assert rows
    assert all(MARKUP in row for row in rows)


def test_dragging_across_a_chart_fetches_finer_data_and_back_undoes_it(page, client, pumps):
    client.dashboards.save("hall", {"title": "Hall", "range": "now-24h", "panels": [SPEED]})
    page.goto("/dashboards/hall")
    box = page.locator(".u-over").bounding_box()
    page.mouse.move(box["x"] + 0.9 * box["width"], box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.99 * box["width"], box["y"] + 50, steps=3)
    with page.expect_response("**/api/v1/series") as answer:
        page.mouse.up()
    assert answer.value.json()["every"].endswith("s")
    expect(page).to_have_url(re.compile(r"from=\d+&to=\d+"))
    page.go_back()
    expect(page.get_by_role("button", name="Time range: Last 24 hours")).to_be_visible()


def test_panels_move_by_mouse_and_keyboard_and_a_later_save_is_not_overwritten_unasked(page, client, pumps):
    design = {"title": "Hall", "panels": [SPEED]}
    client.dashboards.save("hall", design)
    page.goto("/dashboards/hall")
    page.get_by_role("button", name="Edit", exact=True).click()
    page.get_by_role("button", name="Move with the arrow keys").press("Shift+ArrowLeft")
    page.get_by_role("heading", name="Speed").hover()
    page.mouse.down()
    page.mouse.move(1400, 170, steps=5)
    page.mouse.up()

    client.dashboards.save("hall", {**design, "title": "Theirs"})
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("has changed this dashboard meanwhile")
    assert client.dashboards.get("hall")["title"] == "Theirs"
    page.get_by_role("button", name="Replace theirs with mine").click()
    expect(page.get_by_text("Dashboard saved")).to_be_visible()
    assert client.dashboards.get("hall")["design"]["panels"][0]["place"] == {"x": 7, "y": 0, "w": 5, "h": 6}


def test_a_lost_connection_is_shown_and_mends_itself(page, server, client, pumps):
    client.dashboards.save("hall", {"title": "Hall", "panels": [FASTEST]})
    page.goto("/dashboards/hall")
    tile = page.get_by_role("region", name="Fastest")
    expect(tile).to_contain_text("20")
    server.stop()
    expect(page.get_by_role("alert")).to_contain_text("Connection lost")
    expect(tile).to_contain_text(re.compile(r"20\s*Stale"))
    server.start()
    send(client, "pump-1", speed=99)
    expect(tile).to_contain_text("99")
    expect(page.get_by_text(re.compile("Connection lost|Stale"))).to_have_count(0)


def test_a_socket_that_dies_unannounced_is_noticed_and_replaced(page, client, pumps):
    sockets = []

    def relay(socket):
        sockets.append(socket)
        socket.connect_to_server().on_message(lambda message: socket in dead or socket.send(message))

    dead = []
    page.route_web_socket("**/series/live", relay)
    page.clock.install()
    client.dashboards.save("hall", {"title": "Hall", "panels": [FASTEST]})
    page.goto("/dashboards/hall")
    tile = page.get_by_role("region", name="Fastest")
    expect(tile).to_contain_text("20")
    dead += sockets
    send(client, "pump-1", speed=99)
    page.clock.run_for(30_000)
    expect(tile).to_contain_text("99")
    until(lambda: page.wait_for_timeout(50) or len(sockets) > len(dead))
