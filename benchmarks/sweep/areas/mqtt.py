"""The broker beside Mosquitto, and the topics that the server answers."""

import json
from contextlib import ExitStack
from functools import cache

from benchmarks import harness
from benchmarks.sweep.areas.rollouts import released
from benchmarks.sweep.cases import scenario
from benchmarks.sweep.device import Device
from benchmarks.sweep.inputs import fields, new_fleet
from tests.support import free_port


@cache
def mosquitto(rig):
    port = free_port()
    settings = (
        f"listener {port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\nmax_queued_messages 0\n"
    )
    rig.enter_context(harness.peer(["mosquitto", "-c", rig.file(".conf", settings)], port))
    return lambda name: Device(port, name, "any:one")


def beside_mosquitto(rig, step, name, prepare):
    """`prepare` is given a way to connect, and returns the work."""
    with ExitStack() as stack:
        ours, theirs = (
            prepare(lambda broker=broker: stack.enter_context(broker(rig.name())))
            for broker in (rig.device, mosquitto(rig))
        )
        step(name, ours, peer=theirs)


@scenario("mqtt", 1, 50)
def connections(rig, step, n):
    def fan_out(connect):
        listeners, send = [connect() for _ in range(n)], connect().prepare([("news/all", fields(5))] * 10)
        for listener in listeners:
            listener.subscribe("news/+")
        return lambda: (send(), [listener.receive(10) for listener in listeners])

    def subscribe(connect):
        device = connect()
        return lambda: device.subscribe(*(f"plant/{at}/+/state/#" for at in range(n)))

    beside_mosquitto(rig, step, "connect n clients", lambda connect: lambda: [connect() for _ in range(n)])
    beside_mosquitto(rig, step, "10 messages to n subscribers", fan_out)
    beside_mosquitto(rig, step, "subscribe to n filters", subscribe)


@scenario("mqtt", 1, 1_000)
def relaying(rig, step, n):
    def relay(connect):
        listener, send = connect(), connect().prepare([(f"a/{at}/b/c", fields(5)) for at in range(n)])
        listener.subscribe("a/#")
        return lambda: (send(), listener.receive(n))

    beside_mosquitto(rig, step, "relay n messages on n topics", relay)
    with rig.device(root := rig.name()) as device:
        step(
            "retain n messages",
            device.prepare([(f"{root}/{at}", fields(5)) for at in range(n)], True),
            writes=n,
        )


@scenario("mqtt", 1, 100)
def requests(rig, step, n):
    query, [name] = new_fleet(rig, 1)
    thing, job, state = f"$aws/things/{name}", rig.name(), {"reported": fields(n)}
    rig.client.rollouts.create(job, query, document=fields(n))
    released(rig, job, 1)
    with rig.device(name) as device:
        device.subscribe(f"{thing}/+/+/accepted", f"{thing}/jobs/+/+/accepted", f"devices/{name}/commands")

        def ask(label, topic, body, **floor):
            return step(label, lambda: device.ask(topic, body), **floor)

        assert ask("ask the time", f"devices/{name}/time/get", {})["ts"]
        ask("update a shadow of n values", f"{thing}/shadow/update", {"state": state}, writes=1)
        assert ask("get a shadow of n values", f"{thing}/shadow/get", {}, reads=1)["state"] == state
        assert ask("list pending jobs", f"{thing}/jobs/get", {}, reads=1)["queuedJobs"]
        assert ask("start a job of n values", f"{thing}/jobs/start-next", {}, writes=1)["execution"]
        ask("finish a job", f"{thing}/jobs/{job}/update", {"status": "SUCCEEDED"}, writes=1)
        send = rig.client.commands.send
        _, [heard] = step(
            "a command reaches its device",
            lambda: (send("set", {"device": name}, fields(n)), device.receive()),
            writes=1,
            plain=lambda: rig.api("GET", "time"),
        )
        answer = (f"devices/{name}/commands/{json.loads(heard)['id']}/status", {"status": "succeeded"})
        step("answer a command", device.prepare([answer]), writes=1)
