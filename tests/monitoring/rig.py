"""A real server whose clock the test moves, so that minutes of a model's life take milliseconds."""

from unittest.mock import patch

from fleetward import times
from fleetward.monitoring import Monitoring
from fleetward.monitoring.live.inbox import Ends
from fleetward.monitoring.live.scopes import WHOLE
from fleetward.storage import Storage
from tests.support import ManualClock, ServerThread, until

START = 1_780_000_000

OVERHEATING = """
name: overheating
devices: {group: pumps}
blocks:
  temperature: {type: measurement, metric: temperature}
  smooth: {type: average, window: 10, inputs: {value: temperature}}
  hot: {type: threshold, value: 80, direction: above, inputs: {value: smooth}}
  keep: {type: write_measurement, metric: temperature_smooth, inputs: {value: smooth}}
  warn: {type: raise_alarm, name: overheating, inputs: {create: hot.breached, clear: hot.within}}
"""


def model(name, devices=None, parameters=None, **blocks):
    return {"name": name, "devices": devices, "parameters": parameters or {}, "blocks": blocks}


def block(kind, inputs=None, **parameters):
    wires = {"value": inputs} if isinstance(inputs, str) else inputs or {}
    return {"type": kind, "inputs": wires, **parameters}


def too_hot(name="hot", limit=80, devices=None, metric="t", parameters=None, **more):
    return model(
        name,
        devices,
        parameters,
        t=block("measurement", metric=metric),
        over=block("threshold", "t", value=limit),
        warn=block("raise_alarm", {"create": "over.breached", "clear": "over.within"}, name=name),
        **more,
    )


def iso(seconds):
    return times.format_instant(round((START + seconds) * times.SECOND))


def offset(text):
    return text and times.parse_instant(text) / times.SECOND - START


class Rig(ServerThread):
    """Times are in seconds from its start."""

    def __init__(self, folder, beside=None, **settings):
        """`beside` is a rig whose clock it shares, and whose cluster if it has one."""
        self.clock = beside.clock if beside else ManualClock(START * times.SECOND)
        self.nodes = beside.nodes if beside else []
        super().__init__(folder, self.clock, **settings)

    @property
    def now(self):
        return self.clock.now / times.SECOND - START

    def start(self):
        super().start()
        self.nodes.append(self)
        self.api = self.client()
        self.models, self.alarms = self.api.models, self.api.alarms
        self[Monitoring].engine.settle(timeout=200)

    def stop(self):
        if self in self.nodes:
            self.nodes.remove(self)
            self.api.close()
            super().stop()

    def die(self):
        """Stops with no last checkpoint."""
        with patch.object(self[Monitoring].engine, "checkpoint"):
            self.stop()

    def crash(self, downtime=0):
        self.die()
        self.clock.advance(downtime * times.SECOND)
        self.start()

    def run(self, document, mode="production", **edit):
        saved = self.models.save(document, mode, **edit)
        self[Monitoring].engine.settle(timeout=200)
        return saved

    def add(self, *devices, group=None, **attributes):
        for device in devices:
            self.api.devices.add(device, attributes=attributes)
        if group:
            if group not in [each["name"] for each in self.api.groups.list()]:
                self.api.groups.create(group)
            self.api.groups.add(group, {"devices": devices})

    def post(self, readings):
        self.api.connection.call("POST", "/telemetry", json=readings)

    def send(self, device, at=None, **values):
        self.post([{"device": device, "ts": iso(self.now if at is None else at), **values}])

    def tick(self, seconds):
        """Lets time pass while the server listens."""
        until_then = self.clock.now + round(seconds * times.SECOND)
        while self.clock.now < until_then:
            self.clock.now = min(self.clock.now + times.SECOND * (1 if seconds < 10 else 4), until_then)
            self[Storage].feed.tick().result()

    def wait(self, seconds=2):
        self.catch_up()
        self.tick(seconds)
        self.catch_up()

    def catch_up(self):
        """Returns once all input so far has had its effects, and those theirs."""

        def ends(node):
            node[Storage].catch_up()
            return Ends(node[Storage].feed.heads(), node[Monitoring].signals.last)

        def quiet():
            before, done = ends(self), set()
            for node in self.nodes:
                engine = node[Monitoring].engine
                engine.wake()
                with engine.held() as duties:
                    for duty in duties:
                        assert not duty.error
                        if duty.pipeline and duty.pipeline.inbox.has_reached(before):
                            duty.pipeline.outflow.settle()
                            done.add(duty.scope)
            return len(done) == len(engine.scopes) and ends(self) == before

        until(quiet, every=0.005)

    def checkpoint(self):
        self.catch_up()
        self[Monitoring].engine.checkpoint(WHOLE)

    def values(self, device, metric):
        """The time and value of each stored reading."""
        if metric not in [each["name"] for each in self.api.telemetry.metrics()]:
            return []
        found = self.api.telemetry.series(metric, device=device, start=iso(-1e6), end=iso(1e6), every="raw")
        return [
            (round(time / 1000 - START, 3), value)
            for series in found
            for time, value in zip(series["time"], series["value"], strict=True)
        ]

    def raised(self, **where):
        """The device, name, start and end of each alarm, the oldest first."""
        found = self.alarms.list(status=(), limit=1000, **where)["items"]
        rows = [
            (each["device"], each["name"], offset(each["raised_at"]), offset(each["cleared_at"]))
            for each in found
        ]
        return sorted(rows, key=lambda row: (row[2], row[0], row[1]))
