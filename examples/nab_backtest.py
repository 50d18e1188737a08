"""Scores a shipped model on NAB's machine temperature, and draws the picture in docs/backtest-example.md.

python examples/nab_backtest.py machine_temperature_system_failure.csv picture.png
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pyarrow as pa

from fleetward import files, models, times
from fleetward.models.offline import FileRun

#: From NAB's labels/combined_windows.json.
LABELLED = [
    ("2013-12-10 06:25", "2013-12-12 05:35"),
    ("2013-12-15 17:50", "2013-12-17 17:00"),
    ("2014-01-27 14:20", "2014-01-29 13:30"),
    ("2014-02-07 14:55", "2014-02-09 14:05"),
]
WINDOWS = [tuple(map(times.parse_instant, window)) for window in LABELLED]

document = models.parse((Path(__file__).parent / "models/unusual_temperature.yaml").read_bytes())
batches = list(files.read_readings(Path(sys.argv[1]), device="machine", timezone="UTC"))


def alarms(**arguments):
    """When each alarm was raised, and the labelled window in which that was, if any."""
    run = FileRun(models.build(document, arguments), batches)
    raised = [
        each.time for effects in run.effects() for each in effects.actions if each.kind == "raise_alarm"
    ]
    return {time: next((n for n, (a, b) in enumerate(WINDOWS, 1) if a <= time <= b), None) for time in raised}


for memory in ("7d", "30d"):
    for sigmas in (2, 3, 4):
        windows = list(alarms(memory=memory, sigmas=sigmas).values())
        print(f"| {memory} | {sigmas} | {sorted(set(windows) - {None})} | {windows.count(None)} |")

table = pa.Table.from_batches(batches)
figure, axes = plt.subplots(figsize=(10, 3.4), layout="constrained")
axes.plot(table["time"].to_numpy(), table["value"].to_numpy(), linewidth=0.6, color="#33507a")
for number, window in enumerate(WINDOWS, 1):
    label = "labelled anomaly" if number == 1 else None
    axes.axvspan(*map(times.to_datetime, window), color="#f2c14e", alpha=0.5, linewidth=0, label=label)
    axes.text(times.to_datetime(sum(window) // 2), 119, number, ha="center")
found = alarms()
for inside, marker, colour, label in (
    (True, "v", "#1b7f4b", "alarm in one"),
    (False, "x", "#c0392b", "false alarm"),
):
    moments = [times.to_datetime(time) for time, window in found.items() if bool(window) == inside]
    axes.scatter(moments, [113] * len(moments), marker=marker, color=colour, label=label, zorder=3)
axes.set(ylabel="temperature", ylim=(0, 127))
axes.legend(loc=(0.2, 0.02), ncols=3, frameon=False)
axes.spines[["top", "right"]].set_visible(False)
figure.savefig(sys.argv[2], dpi=110)
