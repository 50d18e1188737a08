"""Runs the benchmarks that are named, or all of them, each in a process of its own."""

import subprocess
import sys

AREAS = (
    "start_up",
    "sweep",
    "ingest",
    "telemetry",
    "files",
    "fleet",
    "rollouts",
    "models",
    "monitoring",
    "gates",
    "downloads",
    "console",
    "databases",
    "aws_rollout",
    "connections",
    "cluster",
    "soak",
    "faults",
    "cluster_faults",
    "fuzz",
)

failed = [
    area
    for area in sys.argv[1:] or AREAS
    if subprocess.run([sys.executable, "-m", f"benchmarks.{area}"]).returncode
]
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
