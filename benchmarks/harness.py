"""What all benchmarks share: peers on loopback, alternating runs, and the report."""

import os
import platform
import re
import statistics
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
from filelock import FileLock

from tests.support import until_listening

REPORT = Path(os.environ.get("BENCH_REPORT") or Path(__file__).parents[1] / "docs" / "benchmarks.md")
#: The development environment has these, and Arrow and Numba load them if they can. An install has neither.
ABSENT = ("pandas", "scipy")


@contextmanager
def peer(command, port, **options):
    """Runs a peer, which `command` must bind to loopback, from when `port` answers until the block ends."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    try:
        until_listening(process, port)
        yield process
    finally:
        process.terminate()
        process.wait()


def as_installed(folder):
    """The variables for a process that is not to find `ABSENT`."""
    for name in ABSENT:
        (folder / f"{name}.py").write_text("raise ImportError")
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def alternate(contenders, rounds=3):
    """Calls each of `{name: measure}` in turn, `rounds` times over, and returns each one's median."""
    runs = [{name: measure() for name, measure in contenders.items()} for _ in range(rounds)]
    return {name: statistics.median(run[name] for run in runs) for name in contenders}


def memory(process):
    """Resident megabytes."""
    return psutil.Process(process.pid).memory_info().rss / 1e6


def peak_memory(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024 / 1e6


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def _preamble():
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        "# Benchmarks\n\n`make bench` writes this page. Each peer runs on loopback, in the same run and "
        "on the same input as Fleetward, and shares the cores with the load generator.\n\n"
        f"Hardware: {os.cpu_count()} cores of {processor[1] if processor else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB of memory, Python {platform.python_version()}.\n"
    )


def publish(title, method, header, rows):
    """Replaces the report's section `title`. `method` names the command and says how it measures."""
    section = f"{title}\n\n{method.strip()}\n\n{table(header, rows)}\n"
    print(section)
    with FileLock(REPORT.with_suffix(".lock")):
        old = REPORT.read_text().split("\n## ")[1:] if REPORT.exists() else []
        sections = {text.partition("\n")[0]: text for text in old} | {title: section}
        REPORT.write_text("\n## ".join([_preamble(), *(sections[name] for name in sorted(sections))]))
