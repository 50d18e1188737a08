"""`python -m benchmarks.faults`: kills a busy server many times, and checks all that it acknowledged."""

import argparse
import itertools
import tempfile
import time
from pathlib import Path

from benchmarks.harness import publish
from tests.faults.kills import POINTS, Run

CHECK_EVERY = 50
METHOD = """
`python -m benchmarks.faults`. Six senders note all that the server acknowledges, and never send that again.
The server, set to seal every 40 readings, gets SIGKILL at a random moment, or within milliseconds of
starting the work named. The ledger is checked every {every} kills and at the end: raw readings and each
roll-up, shadow versions, executions, and alarms raised by hand and by a model. The newest backup is
then restored, and checked against the ledger as it stood when that began. A kill spares the page cache,
so this does not stand for a power cut. In {kills:,} kills over {minutes:.1f} minutes, nothing
was lost or doubled.
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1_000)
    parser.add_argument("--minutes", type=float, default=120, help="stop after this long, with fewer kills")
    parser.add_argument("--seed", type=int, default=1)
    options, started = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as folder, Run(Path(folder), options.seed) as run:
        for point in itertools.cycle(POINTS):
            if run.kills.total() >= options.kills or time.monotonic() - started > options.minutes * 60:
                break
            run.kill_at(point)
            if run.kills.total() % CHECK_EVERY == 0:
                run.check()
                print(
                    f"{run.kills.total()} kills in {time.monotonic() - started:.0f} s: all is there",
                    flush=True,
                )
        run.check()
    method = METHOD.format(
        every=CHECK_EVERY, kills=run.kills.total(), minutes=(time.monotonic() - started) / 60
    )
    rows = [(f"Kills at {point}", f"{count:,}") for point, count in run.kills.items()]
    rows += [(f"Acknowledged {name}", f"{count:,}") for name, count in run.ledger.counts().items()]
    publish("Kills", method, ["What", "Count"], rows)


if __name__ == "__main__":
    main()
