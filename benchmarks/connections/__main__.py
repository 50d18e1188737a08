"""`python -m benchmarks.connections [held] [storm] [runaway]`; all of them by default."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.connections.held import held
from benchmarks.connections.runaway import runaway
from benchmarks.connections.storm import storm
from fleetward.process import raise_file_limit


def main():
    parts = {"held": held, "storm": storm, "runaway": runaway}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--connections", type=int, default=50_000)
    parser.add_argument("--devices", type=int, default=10_000)
    options = parser.parse_args()
    raise_file_limit()
    with tempfile.TemporaryDirectory() as folder:
        for part in options.parts:
            parts[part](Path(folder), options)


if __name__ == "__main__":
    main()
