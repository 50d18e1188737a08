"""Senders that note all that the server acknowledged, never send that again, and can check it afterwards."""

import copy
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from fleetward.errors import AlreadyExists, Unavailable
from tests.mqtt.peers import bare, connect, puback, publish, stored
from tests.support import until

START = 1_700_000_000_000
#: Steps of one sender between two faults.
MOST_STEPS = 20_000
PUMPS = ["pump-1", "pump-2"]


class Readings:
    """Each device sends 0, 1, 2… seven seconds apart, by MQTT."""

    WINDOW = 16

    def __init__(self, device):
        self.device, self.acknowledged, self.sent = device, 0, 0

    def step(self, server, client):
        first = self.acknowledged
        self.sent = max(self.sent, first + self.WINDOW)
        self.send(
            server, client, [f'"ts":{START + n * 7_000},"v":{n}' for n in range(first, first + self.WINDOW)]
        )

    def send(self, server, client, rows):
        with bare(server, None) as peer:
            peer.send(connect(self.device, server.key))
            if peer.read() != (0x20, b"\0\0"):
                raise ConnectionError
            topic = f"devices/{self.device}/telemetry"
            peer.send(b"".join(publish(topic, f"{{{row}}}", at) for at, row in enumerate(rows, 1)))
            for at in range(1, len(rows) + 1):
                if (answer := peer.read()) is None:
                    raise ConnectionError
                assert answer == puback(at)
                self.acknowledged += 1

    def check(self, server, client, exact=True):
        found = stored(server, self.device, "v")
        assert self.acknowledged <= len(found) and (len(found) <= self.sent or not exact)
        assert found == [(START + number * 7_000, number) for number in range(len(found))]
        for every in ("1m", "1h", "1d"):
            [series] = client.telemetry.series(
                "v", device=self.device, start="2023-11-14", end="2026-01-01", every=every, agg="count,sum"
            )
            assert (sum(series["count"]), sum(series["sum"])) == (len(found), sum(range(len(found))))


class PostedReadings(Readings):
    def send(self, server, client, rows):
        objects = ",".join(f'{{"device":"{self.device}",{row}}}' for row in rows)
        client.connection.call("POST", "/telemetry", content=f"[{objects}]")
        self.acknowledged += len(rows)


class Shadows:
    """Each update writes the version that it should get."""

    acknowledged = 0

    def __init__(self):
        self.version, self.in_doubt = 0, False

    def step(self, server, client):
        if self.in_doubt and self.version:
            self.check(server, client)
        self.in_doubt = True
        answer = client.shadows.update(PUMPS[0], {"desired": {"n": self.version + 1}})
        assert answer["version"] == self.version + 1
        self.version, self.in_doubt, self.acknowledged = self.version + 1, False, self.acknowledged + 1

    def check(self, server, client, exact=True):
        shadow = client.shadows.get(PUMPS[0])
        assert self.version <= shadow["version"] == shadow["desired"]["n"]
        assert shadow["version"] <= self.version + self.in_doubt or not exact
        self.version, self.in_doubt = shadow["version"], False


class Executions:
    """The pumps go through one rollout after another."""

    acknowledged = 0

    def __init__(self):
        self.rollouts, self.reported = 0, {}

    def step(self, server, client):
        offers = [offer["execution"] for pump in PUMPS if (offer := client.rollouts.next_update(pump))]
        for execution in offers:
            key = execution["rollout"], execution["device"]
            assert execution["version"] >= self.reported.get(key, {"version": 0})["version"]
            status = "in_progress" if execution["status"] == "queued" else "succeeded"
            self.reported[key] = client.rollouts.report(execution["device"], execution["rollout"], status)
            self.acknowledged += 1
        if not offers and (not self.rollouts or self._all_done(client)):
            with suppress(AlreadyExists):
                client.rollouts.create(f"r{self.rollouts}", {"devices": PUMPS}, document={"n": 1})
            self.rollouts += 1

    def _all_done(self, client):
        return client.rollouts.get(f"r{self.rollouts - 1}")["done"] == len(PUMPS)

    def check(self, server, client, exact=True):
        executions = [each for pump in PUMPS for each in client.rollouts.executions_of(pump)]
        found = {(each["rollout"], each["device"]): each for each in executions}
        assert len(found) == len(executions)
        for key, reported in self.reported.items():
            assert found[key] == reported or (
                reported["status"] == "in_progress" and found[key]["version"] > reported["version"]
            )
        rollouts = {each["name"]: each for each in client.rollouts.list()}
        for name in (f"r{number}" for number in range(self.rollouts)):
            statuses = [found[name, pump]["status"] for pump in PUMPS if (name, pump) in found]
            assert rollouts[name]["done"] >= statuses.count("succeeded")
            assert rollouts[name]["done"] <= rollouts[name]["total"] <= len(PUMPS)


def alarms_of(client, device):
    total = client.alarms.list((), 1, device=device)["total"]
    return [
        each
        for at in range(0, total, 500)
        for each in client.alarms.list((), 500, at, device=device)["items"]
    ]


class Alarms:
    """An operator raises, acknowledges and clears alarms, each of a name of its own."""

    ORDER = ("raised", "acknowledged", "cleared")
    acknowledged = 0

    def __init__(self):
        self.tried, self.known = 0, {}

    def step(self, server, client):
        self.tried += 1
        alarm = self._note(client.alarms.create(PUMPS[0], f"alarm-{self.tried}"))
        self._note(client.alarms.acknowledge(alarm["id"]))
        self._note(client.alarms.clear(alarm["id"]))

    def _note(self, alarm):
        self.known[alarm["name"]] = alarm
        self.acknowledged += 1
        return alarm

    def check(self, server, client, exact=True):
        alarms = alarms_of(client, PUMPS[0])
        found = {each["name"]: each for each in alarms}
        assert len(found) == len(alarms) and all(each["count"] == 1 for each in alarms)
        for name, alarm in self.known.items():
            assert found[name]["id"] == alarm["id"]
            assert self.ORDER.index(found[name]["status"]) >= self.ORDER.index(alarm["status"])


class ModelAlarms:
    """A boiler is hot and cold in turn. Sent again, a reading changes nothing, so each heat is one alarm."""

    MODEL = """
name: hot
devices: {device: boiler}
blocks:
  heat: {type: measurement, metric: heat, time: arrival}
  hot: {type: threshold, value: 50, inputs: {value: heat}}
  warn: {type: raise_alarm, name: hot, inputs: {create: hot.breached, clear: hot.within}}
"""
    acknowledged = sent = 0

    def step(self, server, client):
        self.sent = self.acknowledged + 1
        client.connection.call("POST", "/telemetry", json={"device": "boiler", "heat": 100 * (self.sent % 2)})
        self.acknowledged += 1

    def check(self, server, client, exact=True):
        def caught_up():
            return client.alarms.list((), 1, device="boiler")["total"] >= (self.acknowledged + 1) // 2

        until(caught_up, every=0.1)
        alarms = alarms_of(client, "boiler")
        assert all(each["count"] == 1 for each in alarms)
        assert len(alarms) <= (self.sent + 1) // 2 or not exact


class Ledger:
    def __init__(self, server):
        self._server, self._running = server, []
        self.senders = {
            "readings by MQTT": Readings("meter"),
            "readings by HTTP": PostedReadings("poster"),
            "shadow updates": Shadows(),
            "execution reports": Executions(),
            "alarm changes": Alarms(),
            "readings that raise or clear an alarm": ModelAlarms(),
        }
        with server.client() as client:
            for name in [*PUMPS, "boiler"]:
                client.devices.add(name)
            client.models.save(ModelAlarms.MODEL, mode="production")

    def counts(self):
        return {name: sender.acknowledged for name, sender in self.senders.items()}

    def copy(self):
        """The senders as they are now. Check them with `exact=False`, since more may have been sent."""
        copies = [copy.copy(sender) for sender in self.senders.values()]
        for each in copies:
            vars(each).update({name: copy.copy(value) for name, value in vars(each).items()})
        return copies

    def settle(self):
        """Has every sender succeed once more."""
        with self._server.client() as client:
            for sender in self.senders.values():
                before = sender.acknowledged

                def advanced(sender=sender, before=before):
                    sender.step(self._server, client)
                    return sender.acknowledged > before

                until(advanced)

    @contextmanager
    def sending(self, pause=0.002):
        """All send at once during the block, and go on through refusals."""
        stop = threading.Event()

        def keep_sending(sender):
            for _ in range(MOST_STEPS):
                try:
                    # A new connection, which a load balancer gives to another node.
                    with self._server.client() as client:
                        sender.step(self._server, client)
                except (Unavailable, OSError):
                    stop.wait(0.05)
                if stop.wait(pause):
                    return

        with ThreadPoolExecutor(len(self.senders)) as threads:
            self._running = [threads.submit(keep_sending, sender) for sender in self.senders.values()]
            try:
                yield
            finally:
                stop.set()
                # A sender's failure comes first, since it explains why the block waited in vain.
                for each in self._running:
                    each.result()

    def until(self, condition, timeout, every=0.1):
        """Gives up at once if a sender has failed."""

        def unless_failed():
            for each in self._running:
                if each.done():
                    each.result()
            return condition()

        return until(unless_failed, timeout, every)

    def check(self, server):
        with server.client() as client:
            for sender in self.senders.values():
                sender.check(server, client)
