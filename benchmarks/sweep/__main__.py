"""`python -m benchmarks.sweep [NAME…]`, where a name is an area, or a scenario."""

import gc
import sys
import tempfile
import time
import traceback
from importlib import import_module
from pathlib import Path

from benchmarks.sweep import report
from benchmarks.sweep.cases import SCENARIOS, Case, Stopwatch
from benchmarks.sweep.rig import Rig

AREAS = (
    "fleet",
    "ingest",
    "telemetry",
    "models",
    "alarms",
    "rollouts",
    "aws",
    "mqtt",
    "admin",
    "cli",
    "console",
)


def main(names):
    gc.disable()  # a collection would land in some case's time, or in its floor
    cases, failed, reached, routes = [], [], set(), {}
    for area in AREAS:
        import_module(f"benchmarks.sweep.areas.{area}")
        chosen = [each for each in SCENARIOS[area] if not names or {area, each[0].__name__} & set(names)]
        if not chosen:
            continue
        with tempfile.TemporaryDirectory() as folder, Rig(Path(folder), reached) as rig:
            gc.freeze()
            for function, interface, sizes in chosen:
                stopwatch, started = Stopwatch(rig, interface), time.monotonic()
                try:
                    stopwatch.play(function, sizes)
                except Exception:
                    traceback.print_exc(-2)
                    failed.append(function.__name__)
                timed = [Case(area, interface, *each) for each in stopwatch.timings.items() if each[1]]
                print(f"{function.__name__}, {time.monotonic() - started:.0f} s:", file=sys.stderr)
                print(*map(report.line, timed), sep="\n", file=sys.stderr)
                cases += timed
            routes = routes or rig.api("GET", "openapi.json")["paths"]
    report.rank(cases)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")
    if not names:
        report.summarise(cases, report.unreached(routes, reached))


main(sys.argv[1:])
