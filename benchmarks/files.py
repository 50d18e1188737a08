"""Reading files of readings, against the script that one would otherwise write with pandas."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import harness
from fleetward import files

ROWS = 1_000_000
ZONE = "Europe/Berlin"


def make_table():
    row = np.arange(ROWS)
    return pd.DataFrame(
        {
            "device": pd.Categorical.from_codes(row % 200, [f"pump-{number}" for number in range(200)]),
            "time": pd.to_datetime(1_780_000_000 + row // 200, unit="s"),
            "rotations": np.random.default_rng(1).uniform(0, 100, ROWS).round(2),
            "total": row * 3,
        }
    )


def with_fleetward(path):
    count = values = seconds = 0
    for batch in files.read_readings(path, timezone=ZONE):
        count += len(batch)
        values += batch["value"].to_numpy().sum()
        seconds += int(batch["time"].to_numpy().astype("datetime64[s]").astype(np.int64).sum())
    return count, round(values), seconds


def with_pandas(read, path):
    table = read(path)
    table["time"] = table["time"].dt.tz_localize(ZONE)
    table = table.melt(["device", "time"])
    return len(table), round(table["value"].sum()), int(table["time"].dt.as_unit("s").astype(np.int64).sum())


def main():
    table = make_table()
    german = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M:%S"}
    formats = {
        "CSV": (partial(table.to_csv, index=False), partial(pd.read_csv, parse_dates=["time"])),
        "CSV with semicolons and decimal commas": (
            partial(table.to_csv, index=False, **german),
            partial(pd.read_csv, parse_dates=["time"], **german),
        ),
        "JSON lines": (
            partial(table[: ROWS // 4].to_json, orient="records", lines=True, date_format="iso"),
            lambda path: pd.read_json(path, lines=True, dtype={"time": "datetime64[us]"}),
        ),
        "Excel": (
            partial(table[: ROWS // 50].to_excel, index=False, engine="openpyxl"),
            partial(pd.read_excel, engine="calamine"),
        ),
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "readings.xlsx")
        for name, (write, read) in formats.items():
            write(path)
            ours, theirs = partial(with_fleetward, path), partial(with_pandas, read, path)
            answer = ours()
            assert answer == theirs(), name
            taken = harness.alternate(
                {"ours": partial(harness.seconds, ours), "theirs": partial(harness.seconds, theirs)}
            )
            rates = [f"{answer[0] / taken[who] / 1e6:.2f}M" for who in taken]
            rows.append([name, f"{answer[0]:,}", *rates, f"{taken['theirs'] / taken['ours']:.1f}x"])
    harness.publish(
        "Files",
        "`python -m benchmarks.files` turns a wide file of 200 devices, with local times, into one row for "
        "each reading in UTC. pandas is told the file's layout and holds the whole file; it "
        "uses its default parsers, and calamine for Excel. Counts and sums must agree. Medians of three, in "
        "readings a second, without start-up.",
        ["File", "Readings", "Fleetward", "pandas", "Ratio"],
        rows,
    )


if __name__ == "__main__":
    main()
