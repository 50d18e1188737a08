"""More senders for a cluster: those whose work passes between nodes, or must equal a single node's."""

import math
import time
from contextlib import suppress

from fleetward.errors import AlreadyExists
from tests.faults.ledger import START, Ledger, alarms_of
from tests.mqtt.peers import stored
from tests.support import until

#: So far apart that no outage makes a reading late, which would change what a model gives.
STEP = 600_000
MODEL = """
name: smooth
devices: {query: "thingName:fan-*"}
blocks:
  speed: {type: measurement, metric: speed}
  mean: {type: average, window: 50m, inputs: {value: speed}}
  fast: {type: threshold, value: 60, inputs: {value: mean}}
  keep: {type: write_measurement, metric: speed_mean, inputs: {value: mean}}
  warn: {type: raise_alarm, name: fast, inputs: {create: fast.breached, clear: fast.within}}
"""
#: Consecutive ids, so there are two in each partition.
FANS = [f"fan-{number}" for number in range(16)]


def speed(fan, step):
    return round(50 + 40 * math.sin(fan + step / 5), 2)


class Fans:
    """A model with a window runs on every partition."""

    acknowledged = 0

    def step(self, server, client):
        self._send(client, self.acknowledged)
        self.acknowledged += 1

    def _send(self, client, *steps):
        rows = [
            {"device": name, "ts": START + step * STEP, "speed": speed(number, step)}
            for step in steps
            for number, name in enumerate(FANS)
        ]
        client.connection.call("POST", "/telemetry", json=rows)

    def evaluated(self, client):
        """The steps for which every fan's output is there."""
        times = [each["time"] for each in client.telemetry.latest("speed_mean", query="*")]
        return (min(times) - START) // STEP + 1 if len(times) == len(FANS) else 0

    def check(self, server, client, exact=True):
        for number, name in enumerate(FANS):
            sent = [(START + step * STEP, speed(number, step)) for step in range(self.acknowledged)]
            assert stored(server, name, "speed")[: self.acknowledged] == sent

    def compare(self, cluster, single):
        """Call it with no step in doubt."""
        with single.client() as client:
            client.models.save(MODEL, mode="production")
            for step in range(0, self.acknowledged, 100):
                self._send(client, *range(step, min(step + 100, self.acknowledged)))
        ours, theirs = self._outputs(cluster), self._outputs(single)
        for name in FANS:
            assert ours[name] == theirs[name], name
        return [sum(len(each[part]) for each in ours.values()) for part in (0, 1)]

    def _outputs(self, server):
        with server.client() as client:
            until(lambda: self.evaluated(client) >= self.acknowledged, every=0.2)
            return {
                name: (stored(server, name, "speed_mean"), _spans(alarms_of(client, name))) for name in FANS
            }


def _spans(alarms):
    return sorted((each["device"], each["raised_at"], each["cleared_at"], each["count"]) for each in alarms)


class Exclusions:
    """Gates join a continuous rollout. Two in three are excluded, before or after they register, and then
    ask another node for their update at once."""

    acknowledged = 0

    def __init__(self):
        self.updated, self.excluded = [], []

    def step(self, server, client):
        name, kind = f"gate-{self.acknowledged}", self.acknowledged % 3
        if kind == 0:
            client.lists.add("spared", [name])
        with server.client() as other, suppress(AlreadyExists):
            other.devices.add(name)
        if (
            kind
            and not list(client.rollouts.executions_of(name))
            and name not in client.lists.names("spared")
        ):
            return
        if kind == 1:
            client.lists.add("spared", [name])
        with server.client() as other:
            offer = other.rollouts.next_update(name)
            if kind == 2:
                if offer:
                    other.rollouts.report(name, "gates", "succeeded")
                self.updated.append(name)
            else:
                assert offer is None, f"{name} is excluded, and was offered {offer}"
                self.excluded.append(name)
        self.acknowledged += 1

    def check(self, server, client, exact=True):
        executions = list(client.rollouts.executions("gates"))
        statuses = {each["device"]: each["status"] for each in executions}
        assert len(statuses) == len(executions)
        assert all(statuses[name] == "succeeded" for name in self.updated)
        assert not set(self.excluded[::2]) & set(statuses)
        assert not any(statuses.get(name) in ("in_progress", "succeeded") for name in self.excluded)
        assert not any(client.rollouts.next_update(name) for name in self.excluded)


class Backtests:
    """One after another, over the same history. None may fail, and all must agree."""

    DEVICES, READINGS = 32, 1_000
    acknowledged = 0

    def __init__(self):
        self.running, self.results = None, []

    def load(self, client):
        pairs = [(device, step) for device in range(self.DEVICES) for step in range(self.READINGS)]
        client.telemetry.load(
            {
                "device": [f"old-{device}" for device, _ in pairs],
                "time": [START + step * STEP // 10 for _, step in pairs],
                "speed": [speed(device, step / 10) for device, step in pairs],
            }
        )

    def step(self, server, client):
        if self.running is None:
            wanted = {"start": "2023-11-14", "end": "2023-12-01", "devices": "thingName:old-*"}
            self.running = client.models.start_backtest("smooth", **wanted)["id"]
        found = client.models.get_backtest(self.running)
        if found["status"] in ("queued", "running"):
            time.sleep(0.2)
            return
        assert found["status"] == "done", found
        result = found["totals"], client.models.backtest_devices(self.running)
        result += (_spans(client.models.backtest_alarms(self.running, limit=500)["items"]),)
        if result not in self.results:
            self.results.append(result)
        self.running, self.acknowledged = None, self.acknowledged + 1
        time.sleep(1)

    def check(self, server, client, exact=True):
        [(totals, *_)] = self.results
        assert totals["readings"] == self.DEVICES * self.READINGS

    def compare(self, single):
        twin = Backtests()
        with single.client() as client:
            twin.load(client)
            until(lambda: twin.step(single, client) or twin.results)
        assert twin.results == self.results


class ClusterLedger(Ledger):
    def __init__(self, server):
        super().__init__(server)
        self.fans, self.backtests = Fans(), Backtests()
        self.senders |= {
            "batches of readings for a model": self.fans,
            "devices updated or excluded": Exclusions(),
            "backtests": self.backtests,
        }
        with server.client() as client:
            for name in FANS:
                client.devices.add(name)
            client.models.save(MODEL, mode="production")
            client.lists.save("spared", ["nobody"])
            gates = {"query": "thingName:gate-*", "exclude": "spared"}
            client.rollouts.create("gates", gates, document={"n": 1}, continuous=True)
            self.backtests.load(client)

    def compare(self, single):
        """Gives an empty single node the same input. Returns the numbers of outputs and of alarms."""
        counts = self.fans.compare(self._server, single)
        self.backtests.compare(single)
        return counts
