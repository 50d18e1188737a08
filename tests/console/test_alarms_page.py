from playwright.sync_api import expect

from tests.console.browser import MARKUP, assert_accessible, choose


def test_filter_acknowledge_in_bulk_look_at_the_moment_and_mute(page, client):
    call = client.connection.call
    devices = [*(f"pump-{number}" for number in range(52)), MARKUP]
    call("POST", "/telemetry", json=[{"device": device, "heat": 90} for device in devices])
    for device in devices:
        name = "leak" if device == MARKUP else "hot"
        call("POST", "/alarms", json={"device": device, "name": name, "message": MARKUP})

    page.goto("/alarms")
    choose(page, "Alarm name", "hot")
    expect(page.get_by_text("52 alarms")).to_be_visible()
    page.get_by_label("Select all on this page").check()
    page.get_by_role("button", name="Select all 52").click()
    page.get_by_role("button", name="Acknowledge").click()
    call("POST", "/alarms", json={"device": MARKUP, "name": "hot"})
    page.get_by_role("button", name="Acknowledge 52 alarms").click()
    expect(page.get_by_text("Acknowledged 52 alarms")).to_be_visible()
    assert [alarm["device"] for alarm in call("GET", "/alarms", {"status": "raised"})["items"]] == [
        MARKUP
    ] * 2

    page.goto("/alarms?status=raised")
    expect(page.get_by_role("link", name=MARKUP)).to_have_count(2)
    assert_accessible(page)
    page.get_by_role("link", name="leak").click()
    drawer = page.get_by_role("dialog", name="leak")
    expect(drawer.get_by_role("img", name="heat")).to_be_visible()
    drawer.get_by_role("button", name="Mute").click()
    form = page.get_by_role("dialog", name="Mute notifications")
    expect(form.get_by_text("1 device selected")).to_be_visible()
    assert_accessible(page)
    form.get_by_role("button", name="Mute", exact=True).click()
    expect(form).to_be_hidden()

    page.goto("/alarms/mutes")
    page.get_by_role("row").filter(has_text=MARKUP).filter(has_text="leak").get_by_role("button").click()
    expect(page.get_by_text("Nothing is muted")).to_be_visible()
