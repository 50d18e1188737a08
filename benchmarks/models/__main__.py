"""Models against csp and Bytewax: `python -m benchmarks.models [edge|ten|workers]… [DEVICES]…`."""

import os
import subprocess
import sys
from pathlib import Path

from platformdirs import user_cache_path

from benchmarks.harness import alternate, publish
from benchmarks.models.with_fleetward import Workload
from benchmarks.models.workloads import SAMPLE

#: Seconds of data, by workload and number of devices.
SECONDS = {("edge", 1_000): 4_000, ("edge", 100_000): 40, ("ten", 1_000): 2_000, ("ten", 100_000): 20}
TITLES = {"edge": "exponential average, threshold and edge", "ten": "ten blocks"}
DESCRIPTIONS = {
    "edge": "One metric goes through an exponential average and a threshold, and each change is written.",
    "ten": "Two metrics go through a windowed average, a windowed maximum, an expression, a threshold and a "
    "missing-data timer.",
}
PEERS = ["csp==0.19.1", "bytewax==0.21.1"]


def peers_python():
    """csp pins its own Arrow, so the peers get an environment of their own."""
    python = (
        Path(os.environ.get("BENCH_MODEL_PEERS") or user_cache_path("fleetward-benchmarks"))
        / "bin"
        / "python"
    )
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS], check=True)
    return python


def agreeing(digests, run):
    def measure():
        seconds, digest = run()
        digests.add(digest)
        assert len(digests) == 1, f"the outputs differ: {digests}"
        return seconds

    return measure


def compare(work, devices):
    workload, digests = Workload(work, devices, SECONDS[work, devices]), set()

    def peer(name):
        command = [
            peers_python(),
            Path(__file__).with_name(f"with_{name}.py"),
            work,
            devices,
            workload.seconds,
        ]
        seconds, digest = subprocess.check_output(list(map(str, command)), text=True).strip().split(" ", 1)
        return float(seconds), digest

    runs = {
        "Fleetward, live": lambda: workload.run(live=True),
        "Fleetward, backtest": lambda: workload.run(live=False),
    }
    runs["csp"] = lambda: peer("csp")
    if work == "edge":
        runs["Bytewax"] = lambda: peer("bytewax")
    workload.run(live=True)
    rounds = 3 if devices <= SAMPLE else 1
    sampled = (
        f"csp takes minutes to build a graph this large, so its rate is that on {SAMPLE:,} of the devices. "
    )
    times = alternate({name: agreeing(digests, run) for name, run in runs.items()}, rounds)
    publish(
        f"Models: {TITLES[work]}, {devices:,} devices",
        f"`python -m benchmarks.models {work} {devices}`. {DESCRIPTIONS[work]} One worker takes "
        f"{workload.count:,} readings from memory, with the devices in random order, in batches of "
        f"{len(workload.deliveries[0][0]):,}. Live, they also pass the reorder buffer and the clocks. "
        "csp runs its C++ nodes alone, without the time to build and start its graph. "
        f"{sampled if devices > SAMPLE else ''}All give the same outputs. "
        + (f"Median of {rounds} runs." if rounds > 1 else "One run."),
        ["Engine", "Million readings a second", "Against csp"],
        [
            [name, f"{workload.count / took / 1e6:.2f}", f"{times['csp'] / took:.2f}x"]
            for name, took in times.items()
        ],
    )


def workers():
    rows = []
    for (work, devices), seconds in SECONDS.items():
        digests, loads = set(), {count: Workload(work, devices, seconds, count, 50_000) for count in (1, 2)}
        times = alternate(
            {n: agreeing(digests, lambda load=load: load.run(live=False)) for n, load in loads.items()}, 5
        )
        rates = [f"{loads[1].count / times[count] / 1e6:.1f}" for count in loads]
        rows.append([TITLES[work].capitalize(), f"{devices:,}", *rates, f"{times[1] / times[2]:.2f}x"])
    publish(
        "Models: two workers against one",
        "`python -m benchmarks.models workers`. Two threads take half the devices each, as in a backtest, in "
        "batches of about 50,000 readings. Million readings a second, median of 5 runs.",
        ["Work", "Devices", "One worker", "Two workers", "Gain"],
        rows,
    )


if __name__ == "__main__":
    parts = [part for part in sys.argv[1:] if not part.isdigit()] or ["edge", "ten", "workers"]
    for work, devices in SECONDS:
        if work in parts and (str(devices) in sys.argv or not any(map(str.isdigit, sys.argv))):
            compare(work, devices)
    if "workers" in parts:
        workers()
