"""`python -m benchmarks.faults`: kills a busy server many times, and checks all that it acknowledged."""

import argparse
import itertools
import json
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.harness import publish
from tests.faults.kills import POINTS, Run

CHECK_EVERY = 50
KILLS_IN_A_PART = 250
METHOD = """
`python -m benchmarks.faults`. Six senders note all that the server acknowledges, and never send that again.
The server, set to seal every 40 readings, gets SIGKILL at a random moment, or within milliseconds of
starting the work named. The ledger is checked every {every} kills: raw readings and each roll-up, shadow
versions, executions, and alarms raised by hand and by a model. The newest backup is then restored, and
checked against the ledger as it stood when that began. Each {part} kills have a data folder of their own.
A kill spares the page cache, so this does not stand for a power cut. In {kills:,} kills, nothing was lost
or doubled.
"""


def run_part(seed, kills):
    """Returns the counts for the report. A part that fails leaves its folder to be looked at."""
    folder, started = Path(tempfile.mkdtemp(prefix="fleetward-kills-")), time.monotonic()
    with Run(folder, seed) as run:
        points = itertools.cycle(POINTS)
        while run.kills.total() < kills:
            run.kill_at(next(points))
            if run.kills.total() % CHECK_EVERY == 0 or run.kills.total() == kills:
                run.check()
                print(f"{folder}: {run.kills.total()} kills, {time.monotonic() - started:.0f} s", flush=True)
    shutil.rmtree(folder)
    counts = {f"Kills at {point}": count for point, count in run.kills.items()}
    return counts | {f"Acknowledged {name}": count for name, count in run.ledger.counts().items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--progress", type=Path, help="a file of finished parts, from which a run resumes")
    options = parser.parse_args()
    parts = json.loads(options.progress.read_text()) if options.progress and options.progress.exists() else []
    for done in range(len(parts) * KILLS_IN_A_PART, options.kills, KILLS_IN_A_PART):
        parts.append(run_part(options.seed + len(parts), min(KILLS_IN_A_PART, options.kills - done)))
        if options.progress:
            options.progress.write_text(json.dumps(parts))
    totals = sum(map(Counter, parts), Counter())
    kills = sum(count for name, count in totals.items() if name.startswith("Kills"))
    method = METHOD.format(every=CHECK_EVERY, part=KILLS_IN_A_PART, kills=kills)
    publish("Kills", method, ["What", "Count"], [(name, f"{count:,}") for name, count in totals.items()])


if __name__ == "__main__":
    main()
