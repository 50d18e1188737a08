"""100,000 devices that each send once a minute."""

import json
import time

import msgspec

from benchmarks.harness import peak_memory, publish
from benchmarks.telemetry import stores
from benchmarks.telemetry.machines import Machines
from fleetward import times
from fleetward.times import HOUR, MILLISECOND, MINUTE

DEVICES, MINUTES, IN_A_REQUEST = 100_000, 120, 10_000


def main():
    start = times.now() // HOUR * HOUR - MINUTES * MINUTE
    machines = Machines(DEVICES, start, MINUTE)
    # Each device keeps its own moment within the minute.
    moments = [start // MILLISECOND + number * 7919 % 60_000 for number in range(DEVICES)]
    with stores.fleetward() as ours:
        began = time.perf_counter()
        for minute in range(MINUTES):
            _, rotations, _ = machines.hundredths(1)
            rows = [
                {"device": name, "ts": moment + minute * 60_000, "rotations": value}
                for name, moment, value in zip(
                    machines.names, moments, (rotations[0] / 100).tolist(), strict=True
                )
            ]
            for at in range(0, DEVICES, IN_A_REQUEST):
                ours.http.call("/api/v1/telemetry", body=msgspec.json.encode(rows[at : at + IN_A_REQUEST]))
        sending, tiers = time.perf_counter() - began, ours.settle()

        def timed(ask):
            found = ask()
            return found, f"{ours.http.seconds * 1000:,.0f} ms"

        whole, by_minute = timed(lambda: ours.series(None, every="1m", agg="count,avg"))
        assert whole["series"][0]["count"] == [DEVICES] * MINUTES
        _, top = timed(lambda: ours.series(None, every="1h", top=10))
        _, one = timed(lambda: ours.series(machines.names[12_345], every="1m"))
        _, latest = timed(lambda: json.loads(ours.http.call("/api/v1/latest", {"query": "*", "top": 10})))
        peak = peak_memory(ours.server.process)
    files, size = (sum(tier[name] for tier in tiers.values()) for name in ("segments", "bytes"))
    publish(
        "Telemetry: many small series",
        f"`python -m benchmarks.telemetry many`. {DEVICES:,} devices with a reading a minute for {MINUTES} "
        "minutes, sent minute by minute through `POST /api/v1/telemetry` as fast as the server takes them. "
        "Each query is asked once.",
        ["Measure", "Result"],
        [
            ["Sending, with the registration of the devices", f"{sending:.0f} s"],
            [
                "Segments",
                f"{files} files for {tiers['raw']['rows']:,} readings (the rest are still in the log), at "
                f"{size / tiers['raw']['rows']:.2f} bytes each",
            ],
            ["All devices together, by the minute", by_minute],
            ["The top ten devices, by the hour", top],
            ["One device, by the minute", one],
            ["The top ten latest values", latest],
            ["Peak memory", f"{peak:,.0f} MB"],
        ],
    )
