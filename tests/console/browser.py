"""Chromium for tests, benchmarks and screenshots."""

import shutil
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

#: A valid device name that would show an image, and run a script, if it were ever taken for HTML.
MARKUP = "<img src=x onerror=alert(1)> & <b>50%?"
DESKTOP = {"width": 1440, "height": 900}
PHONE = {"width": 390, "height": 844}
PATIENCE_MS = 60_000

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-pings",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    program = shutil.which("chromium")
    assert program, "the console's tests need `chromium` on the PATH; .ci/run lists the packages"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[*_OFFLINE, "--disable-gpu"])
        try:
            yield browser
        finally:
            browser.close()


def open_page(browser, url, key=None, **options):
    """A page in a profile of its own, signed in if there is a key. `options` are Playwright's."""
    defaults = {"viewport": DESKTOP, "locale": "en-GB", "timezone_id": "UTC", "reduced_motion": "reduce"}
    context = browser.new_context(base_url=url, **(defaults | options))
    context.set_default_timeout(PATIENCE_MS)
    if key:
        assert context.request.post("/api/v1/auth/session", data={"key": key}).ok
    return context.new_page()


def watch_for_faults(page, url):
    """A list that collects script errors, breaches of the page's policy, and requests to other hosts."""
    faults = []
    page.on("pageerror", lambda error: faults.append(error.stack or error.message))
    page.on("dialog", lambda dialog: (faults.append("a script opened a dialog"), dialog.dismiss()))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda sent: sent.url.removeprefix("blob:").startswith(url) or faults.append(sent.url))
    return faults


def settle(page):
    """Waits until the page has its heading and nothing on it is loading."""
    page.wait_for_selector("h1")
    expect(page.locator("[aria-label=Loading], [aria-busy=true]")).to_have_count(0)


def serious_faults(page):
    found = Axe().run(page).response["violations"]
    return [
        f"{fault['id']}: {node['html'][:200]} {node['failureSummary']}"
        for fault in found
        if fault["impact"] in ("serious", "critical")
        for node in fault["nodes"][:3]
    ]


def assert_accessible(page):
    faults = serious_faults(page)
    assert not faults, "\n".join(faults)


def upload(name, content):
    """A file for `set_input_files`."""
    return {
        "name": name,
        "mimeType": "text/plain",
        "buffer": content if isinstance(content, bytes) else content.encode(),
    }


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def downloaded(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.path().read_bytes()


def choose(scope, label, option):
    """Picks from a drop-down list."""
    scope.get_by_role("textbox", name=label, exact=True).click()
    getattr(scope, "page", scope).get_by_role("option", name=option, exact=True).click()
