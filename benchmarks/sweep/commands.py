"""Times `fleetward` commands, each as a process of its own."""

import re
import subprocess
import sys
import threading

from fleetward.cli import GROUPS

PATIENCE_SECONDS = 120


def until_it_says(text, command, env):
    """Starts a program that would go on, and kills it at its first line that holds `text`."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=env, text=True, **pipes) as process:
        (deadline := threading.Timer(PATIENCE_SECONDS, process.kill)).start()
        said = any(text in line for line in process.stdout)
        deadline.cancel()
        process.kill()
    assert said, (command[3:5], text)


class Commands:
    """`env` holds further variables. Other keywords describe the floor, as `step` takes it."""

    def __init__(self, rig, step, suffix=""):
        self._rig, self._step, self._suffix = rig, step, suffix

    def __call__(self, command, *words, env=None, **floor):
        return self._step(command + self._suffix, lambda: self.untimed(command, *words, env=env), **floor)

    def each(self, script, **options):
        """Runs each `COMMAND => TEXT` of some lines, which semicolons divide. It must print the text."""
        for line in filter(str.strip, re.split("[;\n]", script)):
            call, _, expected = line.partition("=>")
            words = call.split()
            length = 2 if words[0] in GROUPS else 1
            printed = self(" ".join(words[:length]), *words[length:], writes=1, **options)
            assert expected.strip() in printed, (line, printed[-500:])

    def until(self, text, command, *words, env=None, **floor):
        """Times a command that would go on, up to its first useful output."""
        self._step(command, lambda: until_it_says(text, *self._prepare(command, words, env)), **floor)

    def untimed(self, command, *words, env=None):
        line, env = self._prepare(command, words, env)
        done = subprocess.run(line, env=env, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
        assert done.returncode == 0, (command, done.stderr[-500:])
        return done.stdout

    def _prepare(self, command, words, env):
        self._rig.reached.add(("cli", *command.split()))
        line = [sys.executable, "-m", "fleetward", *command.split(), *map(str, words)]
        inherited = self._rig.server.environment.items()
        own = {name: value for name, value in inherited if not name.startswith("AWS_")}
        return line, own | self._rig.as_installed | (env or {})
