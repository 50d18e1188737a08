"""`python -m benchmarks.fuzz [TARGET…]`. It fails if a parser crashes, or the API answers 500."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import publish

PARSERS = ("mqtt", "lines", "queries", "expressions", "documents")
#: These kernels rely on compiled arithmetic. Numba's usual cache would give them without the checks.
BOUNDS_CHECKED = {
    "NUMBA_BOUNDSCHECK": "1",
    "NUMBA_CACHE_DIR": str(Path(__file__).parents[2] / ".bounds_cache"),
}
METHOD = """
`python -m benchmarks.fuzz`. atheris drives each parser, with bounds checks in its Numba kernels or with
them run as plain Python, so that an overrun raises. Coverage guides it only outside compiled code.
Any error but the parser's own refusal is a failure.
schemathesis generates valid and invalid requests for the native API, each also sent with names that exist and
with extreme values; an answer of 500 or above is a failure. Where a request names a database or a
webhook, that address is replaced by one on loopback. The API's CPU time includes the generator's.
"""


def fuzz_parser(name, options):
    before = os.times()
    with tempfile.TemporaryDirectory() as corpus:
        command = [sys.executable, "-m", "benchmarks.fuzz.parsers", name, str(options.seconds), corpus]
        command += [f"-seed={options.seed}", f"-max_total_time={options.seconds * 12}"]
        command += ["-timeout=60", "-max_len=2048", "-len_control=20"]
        command += ["-print_final_stats=1", f"-artifact_prefix={tempfile.gettempdir()}/fleetward-{name}-"]
        # atheris keeps the result of every comparison of NumPy arrays, so its own memory grows.
        command += ["-rss_limit_mb=6144", "-malloc_limit_mb=512"]
        done = subprocess.run(
            command,
            env=os.environ | (BOUNDS_CHECKED if name in ("mqtt", "lines") else {"NUMBA_DISABLE_JIT": "1"}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            cwd=Path(__file__).parents[2],
        )
    if done.returncode:
        print(done.stdout[-3_000:], flush=True)
    inputs = re.search(r"number_of_executed_units: (\d+)", done.stdout)
    after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    row = name, f"{seconds:.0f}", f"{int(inputs[1]) if inputs else 0:,}", int(done.returncode != 0)
    print(row, flush=True)
    return row


def fuzz_api(options):
    from benchmarks.fuzz import api

    run, tried, seconds = api.run(options.seconds, options.seed, options.only)
    return f"api, {len(tried)} operations", f"{seconds:.0f}", f"{run.statuses.total():,}", len(run.failures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=[*PARSERS, "api"], help=f"api, {', '.join(PARSERS)}")
    parser.add_argument("--seconds", type=int, default=300, help="of CPU, for each target")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--only", default="", help="a pattern for the API's operations, such as 'GET .*alarms'"
    )
    options = parser.parse_args()
    rows = [fuzz_api(options) if name == "api" else fuzz_parser(name, options) for name in options.targets]
    publish("Generated input", METHOD, ["Target", "CPU seconds", "Inputs", "Failures"], rows)
    sys.exit(any(row[-1] for row in rows))


main()
