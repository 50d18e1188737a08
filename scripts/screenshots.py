"""Takes the README's pictures of the demo: `python -m scripts.screenshots`. It takes about three minutes."""

import os
import subprocess
import sys
from pathlib import Path

from tests.console.browser import chromium, open_page, settle
from tests.support import KEY, free_port

IMAGES = Path(__file__).parents[1] / "docs" / "images"
PICTURES = {
    "overview": ("/", "light"),
    "dashboard": ("/dashboards/pumps", "light"),
    "dashboard-dark": ("/dashboards/pumps", "dark"),
    "device": ("/devices/view/pump-020", "light"),
    "model": ("/models/edit/overheating", "light"),
    "rollout": ("/rollouts/view/firmware-1-1", "light"),
}
#: The overview needs two counts of readings before it can show their rate.
WAIT_MS = 5000


def take_pictures(url: str, key: str) -> None:
    IMAGES.mkdir(exist_ok=True)
    with chromium() as browser:
        for name, (path, scheme) in PICTURES.items():
            page = open_page(browser, url, key, color_scheme=scheme)
            page.goto(path)
            settle(page)
            page.wait_for_timeout(WAIT_MS)
            settle(page)
            page.screenshot(path=IMAGES / f"{name}.png")
            page.context.close()


def main() -> None:
    port = free_port()
    command = [sys.executable, "-u", "-m", "fleetward", "demo", "--http-port", str(port), "--mqtt-port", "0"]
    environment = os.environ | {"FLEETWARD_ADMIN_KEY": KEY, "FLEETWARD_MQTTS_PORT": "0"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as demo:
        try:
            if not any("That was the story" in line for line in demo.stdout or ()):
                sys.exit("the demo ended before its story did")
            take_pictures(f"http://127.0.0.1:{port}", KEY)
        finally:
            demo.terminate()


if __name__ == "__main__":
    main()
