"""Bulk loads, and the disk that they take."""

import statistics
import time

from benchmarks.harness import publish, seconds
from benchmarks.telemetry import stores
from benchmarks.telemetry.machines import DESCRIPTION, START, Machines
from fleetward.times import DAY, HOUR

ROUNDS = 3


def main():
    # A first small load leaves start-up costs out, for both.
    warm_up = list(Machines(200, START - DAY).batches(HOUR // 2))
    machines = Machines(200)
    batches = list(machines.batches(DAY))
    count, warm = (2 * sum(map(len, each)) for each in (batches, warm_up))
    rates = {}

    def into_victoria(name, path, bodies):
        with stores.victoria() as peer:
            peer.load("/write", map(stores.lines, warm_up), warm)
            rates.setdefault(name, []).append(count / seconds(lambda: peer.load(path, bodies, warm + count)))
            if name != "JSON lines":
                return None
            peer.merge()
            day = {"match[]": '{device!=""}', "start": START // 10**6}
            return peer.http.call("/api/v1/export/native", day), peer.gauge("vm_data_size_bytes") / (
                warm + count
            )

    halves = batches[: len(batches) // 2], batches[len(batches) // 2 :]
    native, their_bytes = into_victoria(
        "JSON lines", "/api/v1/import", [stores.json_lines(half, machines.names) for half in halves]
    )
    into_victoria("line protocol", "/write", [stores.lines(batch) for batch in batches])
    for _ in range(ROUNDS):
        into_victoria("native blocks", "/api/v1/import/native", [native])
        with stores.fleetward() as ours:
            ours.telemetry.load(warm_up)
            ours.settle()
            began = time.perf_counter()
            assert ours.telemetry.load(batches) == count
            rates.setdefault("stored", []).append(count / (time.perf_counter() - began))
            tiers = ours.settle()
            rates.setdefault("rolled up", []).append(count / (time.perf_counter() - began))
            assert tiers["raw"]["rows"] == warm + count

    rate = {name: statistics.median(found) for name, found in rates.items()}
    theirs = {name: rate[name] for name in ("native blocks", "JSON lines", "line protocol")}
    best = max(theirs.values())
    publish(
        "Telemetry: bulk load",
        f"`python -m benchmarks.telemetry load`. A day of 200 devices, once a second: {count:,} values. "
        f"{DESCRIPTION} Each input is ready in memory, and is timed until queries can see all of it. "
        "Fleetward's is Arrow through `client.telemetry.load`, in order of time with the devices mixed, and "
        "is synced to disk. The native blocks are VictoriaMetrics' own export, already sorted and "
        f"compressed. Medians of {ROUNDS}; the two text formats ran once.",
        ["Load", "Million values a second", "Against VictoriaMetrics' fastest"],
        [
            ["Fleetward, Arrow", f"{rate['stored'] / 1e6:.1f}", f"{rate['stored'] / best:.2f}x"],
            [
                "Fleetward, until every roll-up is written too",
                f"{rate['rolled up'] / 1e6:.1f}",
                f"{rate['rolled up'] / best:.2f}x",
            ],
            *([f"VictoriaMetrics, {name}", f"{found / 1e6:.1f}", ""] for name, found in theirs.items()),
        ],
    )
    raw = tiers.pop("raw")["bytes"]
    rolled = sum(tier["bytes"] for tier in tiers.values())
    publish(
        "Telemetry: disk",
        "`python -m benchmarks.telemetry load`. The files that hold the same day; VictoriaMetrics' after a "
        "forced merge, and without its index.",
        ["Store", "Bytes for each reading"],
        [
            ["Fleetward, raw readings", f"{raw / (warm + count):.3f}"],
            ["Fleetward, all roll-ups", f"{rolled / (warm + count):.3f} ({rolled / raw:.0%} more)"],
            ["VictoriaMetrics", f"{their_bytes:.3f}"],
        ],
    )
