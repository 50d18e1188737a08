"""Alarms, notification routes and commands."""

import threading
from urllib.request import urlopen

from benchmarks.sweep.areas.models import model
from benchmarks.sweep.cases import scenario
from benchmarks.sweep.inputs import fields, fleet, new_fleet, rest
from tests.alarms.conftest import Webhook
from tests.support import free_port, until


@scenario("client", 1, 1_000)
def many_alarms(rig, step, n):
    (query, names), alarms, name = new_fleet(rig, n), rig.client.alarms, rig.name()
    rig.client.models.save(model(name, query), "production")
    rig.api("POST", "telemetry", json=[{"device": each, "flow": 99} for each in names])
    until(lambda: alarms.list(model=name, limit=1)["total"] == n, every=0.1)
    rig.client.models.delete(name)
    rest(rig)
    assert step("a page of n alarms", alarms.list, reads=min(n, 100))["total"] == n
    assert step("a page of a query's n alarms", lambda: alarms.list(query=query), reads=n)["total"] == n
    assert step("count n alarms", alarms.counts, reads=n)
    alarmed = f"alarms.{name}-0:*"
    assert step("search n devices by alarm", lambda: rig.client.selections.count(alarmed), reads=n) == n
    one = step("raise an alarm", lambda: alarms.create(names[0], "leak", message="Wet"), writes=1)["id"]
    assert step("get an alarm", lambda: alarms.get(one), reads=1)["message"] == "Wet"
    step("acknowledge an alarm", lambda: alarms.acknowledge(one), writes=1)
    step("clear an alarm", lambda: alarms.clear(one), writes=1)
    assert step("acknowledge n alarms", lambda: alarms.acknowledge_all(model=name), reads=n, writes=n) == n
    assert step("clear n alarms", lambda: alarms.clear_all(model=name), reads=n, writes=n) == n


@scenario("client")
def notifications(rig, step, _):
    routes, name, url = rig.client.notifications, rig.name(), f"json://127.0.0.1:{free_port()}"
    step("save a route", lambda: routes.save_route(name, url, enabled=False), writes=1)
    assert step("get a route", lambda: routes.route(name), reads=1)["name"] == name
    assert step("list routes", routes.routes, reads=1)
    mute = step("mute", lambda: routes.mute("1h"), writes=1)["id"]
    assert step("list mutes", routes.mutes, reads=1)
    step("unmute", lambda: routes.unmute(mute), writes=1)
    step("delete a route", lambda: routes.delete_route(name), writes=1)


@scenario("client")
def webhooks(rig, step, _):
    routes, name = rig.client.notifications, rig.name()
    with Webhook() as hook:
        threading.Thread(target=hook.serve_forever, args=[0.01], daemon=True).start()
        routes.save_route(name, hook.url(), enabled=False)
        address = f"http://127.0.0.1:{hook.server_port}"
        step("test a route", lambda: routes.test_route(name), plain=lambda: urlopen(address, b"{}").close())
        assert hook.titles() == ["A test from Fleetward"]
        hook.shutdown()
    routes.delete_route(name)


@scenario("client", 1, 2_000)
def commands(rig, step, n):
    (query, names), commands = fleet(rig, n), rig.client.commands
    sent = step("send a command to n", lambda: commands.send("set", query, fields(10)), writes=n)["id"]
    assert sum(step("get a command to n", lambda: commands.get(sent), reads=n)["counts"].values()) == n
    step("list a command to n", lambda: commands.list(1), reads=n)
    assert len(step("list n deliveries", lambda: list(commands.deliveries(sent)), reads=n)) == n
    assert step("collect a device's commands", lambda: commands.collect(names[0]), writes=1)
    step("answer a command", lambda: commands.answer(names[0], sent, "succeeded", fields(10)), writes=1)
    assert step("list a device's commands", lambda: commands.of_device(names[0]), reads=1)
    step("cancel a command to n", lambda: commands.cancel(sent), writes=n)
