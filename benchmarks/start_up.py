"""How soon the command, the server and the first demo answer: `python -m benchmarks.start_up`."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.harness import alternate, as_installed, publish, seconds
from fleetward import Client, defaults
from fleetward.simulator.demo import MODEL
from fleetward.simulator.demo_dashboard import DASHBOARD
from tests.support import ServerProcess, free_port, until

IDLE_SECONDS = 3
LIBRARIES = """
import sys, cryptography.x509, fastapi, numba, pyarrow.compute, pyarrow.parquet, sqlalchemy, uvicorn
def kernel(): return 1
print(numba.njit(kernel, cache=True)(), flush=True)
sys.stdin.read()
"""


def python(*words):
    return lambda: seconds(lambda: subprocess.run([sys.executable, *words], check=True, capture_output=True))


def both_memories(process):
    """Resident megabytes, and those of them that are not a library's file."""
    found = psutil.Process(process.pid).memory_info()
    return found.rss / 1e6, (found.rss - found.shared) / 1e6


def libraries_alone(folder, environment):
    (script := folder / "libraries.py").write_text(LIBRARIES)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    for _ in ("compiles", "loads"):
        with subprocess.Popen([sys.executable, script], env=os.environ | environment, **pipes) as process:
            process.stdout.readline()
            found = both_memories(process)
    return found


def life(folder, environment):
    """Of a new server: seconds until ready and for its first reading, and its memory before and after."""
    server = ServerProcess(folder, env=environment)
    try:
        ready = seconds(server.start)
        time.sleep(IDLE_SECONDS)
        fresh = both_memories(server.process)
        with server.client() as client:
            reading = {"device": "pump", "temperature": 20.5}
            first = seconds(lambda: client.connection.call("POST", "/telemetry", json=reading))
            assert client.telemetry.series("temperature", device="pump")
            client.models.save(MODEL | {"devices": "*"}, "production")
            client.rollouts.create("reboot", "*", document={})
        time.sleep(IDLE_SECONDS)
        return ready, first, *fresh, *both_memories(server.process)
    finally:
        server.stop()


def first_demo(folder, environment):
    """Seconds until the link is printed and every query of its dashboard has readings."""
    port, started = free_port(), time.perf_counter()
    options = ["--data", folder / "demo", "--http-port", str(port), "--mqtt-port", "0", "--mqtts-port", "0"]
    cold = os.environ | environment | {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    command = [sys.executable, "-m", "fleetward", "demo", *options]
    with subprocess.Popen(command, env=cold, stdout=subprocess.PIPE, text=True) as demo:
        try:
            next(line for line in demo.stdout if re.match(r"\s+http", line))
            key = (folder / "demo" / defaults.ADMIN_KEY_FILE).read_text().strip()
            with Client(f"http://127.0.0.1:{port}", key) as client:
                for panel in DASHBOARD["panels"]:
                    for trace in panel["traces"]:
                        asked = {
                            "query": "*",
                            "start": "now-1h",
                            "by": panel.get("by"),
                            "agg": trace.get("agg"),
                        }
                        until(lambda: client.telemetry.series(trace["metric"], **asked))  # noqa: B023
            return time.perf_counter() - started
        finally:
            demo.terminate()


def main():
    times = alternate(
        {"help": python("-m", "fleetward", "--help"), "floor": python("-c", "import typer, rich.console")}, 15
    )
    with tempfile.TemporaryDirectory() as name:
        environment = as_installed(folder := Path(name))
        lives = [life(folder / f"data{number}", environment) for number in range(3)]
        demo, bare = first_demo(folder, environment), libraries_alone(folder, environment)
    ready, first, *sizes = map(statistics.median, zip(*lives, strict=True))
    shown = "{:.0f} MB ({:.0f} MB)".format
    publish(
        "Start-up",
        """`python -m benchmarks.start_up`. Medians of 15 commands and of 3 new servers, without pandas and
SciPy, as in a plain install. Memory is resident; in brackets is the process's own share, without the pages of
libraries' files, which the system shares and can take back. Light use is a reading, a query, a model and a
rollout. The first reading loads Numba and LLVM. The demo runs once, with no kernel compiled.""",
        ["What", "Measured", "Goal"],
        [
            [
                "`fleetward --help`",
                f"{times['help'] * 1e3:.0f} ms",
                f"twice the {times['floor'] * 1e3:.0f} ms of `import typer, rich.console`",
            ],
            ["A new server is ready", f"{ready:.1f} s", "2 s"],
            ["Its first reading is stored", f"{first:.2f} s", ""],
            ["Idle, before any reading", shown(*sizes[:2]), "250 MB"],
            ["Idle, after light use", shown(*sizes[2:]), "250 MB"],
            ["The main libraries and one kernel, without Fleetward", shown(*bare), ""],
            ["The first demo's dashboard has its data", f"{demo:.1f} s", "15 s"],
        ],
    )


if __name__ == "__main__":
    main()
