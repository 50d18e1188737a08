import re
import subprocess

from playwright.sync_api import expect

from fleetward.api.console import SECTIONS
from tests.console.browser import MARKUP, PHONE, assert_accessible, settle


def test_the_bundle_is_served_compressed_and_cached_with_deep_links(server):
    with server.http() as http:
        page = http.get("/devices/view/a.b%20c")
        assert page.headers["cache-control"] == "no-cache"
        assert "script-src 'self';" in page.headers["content-security-policy"]
        assert "/assets/yaml" not in page.text
        script = http.get(re.search(r'src="(.*?\.js)"', page.text)[1])
        assert script.headers["content-encoding"] == "gzip"
        assert "immutable" in script.headers["cache-control"]
        for path in (
            "/assets/missing.js",
            "/assets/%2E%2E",
            "/assets/..%2F..%2Fconsole.py",
            "/api/v1/nothing",
        ):
            assert http.get(path).status_code == 404


def test_a_link_signs_in_once(new_page, client):
    link = client.keys.sign_in_link()
    first, second = new_page(key=None), new_page(key=None)
    first.goto(link)
    expect(first.get_by_role("navigation")).to_be_visible()
    assert "link=" not in first.url
    second.goto(link)
    expect(second.get_by_role("alert")).to_contain_text("link")
    assert_accessible(second)
    first.get_by_role("button", name="Sign out").click()
    expect(first.get_by_role("heading", name="Sign in")).to_be_visible()


def test_connect_a_first_device_with_the_commands_as_shown(page, client):
    name = f"it's {MARKUP} $(false)"
    page.goto("/")
    page.get_by_label("Device name").fill(name)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Waiting for a reading")).to_be_visible()
    assert_accessible(page)

    for sent, protocol in enumerate(["HTTP", "MQTT"], 1):
        page.get_by_role("tab", name=protocol).click()
        command = page.get_by_role("tabpanel", name=protocol).locator("pre").inner_text()
        subprocess.run(["sh", "-c", command], check=True, timeout=60, capture_output=True)
        assert client.telemetry.series("temperature", device=name, every="raw")[0]["value"] == [21.5] * sent

    expect(page.get_by_text("The first reading has arrived")).to_be_visible()
    expect(page.get_by_text(f"{name} is registered")).to_be_visible()
    page.get_by_role("link", name="Go to the overview").click()
    expect(page.get_by_role("img", name="All devices, per minute")).to_be_visible()
    assert_accessible(page)


def test_every_section_of_an_empty_server_fits_a_dark_phone(new_page):
    page = new_page(viewport=PHONE, color_scheme="dark")
    page.goto("/")
    for section in SECTIONS:
        page.get_by_role("button", name="Menu").click()
        page.get_by_role("navigation").get_by_role("link", name=section).click()
        expect(page).to_have_url(re.compile(f"/{section}"))
        settle(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], section
        assert_accessible(page)
