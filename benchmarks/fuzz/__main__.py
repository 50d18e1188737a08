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
with extreme values; an answer of 500 or above is a failure. Routes that make the server call out are
left out.
"""


def fuzz_parser(name, options):
    with tempfile.TemporaryDirectory() as corpus:
        command = [sys.executable, "-m", "benchmarks.fuzz.parsers", name, corpus, f"-seed={options.seed}"]
        command += [f"-max_total_time={options.seconds}", "-timeout=60", "-max_len=2048", "-len_control=20"]
        command += ["-print_final_stats=1", f"-artifact_prefix={tempfile.gettempdir()}/fleetward-{name}-"]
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
    return name, options.seconds, f"{int(inputs[1]) if inputs else 0:,}", int(done.returncode != 0)


def fuzz_api(options):
    from benchmarks.fuzz import api

    run, tried = api.run(options.seconds, options.seed, options.only)
    return f"api, {len(tried)} operations", options.seconds, f"{run.statuses.total():,}", len(run.failures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=[*PARSERS, "api"], help=f"api, {', '.join(PARSERS)}")
    parser.add_argument("--seconds", type=int, default=300, help="for each target")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--only", default="", help="a pattern for the API's operations, such as 'GET .*alarms'"
    )
    options = parser.parse_args()
    rows = [fuzz_api(options) if name == "api" else fuzz_parser(name, options) for name in options.targets]
    publish("Generated input", METHOD, ["Target", "Seconds", "Inputs", "Failures"], rows)
    sys.exit(any(row[-1] for row in rows))


main()
