"""Installs the wheel outside the checkout, with no extra, and follows its demo to the first rollout."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[1]
PATIENCE = 300


def install(folder):
    def uv(*arguments):
        subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)

    uv("build", "--wheel", "--out-dir", folder, ROOT)
    uv("venv", "--python", sys.executable, folder / "venv")
    wheel = next(folder.glob("*.whl"))
    uv("pip", "install", "--python", folder / "venv", "--constraints", ROOT / "requirements.lock", wheel)
    return folder / "venv" / "bin" / "fleetward"


def follow_demo(program, folder):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [program, "demo", "--http-port", "0", "--mqtt-port", "0"]
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as demo:
        watchdog = threading.Timer(PATIENCE, demo.kill)
        watchdog.start()
        try:
            said = ""
            while not ("raised an alarm" in said and "has reached 190 pumps" in said):
                line = demo.stdout.readline()
                assert line, f"the demo ended early, after saying:\n{said}"
                said += line
            url, link = re.search(r"(http://\S+)/#link=(\S+)", said).groups()
            with httpx.Client(base_url=url) as browser:
                browser.get(re.search(r'src="([^"]+\.js)"', browser.get("/").text)[1]).raise_for_status()
                browser.post("/api/v1/auth/session", json={"link": link}).raise_for_status()
                assert browser.get("/api/v1/devices").json()["total"] == 200
        finally:
            demo.send_signal(signal.SIGINT)
            demo.wait()
            watchdog.cancel()
    assert demo.returncode == 0, f"Ctrl-C ended the demo with status {demo.returncode}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        follow_demo(install(Path(scratch)), scratch)
    print("The wheel's demo works.")
