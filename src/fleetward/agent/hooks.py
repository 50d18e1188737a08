"""Runs the operator's programs. What the server sends reaches them as data, never through a shell."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from fleetward.agent.link import Stopping

#: With this exit status, `install` or `roll-back` says that it takes effect at the next boot.
NEEDS_REBOOT = 100
KEPT_OUTPUT = 64 * 1024


@dataclass(frozen=True)
class Result:
    status: int
    output: str
    #: One line that says what went wrong.
    problem: str


class Hooks:
    def __init__(self, folder: Path, timeout: float, stopping: Event) -> None:
        self.folder = folder
        self._timeout = timeout
        self._stopping = stopping

    def has(self, name: str) -> bool:
        return os.path.isfile(self.folder / name)

    def run(
        self,
        name: str,
        arguments: Sequence[str] = (),
        variables: Mapping[str, str] | None = None,
        given: bytes = b"",
        timeout: float | None = None,
        kept: int = KEPT_OUTPUT,
    ) -> Result:
        """The result holds the last `kept` bytes of its output."""
        environment = {key: value for key, value in os.environ.items() if key != "FLEETWARD_AGENT_TOKEN"}
        timeout = timeout or self._timeout
        # Files, not pipes: a hook may start a daemon that keeps them open.
        with (
            tempfile.TemporaryFile() as stdin,
            tempfile.TemporaryFile() as out,
            tempfile.TemporaryFile() as err,
        ):
            stdin.write(given)
            stdin.seek(0)
            try:
                process = subprocess.Popen(
                    [self.folder / name, *arguments],
                    stdin=stdin,
                    stdout=out,
                    stderr=err,
                    env=environment | dict(variables or {}),
                    start_new_session=True,
                )
            except (OSError, ValueError) as error:
                return Result(126, "", f"the {name} hook cannot be run: {error}")
            if not self._finishes(process, timeout):
                return Result(124, "", f"the {name} hook took longer than {timeout:g} s")
            output, errors = _tail(out.fileno(), kept), _tail(err.fileno(), KEPT_OUTPUT)
        last_line = (errors.strip() or output.strip()).rpartition("\n")[2][:300]
        problem = f"the {name} hook ended with status {process.returncode}"
        return Result(process.returncode, output, f"{problem}: {last_line}" if last_line else problem)

    def _finishes(self, process: "subprocess.Popen[bytes]", timeout: float) -> bool:
        """A hook is left to finish when the agent stops, since half an install is worse than a slow stop."""
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            with contextlib.suppress(subprocess.TimeoutExpired):
                if process.wait(1) < 0 and self._stopping.wait(1):
                    raise Stopping  # killed by the shutdown, which says nothing of the release
                return True
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        return False


def _tail(descriptor: int, most: int) -> str:
    size = os.fstat(descriptor).st_size
    return (
        os.pread(descriptor, min(size, most), max(size - most, 0)).decode(errors="replace").replace("\0", "")
    )
