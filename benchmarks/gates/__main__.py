"""python -m benchmarks.gates [PART…] [--data FOLDER] [--runs N]"""

import argparse
from pathlib import Path

from benchmarks.gates import errors, speed
from benchmarks.harness import publish

METHOD = """
`python -m benchmarks.gates {part}` runs the server's gate code on seeded rollouts with the default waves
and gates, and `--watch` on the metric. {fleets} Devices drop out, reconnect and raise alarms at their own
rates, 3% are dead, and 1% of all installs fail. A fault begins up to 10 minutes after the install; a shift
is up or down, in standard deviations (SD) of the device's own readings. A rollout is *held* if it has
neither halted nor completed after 12 hours. AWS's abort criteria are applied to the same installs over the
whole fleet: 15% failed, after 20 have finished.
"""
SYNTHETIC = (
    "Each device has its own level, scale, daily cycle, drift and heavy-tailed noise, "
    "and reports every 1 or 5 minutes."
)
RECORDED = (
    "There is one fleet for each numeric metric of the CSV files in the folder, and each device replays "
    "that metric from its own random minute. The files here were {files}."
)
HARMLESS = """
`python -m benchmarks.gates harmless --runs {runs}`: the two harmless releases of the simulated fleets, in
equal numbers. The bound holds with 95% confidence. The gates are designed for 1%.
"""
SIZES = ("5000", "200", "50")

parser = argparse.ArgumentParser()
parser.add_argument(
    "parts", nargs="*", help=f"{', '.join(SIZES)}, harmless, recorded or speed; by default all"
)
parser.add_argument("--data", type=Path, help="a folder of real CSV files, for `recorded`")
parser.add_argument("--runs", type=int, default=400, help="rollouts of each release")
arguments = parser.parse_args()
for part in arguments.parts or [*SIZES, "harmless", *(["recorded"] if arguments.data else []), "speed"]:
    if part == "speed":
        speed.run()
    elif part == "harmless":
        rows = [errors.false_halts(int(size), arguments.runs) for size in SIZES]
        header = ["Devices", "Runs", "Halted", "The chance of a false halt is at most"]
        publish("Gates: false halts", HARMLESS.format(runs=arguments.runs), header, rows)
    elif part == "recorded" and arguments.data:
        names = ", ".join(f"`{file.name}`" for file in sorted(arguments.data.glob("*.csv")))
        method = METHOD.format(part="recorded --data FOLDER", fleets=RECORDED.format(files=names))
        rows = errors.table(*errors.recorded_fleets(5000, arguments.data), arguments.runs)
        publish("Gates: 5,000 devices cut from real recordings", method, errors.COLUMNS, rows)
    elif part in SIZES:
        method = METHOD.format(part=part, fleets=SYNTHETIC)
        if part != SIZES[0]:
            method = f"`python -m benchmarks.gates {part}`: as for 5,000 simulated devices."
        rows = errors.table(*errors.synthetic_fleets(int(part)), arguments.runs)
        publish(f"Gates: {int(part):,} simulated devices", method, errors.COLUMNS, rows)
    else:
        parser.error(f"{part} is not a part, or needs --data")
