import os
import subprocess
import sys
from pathlib import Path

from fleetward.process import raise_file_limit
from fleetward.rollouts import Rollouts

EXAMPLE = Path(__file__).parents[2] / "examples" / "rapid-rollout"


def test_exactly_the_700_devices_that_are_not_listed_finish(server, client, tmp_path):
    raise_file_limit()
    finished = []
    server[Rollouts].on_finished(finished.extend)
    (command := tmp_path / "fleetward").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m fleetward "$@"\n')
    command.chmod(0o755)
    found = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "FLEETWARD_MQTT_PORT": str(server.mqtt_port)}
    ran = subprocess.run([EXAMPLE / "run.sh"], env=server.environment | found, capture_output=True, text=True)

    assert (ran.returncode, ran.stderr) == (0, "")
    assert "rapid: running (700 succeeded)" in ran.stdout
    due = {f"myDemoThings{n}" for n in range(1000)} - set((EXAMPLE / "exclude.csv").read_text().split())
    assert sorted((each.device, each.status) for each in finished) == sorted(
        (name, "succeeded") for name in due
    )
    assert (client.selections.count("*"), list(client.rollouts.list())) == (0, [])
