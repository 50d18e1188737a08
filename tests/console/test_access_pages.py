from playwright.sync_api import expect

from tests.console.browser import assert_accessible

PASSWORD = "correct horse battery"


def test_an_admin_adds_a_viewer_who_signs_in_and_is_signed_out_when_deleted(page, new_page, client):
    client.devices.add("pump-1")
    page.goto("/access")
    page.get_by_role("button", name="Add user").click()
    page.get_by_label("Name").fill("night-shift")
    page.get_by_label("Password").fill(PASSWORD)
    assert_accessible(page)
    page.keyboard.press("Enter")
    expect(page.get_by_role("cell", name="Viewer")).to_be_visible()

    viewer = new_page(key=None)
    viewer.goto("/devices")
    viewer.get_by_label("Name").fill("night-shift")
    viewer.get_by_label("Password").fill("a wrong password")
    viewer.keyboard.press("Enter")
    expect(viewer.get_by_role("alert")).to_be_visible()
    viewer.get_by_label("Password").fill(PASSWORD)
    viewer.keyboard.press("Enter")
    expect(viewer.get_by_role("link", name="pump-1")).to_be_visible()
    expect(viewer.get_by_role("button", name="Add device")).to_have_count(0)

    page.get_by_role("button", name="Delete night-shift").click()
    page.get_by_role("button", name="Delete 1 user").click()
    expect(viewer.get_by_role("heading", name="Sign in")).to_be_visible()
    page.get_by_role("tab", name="Audit log").click()
    expect(page.get_by_role("cell", name="night-shift", exact=True)).to_be_visible()


def test_a_new_key_works_until_it_is_revoked(page, server):
    page.goto("/access/keys")
    page.get_by_role("button", name="New key").click()
    page.get_by_label("Name").fill("wall screen")
    page.keyboard.press("Enter")
    with server.http(page.get_by_role("dialog").locator("pre").inner_text()) as http:
        assert http.get("/api/v1/devices").status_code == 200
        page.get_by_role("button", name="Done").click()
        row = page.get_by_role("row", name="wall screen")
        row.get_by_role("button", name="Revoke").click()
        page.get_by_role("button", name="Revoke 1 key").click()
        expect(row).to_have_count(0)
        assert http.get("/api/v1/devices").status_code == 401
