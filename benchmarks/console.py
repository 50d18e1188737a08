"""The console in Chromium: `python -m benchmarks.console [speed] [memory]`."""

import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa

from benchmarks.harness import publish
from fleetward import times
from tests.console.browser import chromium, open_page, settle
from tests.support import ServerProcess

DEVICES = [f"pump-{number}" for number in range(10)]
ROUNDS = 7
MINUTES = 20
DAY_MS = 86_400_000

# A chart notes the start of its time axis in `data-drawn` each time it draws.
NOTE_TIMES = """
window.draws = [];
addEventListener("click", () => { window.clicked = performance.now(); window.draws = []; }, true);
new MutationObserver((changes) => {
  const start = Number(changes.at(-1).target.dataset.drawn);
  requestAnimationFrame(() => window.draws.push({ start, at: performance.now() }));
}).observe(document, { subtree: true, attributeFilter: ["data-drawn"] });
"""
COUNT_DRAWS = """() => {
  window.drawCount = 0;
  new MutationObserver((changes) => { window.drawCount += changes.length; })
    .observe(document, { subtree: true, attributeFilter: ["data-drawn"] });
}"""
SCRIPTS = """performance.getEntriesByType("resource")
  .filter((file) => file.name.endsWith(".js")).map((file) => [file.name, file.encodedBodySize])"""
PAGES = (
    "/",
    "/dashboards",
    "/dashboards/bench",
    "/alarms",
    "/devices",
    "/devices/view/pump-1",
    "/rollouts",
    "/rollouts/new",
    "/settings",
)


@contextmanager
def fleet(metrics, span, every, design):
    """A server with a dashboard, and `span` of history for it."""
    with (
        tempfile.TemporaryDirectory() as folder,
        ServerProcess(Path(folder)) as server,
        server.client() as client,
    ):
        moments, random = np.arange(times.now() - span, times.now(), every), np.random.default_rng(1)
        for device in DEVICES:
            columns = {name: (50 + random.normal(0, 0.1, len(moments)).cumsum()).round(2) for name in metrics}
            stamps = pa.array(moments, pa.timestamp("us", "UTC"))
            client.telemetry.load(pa.table({"device": [device] * len(moments), "time": stamps, **columns}))
        client.dashboards.save("bench", {"title": "Bench", **design})
        with chromium() as browser:
            yield server, browser


def cold_load(browser, server):
    page = open_page(browser, server.url, server.key)
    page.add_init_script(NOTE_TIMES)
    page.goto("/dashboards/bench")
    return page, page.wait_for_function("() => window.draws[0]?.at").json_value()


def change_range(page, label, days):
    page.get_by_role("button", name="Time range").click()
    page.get_by_role("button", name=label, exact=True).click()
    drawn = "(start) => draws.find((draw) => draw.start <= start)?.at - clicked"
    return page.wait_for_function(drawn, arg=time.time() * 1000 - days * DAY_MS).json_value()


def script_kilobytes(page, paths):
    files = {}
    for path in paths:
        page.goto(path)
        settle(page)
        files |= dict(page.evaluate(SCRIPTS))
    return sum(files.values()) / 1000


def speed():
    metrics = ["speed", "temperature"]
    panel = {"title": "Fleet", "traces": [{"metric": name} for name in metrics], "place": {"w": 12}}
    with fleet(metrics, 365 * times.DAY, times.MINUTE, {"panels": [panel]}) as (server, browser):
        loads, changes = [], []
        for _ in range(ROUNDS):
            page, loaded = cold_load(browser, server)
            loads.append(loaded)
            changes.append(change_range(page, "Last 365 days", 365))
            page.context.close()
        page = open_page(browser, server.url, server.key)
        sizes = [script_kilobytes(page, paths) for paths in (["/dashboards/bench"], PAGES)]
    publish(
        "Console: speed and size",
        f"""`python -m benchmarks.console speed`. Headless Chromium without a GPU, beside the server. The
dashboard has one live two-axis chart with min-max bands, over {len(DEVICES)} devices with two
readings a minute for a year (10.5 million). Each of {ROUNDS} rounds has a new browser profile,
with an empty cache. Times are taken in the page, up to the frame after the chart is drawn. No
other console was measured.""",
        ["Measure", "Median", "Slowest", "Target"],
        [
            *(
                [name, f"{statistics.median(taken):.0f} ms", f"{max(taken):.0f} ms", target]
                for name, taken, target in (
                    ("Cold load to first chart", loads, "1,000 ms"),
                    ("Click on a range of a year to its chart", changes, "200 ms"),
                )
            ),
            ["Gzipped script for that dashboard", f"{sizes[0]:.0f} kB", "", "300 kB"],
            [
                f"Gzipped script after {len(PAGES)} pages, without the two editors",
                f"{sizes[1]:.0f} kB",
                "",
                "300 kB",
            ],
        ],
    )


def memory_row(browser, page):
    tab = page.context.new_cdp_session(page)
    tab.send("HeapProfiler.collectGarbage")
    heap, nodes = tab.send("Runtime.getHeapUsage")["usedSize"], tab.send("Memory.getDOMCounters")["nodes"]
    tab.detach()
    processes = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
    resident = max(
        psutil.Process(each["id"]).memory_info().rss for each in processes if each["type"] == "renderer"
    )
    return [
        f"{heap / 1e6:.1f} MB",
        f"{resident / 1e6:.0f} MB",
        nodes,
        f"{page.evaluate('window.drawCount'):,}",
    ]


def memory():
    metrics, random = [f"metric_{number}" for number in range(12)], np.random.default_rng(2)
    panels = [
        {"title": name, "traces": [{"metric": name}], "place": {"x": 4 * (number % 3), "w": 4, "h": 3}}
        for number, name in enumerate(metrics)
    ]
    design = {"range": "now-5m", "panels": panels}
    with fleet(metrics, 5 * times.MINUTE, times.SECOND, design) as (server, browser), server.http() as http:
        page = open_page(browser, server.url, server.key)
        page.goto("/dashboards/bench")
        page.evaluate(COUNT_DRAWS)
        rows, began = [], time.monotonic()
        for minute in (1, *range(5, MINUTES + 1, 5)):
            while time.monotonic() < began + 60 * minute:
                readings = [
                    {"device": device, **{name: random.normal(50) for name in metrics}} for device in DEVICES
                ]
                http.post("/api/v1/telemetry", json=readings).raise_for_status()
                time.sleep(1 - time.monotonic() % 1)
            rows.append([minute, *memory_row(browser, page)])
            print(rows[-1], flush=True)
    publish(
        "Console: twelve live charts",
        f"""`python -m benchmarks.console memory`. Twelve charts show the last five minutes of
{len(DEVICES)} devices, which each send twelve readings a second. Memory is read after a garbage
collection.""",
        ["Minute", "Script heap", "Renderer process", "DOM nodes", "Charts drawn so far"],
        rows,
    )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("speed", "memory"):
        {"speed": speed, "memory": memory}[part]()
