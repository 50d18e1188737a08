"""A whole year of the reference fleet. It needs about 14 GB of disk.

python -m benchmarks.telemetry.year load FOLDER [DAYS]
python -m benchmarks.telemetry.year query FOLDER
"""

import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import peak_memory, publish, seconds
from benchmarks.telemetry import stores
from benchmarks.telemetry.machines import Machines
from fleetward import times
from fleetward.times import DAY, MILLISECOND
from tests.support import ServerProcess

RANGES = {"Today": 1, "A week": 7, "A month": 31, "The year": 365}


def load(folder, days=365):
    end = times.now() // DAY * DAY
    machines, sums = Machines(200, end - int(days) * DAY), []

    def batches():
        for _ in range(int(days)):
            sums.append(0.0)
            for batch in machines.batches(DAY):
                sums[-1] += batch["rotations"].to_numpy().sum()
                yield batch
            print(f"day {len(sums)}: peak {peak_memory(server.process):.0f} MB", flush=True)

    with ServerProcess(folder / "data") as server:
        ours, began = stores.Fleetward(server), time.perf_counter()
        values = ours.telemetry.load(batches())
        tiers = ours.settle()
        found = {
            "end": end,
            "values": values,
            "sums": sums,
            "tiers": tiers,
            "wall": time.perf_counter() - began,
            "cpu": sum(psutil.Process(server.process.pid).cpu_times()[:2]),
            "sender": time.process_time(),
            "peak": peak_memory(server.process),
        }
    (folder / "load.json").write_text(json.dumps(found))


def query(folder):
    loaded, server = json.loads((folder / "load.json").read_text()), ServerProcess(folder / "data")
    end, rows = loaded["end"], []
    restart = seconds(server.start)
    try:
        ours = stores.Fleetward(server)
        first = seconds(
            lambda: ours.series(
                "machine-199",
                **{"from": (end - 200 * DAY) // MILLISECOND, "to": (end - 199 * DAY) // MILLISECOND},
            )
        )
        ours.settle()

        def ask(device, days):
            found = ours.series(
                device,
                every="auto",
                points=1000,
                **{"from": (end - days * DAY) // MILLISECOND, "to": end // MILLISECOND},
            )
            return ours.http.seconds * 1000, found["every"]

        for number, (name, days) in enumerate(RANGES.items()):
            for who, device in ("one device", f"machine-{number:03}"), ("all 200", None):
                cold, every = ask(device, days)
                again = statistics.median(ask(device, days)[0] for _ in range(9))
                rows.append(
                    [f"{name}, {who} (every {every})", f"{cold:.1f} ms at first, then {again:.1f} ms"]
                )
        (daily,) = ours.series(None, every="1d", agg="count,sum")["series"]
        assert daily["count"] == [200 * 86_400] * len(loaded["sums"])
        np.testing.assert_allclose(daily["sum"], loaded["sums"], 1e-10)
        peak = peak_memory(server.process)
    finally:
        server.stop()

    tiers, values = loaded["tiers"], loaded["values"]
    raw, total = tiers["raw"]["bytes"], sum(tier["bytes"] for tier in tiers.values())
    publish(
        "Telemetry: a year",
        "`python -m benchmarks.telemetry.year load FOLDER`, then `query FOLDER`. The fleet of the bulk "
        f"load, for {len(loaded['sums'])} days: {values // 2:,} rows of two values, made on the fly and sent "
        "as Arrow. The load shared the machine with other work, so its processor time says more than its "
        "wall time. Queries are `every=auto` at 1,000 points (average, minimum and maximum) over HTTP, in "
        "this order after a restart. Each day's count and sum are checked against what was sent.",
        ["Measure", "Result"],
        [
            [
                "Load, until all is rolled up",
                f"{loaded['wall']:,.0f} s of wall time; {loaded['cpu']:,.0f} s of processor time in the "
                f"server and {loaded['sender']:,.0f} s in the sender",
            ],
            [
                "Disk",
                f"{total / 1e9:.1f} GB in {sum(tier['segments'] for tier in tiers.values()):,} files: "
                f"{raw / values:.2f} bytes a value, and {total / raw - 1:.0%} more for roll-ups",
            ],
            ["Peak memory", f"{loaded['peak']:,.0f} MB while loading, {peak:,.0f} MB while querying"],
            ["Restart", f"{restart:.1f} s until ready, and {first:.2f} s for the first query"],
            *rows,
        ],
    )


if __name__ == "__main__":
    {"load": load, "query": query}[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
