"""`python -m benchmarks.telemetry [PART…]`. The year is a command of its own, `benchmarks.telemetry.year`."""

import importlib
import sys

for part in sys.argv[1:] or ["load", "queries", "live", "many"]:
    importlib.import_module(f"benchmarks.telemetry.{part}").main()
