"""A cluster's models give what a single node's give, whatever happens to its nodes."""

import os
import random
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count

import pyarrow as pa
import pytest

from fleetward import times
from fleetward.errors import Invalid
from fleetward.monitoring import Monitoring, replay
from fleetward.monitoring.backtests import job
from fleetward.monitoring.backtests.leg import LegResult
from fleetward.monitoring.live.scopes import FLEET_WIDE
from fleetward.storage import Storage
from tests.alarms.conftest import webhook  # noqa: F401
from tests.cluster.rig import SECRET_KEY, settle
from tests.monitoring.rig import START, Rig, block, iso, model, too_hot
from tests.monitoring.test_late import THAW
from tests.monitoring.test_links import copy, count_of
from tests.monitoring.test_restarts import DEVICES, WATCH
from tests.support import until

EXCESS = model(
    "excess",
    t=block("measurement", metric="t"),
    outside=block("measurement", metric="u", device="d0"),
    excess=block("difference", {"value1": "t", "value2": "outside"}),
    keep=block("write_measurement", "excess.signed", metric="excess"),
)
# It reads what WATCH writes, and so takes that model along to the coordinator.
PEERS = model(
    "peers",
    gap=block("measurement", metric="gap"),
    peers=block("group_statistics", "gap", period=5),
    keep=block("write_measurement", "peers.max", metric="widest"),
)
TALLY = count_of("tally", block("measurement", metric="gap"))


class Nodes(ExitStack):
    """Servers on one clock and one database."""

    def __init__(self, folder, cluster):
        super().__init__()
        self._folders = (folder / f"server-{number}" for number in count())
        self._settings = cluster.settings(objects=(folder / "objects").as_uri())
        self._first = None

    @property
    def all(self):
        return self._first.nodes

    def add(self, **settings):
        node = Rig(next(self._folders), self._first, **self._settings | settings)
        self._first = self._first or node
        self.enter_context(node)
        if node[Storage].shared:
            self.settle()
        return node

    def settle(self):
        settle(*(node[Storage] for node in self.all))

    def coordinator(self):
        return next(node for node in self.all if node[Storage].leads())


@pytest.fixture
def servers(tmp_path, cluster):
    with Nodes(tmp_path, cluster) as nodes:
        yield nodes


def play(nodes, events):
    """The same readings and edits each time. `events` says what else happens before which step."""
    chance = random.Random(1)
    nodes[0].add(*DEVICES)
    for document in WATCH, EXCESS, TALLY:
        nodes[0].run(document)
    nodes[0].run(count_of("heard", block("measurement", metric="gap")), "test")
    edits = {14: lambda rig: rig.run(PEERS), 27: lambda rig: rig.models.delete("peers")}
    for step in range(36):
        events.get(step, lambda: None)()
        rig = nodes[step % len(nodes)]
        if step in edits:
            rig.catch_up()
            edits[step](rig)
        for metric in "tu":
            senders = [device for device in DEVICES if chance.random() < 0.6]
            rig.post(
                [{"device": each, "ts": iso(rig.now), metric: chance.randrange(100)} for each in senders]
            )
        rig.tick(chance.choice([1, 1, 2]))
    rig.wait(6)
    rig.wait(2)
    return {
        "alarms": rig.raised(),
        "raises": {each["count"] for each in rig.alarms.list(status=(), limit=1000)["items"]},
        "commands": len(rig.api.commands.list(limit=1000)),
        "counts": {name: rig.models.statistics(name)["outputs"] for name in ("watch", "tally")},
        "heard": rig.models.outputs("heard", device="d3", limit=1000) != [],
    } | {
        (device, metric): rig.values(device, metric)
        for device in DEVICES
        for metric in ("gap", "excess", "tally", "widest")
    }


def test_output_equals_a_single_nodes_through_every_change_of_layout(tmp_path, servers):
    with Rig(tmp_path / "alone", workers=1) as alone:
        expected = play(alone.nodes, {})
    assert len(expected["alarms"]) > 10 and all(expected.values())

    def switch(**settings):
        for node in list(servers.all):
            node.die()
        servers.add(**settings)

    def lose(stop):
        stop(servers.coordinator())
        servers.settle()

    servers.add(bus=None, workers=3)
    events = {
        5: switch,
        9: servers.add,
        18: lambda: lose(Rig.die),
        21: servers.add,
        24: lambda: lose(Rig.stop),
        32: lambda: switch(bus=None, secret_key=SECRET_KEY),
    }
    assert play(servers.all, events) == expected


def test_any_node_edits_and_shows_models_and_one_sends_their_notifications(servers, webhook):  # noqa: F811
    first, second = servers.add(), servers.add()
    second.api.notifications.save_route("hook", webhook.url(), gather=0)
    first.run(too_hot())
    second.run(too_hot("trial"), "test")
    first.post([{"device": device, "t": "broken" if device in ("d1", "d2") else 90} for device in DEVICES])
    second.wait()
    for node in first, second:
        counts = node.models.statistics("hot")
        assert (counts["instances"], counts["failed"], counts["partial"]) == (11, 2, False)
        assert [each["device"] for each in node.models.failures("hot")] == ["d1", "d2"]
        assert len(node.models.outputs("trial")) == len(node.raised()) == 9
        for device in DEVICES[3:]:
            assert node.models.probe("hot", device)["wires"][0]["value"] == 90
    until(lambda: not first.api.notifications.routes()[0]["waiting"])
    told = [name for each in webhook.messages for name in set(re.findall(r"d\d+", str(each)))]
    assert sorted(told) == sorted(device for device, *_ in first.raised())

    def save(node, document):
        try:
            return bool(node.run(document))
        except Invalid:
            return False

    with ThreadPoolExecutor() as pool:
        for number in range(3):
            cycle = (
                copy(f"there{number}", f"a{number}", f"b{number}"),
                copy(f"back{number}", f"b{number}", f"a{number}"),
            )
            assert sorted(pool.map(save, (first, second), cycle)) == [False, True]
    with servers.coordinator()[Monitoring].engine.held() as duties:
        assert [duty.pipeline.runners.each for duty in duties if duty.scope == FLEET_WIDE] == [[]]


def test_the_coordinator_reports_what_late_readings_show_on_any_nodes_devices(servers):
    first, second = servers.add(), servers.add()
    first.run(too_hot("thawed", 0))
    first.post([{"device": device, "ts": iso(0), "t": -18} for device in DEVICES])
    first.wait()
    for _ in range(2):
        second.post([{"device": device, "ts": iso(at), "t": t} for device in DEVICES for at, t in THAW])
        second.wait(32)
        servers.coordinator()[Monitoring].recovery.step()
        assert first.raised() == [(device, "thawed", -2400, -1200) for device in sorted(DEVICES)]
    assert all(each["delayed"] for each in second.alarms.list(status=())["items"])


def load_history(rig):
    chance = random.Random(2)
    rows = [(device, (START - second) * times.SECOND) for device in DEVICES for second in range(1, 200)]
    columns = {metric: [float(chance.randrange(100)) for _ in rows] for metric in "tu"}
    instants = pa.array([instant for _, instant in rows], pa.timestamp("us", "UTC"))
    rig.api.telemetry.load(
        pa.table({"device": [device for device, _ in rows], "time": instants} | columns).to_batches()
    )


def report(rig, number):
    done = rig.models.wait_for_backtest(number)
    alarms = rig.models.backtest_alarms(number, limit=1000)["items"]
    return done["totals"], done["against_totals"], alarms, rig.models.backtest_devices(number)


def test_a_backtest_on_dask_equals_a_local_one_though_its_node_and_a_worker_die(servers, dask, monkeypatch):
    local = servers.add()
    load_history(local)
    for limit in 0, 5:
        local.models.save(
            WATCH | {"blocks": WATCH["blocks"] | {"over": WATCH["blocks"]["over"] | {"value": limit}}}
        )
    request = {"model": "watch", "against": 1, "start": iso(-250), "write": True}
    expected = report(local, local.models.start_backtest(**request)["id"])
    written = local.values("d5", "gap")
    assert len(expected[2]) > 100 and len(written) == 199

    monkeypatch.setattr(replay, "FEW_ROWS", 0)
    other = servers.add(dask=dask.scheduler_address)
    local.api.telemetry.delete("gap", device="d5", start=iso(-250), end=iso(0))
    take, workers = job.Job._take, [each.pid for each in dask.workers.values()][:1]

    def dawdle(leg):
        time.sleep(0.02)
        return LegResult(leg.course, leg.tally, [])

    def take_and_kill(running, *arguments):
        if running._fanout.remote and workers:
            os.kill(workers.pop(), signal.SIGKILL)
        take(running, *arguments)

    run_map = local[Storage].fanout.map
    monkeypatch.setattr(local[Storage].fanout, "map", lambda _, *arguments: run_map(dawdle, *arguments))
    monkeypatch.setattr(job.Job, "_take", take_and_kill)
    canceled, number = (other.models.start_backtest(**request)["id"] for _ in range(2))
    until(lambda: {each["status"] for each in other.models.backtests()[:2]} == {"running"})
    assert other.models.cancel_backtest(canceled)["status"] == "canceled"
    local.die()
    assert report(other, number) == expected and not workers
    assert other.models.get_backtest(number)["restarts"] >= 1
    assert other.values("d5", "gap") == written
