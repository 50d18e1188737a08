"""A server that is killed in mid-wave, on the real clock."""

import time

import numpy as np

from tests.support import ServerProcess, until

NAMES = [f"pump{number}" for number in range(60)]


def test_a_soak_that_ends_while_the_server_is_dead_skips_no_gate(tmp_path):
    random, hot = np.random.default_rng(0), set()
    (tmp_path / "hot.bin").write_text("hot")
    with ServerProcess(tmp_path / "data") as server, server.client() as client:

        def send():
            readings = [{"device": name, "heat": random.normal() + 20 * (name in hot)} for name in NAMES]
            client.connection.call("POST", "/telemetry", json=readings)
            return client.rollouts.get("hot") if hot else None

        for _ in range(10):
            send()
            time.sleep(0.1)
        artifact = client.artifacts.upload(tmp_path / "hot.bin")["sha256"]
        waves, gates = [{"count": 10, "soak": 4}, {}], {"watch": ["heat"]}
        client.rollouts.create("hot", "*", artifact=artifact, waves=waves, gates=gates)
        for name in NAMES[:10]:
            assert client.rollouts.next_update(name)
            client.rollouts.report(name, "hot", "succeeded")
            hot.add(name)
        server.kill()
        time.sleep(4)
        server.start()
        rollout = until(lambda: (rollout := send())["halted"] and rollout, timeout=150, every=0.1)
        assert (rollout["wave"]["index"], rollout["counts"]["succeeded"]) == (0, 10)
        assert rollout["reason"].startswith("heat rose by")
