import pytest

from tests.console.browser import chromium, open_page, watch_for_faults


# Playwright holds the main thread's event loop while it runs, so it must end before other areas' tests begin.
@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def new_page(browser, server):
    """Opens a page as another person would: `new_page(key=None, viewport=PHONE, color_scheme="dark")`."""
    opened = []

    def open_one(key=server.key, **options):
        page = open_page(browser, server.url, key, **options)
        opened.append((page, watch_for_faults(page, server.url)))
        return page

    yield open_one
    for page, _ in opened:
        page.context.close()
    assert [fault for _, faults in opened for fault in faults] == []


@pytest.fixture
def page(new_page):
    return new_page()
