"""The gates in a real server, on a clock that the tests move."""

import json

import numpy as np
import pytest

from fleetward.alarms import Alarms, Raise, Severity
from fleetward.errors import Conflict, NotFound
from fleetward.fleet import Fleet, NewDevice, Selection
from fleetward.readings import Readings
from fleetward.rollouts import Report, Rollouts, Status
from fleetward.rollouts.gates import Gates
from fleetward.rollouts.gates.sources import LiveEvidence
from fleetward.storage import Origin, Storage
from fleetward.telemetry import Telemetry
from fleetward.times import HOUR, MINUTE
from tests.support import ServerThread, free_port, until

STEP = 5 * MINUTE
WAVES = [{"count": 8, "soak": "1h"}, {"soak": "1h"}]


class Pumps:
    """Eighty devices that poll every five minutes and send a temperature each minute."""

    def __init__(self, server, clock, folder):
        self.server, self.clock, self.folder, self.client = server, clock, folder, server.client()
        self.names = [f"pump{number}" for number in range(80)]
        self.write(
            lambda tx: server[Fleet].devices.put(tx, [NewDevice(name=n, type="pump") for n in self.names])
        )
        self.ids = np.array(server[Fleet].names.ids_of(self.names))
        self.random = np.random.default_rng(0)
        self.levels = self.random.normal(60, 10, len(self.names))
        self.runs = np.full(len(self.names), "good", object)
        self.sends, self.notices = True, []
        good = self.upload("good", "1.0")
        server[Rollouts].set_baseline(good, Selection(query="*"))

    def write(self, work):
        return self.server[Storage].state.run(work)

    def upload(self, release, version):
        (self.folder / release).write_text(release)
        return self.client.artifacts.upload(self.folder / release, version)["sha256"]

    def release(self, name, version="2.0", **gates):
        self.live(HOUR // 2)
        self.client.rollouts.create(name, "*", artifact=self.upload(name, version), waves=WAVES, gates=gates)

    def live(self, duration, rollout=None):
        for _ in range(duration // STEP):
            self.write(self._poll)
            times = self.clock.now + MINUTE * np.arange(1, 6)
            heat = self.levels + 15 * (self.runs == "hot") + self.random.normal(size=(5, len(self.ids)))
            [metric] = self.server[Telemetry].metrics.register(["temperature"])
            awake = np.tile((self.runs != "mute") & self.sends, 5)
            readings = Readings.numbers(
                np.tile(self.ids, 5), metric, np.repeat(times, len(self.ids)), heat.ravel()
            )
            if awake.any():
                self.server[Storage].feed.append(readings[awake], Origin.LIVE).result()
            for name in np.array(self.names)[self.runs == "looping"].tolist():
                self.server[Fleet].presence.report(name, False)
                self.server[Fleet].presence.report(name, True)
            self.write(self._raise_alarms)
            self.clock.advance(STEP)
            self.server[Rollouts].upkeep.step()
            if rollout:
                self.server[Gates].review(rollout)

    def run_until(self, name, *outcomes):
        for _ in range(60):
            self.live(STEP, name)
            if (verdict := self.client.gates.get(name)["verdict"])["outcome"] in outcomes:
                return verdict
        raise AssertionError(verdict)

    def _poll(self, tx):
        rollouts = self.server[Rollouts]
        for index in np.flatnonzero(self.runs != "mute"):
            for execution in rollouts.pending(tx, self.names[index])[:1]:
                release = rollouts.document(execution)["artifact"]["filename"]
                status = Status.FAILED if release == "broken" else Status.SUCCEEDED
                rollouts.report(tx, execution.device, execution.rollout, Report(status=status))
                self.runs[index] = release

    def _raise_alarms(self, tx):
        noisy = self.ids[self.runs == "alarming"].tolist()
        self.server[Alarms].apply(
            tx, [Raise(device=id, name="jam", time=tx.now, severity=Severity.MAJOR) for id in noisy]
        )


@pytest.fixture
def server(tmp_path, clock):
    with ServerThread(tmp_path / "server", clock, http_port=free_port()) as running:
        yield running


@pytest.fixture
def pumps(server, clock, tmp_path, monkeypatch):
    pumps, notify = Pumps(server, clock, tmp_path), Alarms.notify

    def recording(alarms, tx, title, *rest):
        tx.on_commit(lambda: pumps.notices.append(title))
        notify(alarms, tx, title, *rest)

    monkeypatch.setattr(Alarms, "notify", recording)
    return pumps


def failed(verdict):
    return [finding for finding in verdict["findings"] if finding["state"] == "failed"]


def test_a_hot_release_is_halted_and_rolled_back_and_the_next_is_watched_unasked(pumps, client, cli):
    pumps.release("hot", watch=["temperature"])
    verdict = pumps.run_until("hot", "failed")
    [finding] = failed(verdict)
    assert (finding["gate"], finding["wave"], finding["updated"]) == ("temperature:higher", 0, 8)
    assert (finding["change"], finding["others_change"]) == pytest.approx((15, 0), abs=1)
    assert verdict["summary"].startswith("temperature rose by 1")
    assert client.rollouts.get("hot")["halted"]
    assert pumps.notices == ["Rollout hot was halted in wave 1"]

    series = client.gates.series("hot", "temperature")
    updated, others = ([value for value in series[side]["median"] if value] for side in ("updated", "others"))
    assert (updated[-1] - updated[0], others[-1] - others[0]) == pytest.approx((15, 0), abs=3)
    shown = cli("gates", "show", "hot")
    assert (shown.code, shown.out.startswith("FAILED: temperature rose")) == (2, True)

    pumps.live(2 * STEP)
    assert set(pumps.runs) == {"good"}
    with pytest.raises(Conflict, match="rolled back"):
        client.gates.override("hot", "never mind")

    pumps.release("fixed", "2.1")
    assert client.gates.get("fixed")["watched"] == [{"metric": "temperature", "worse": "either"}]
    for _ in range(20):
        pumps.live(HOUR // 2, "fixed")
        if client.rollouts.get("fixed")["status"] == "completed":
            break
    assert (client.rollouts.get("fixed")["status"], set(pumps.runs)) == ("completed", {"fixed"})
    assert json.loads(cli("gates", "watched", "--json").out)[0]["device_type"] == "pump"
    assert cli("gates", "forget", "temperature", "--type", "pump").code == 0
    assert client.gates.watched() == []


@pytest.mark.parametrize(
    ("release", "sends", "gate"),
    [
        ("mute", True, "silence"),
        ("mute", False, "silence"),
        ("looping", True, "reconnects"),
        ("alarming", True, "alarms"),
        ("broken", True, "failures"),
    ],
)
def test_the_default_gates_halt_in_the_first_wave(pumps, release, sends, gate):
    pumps.sends = sends
    pumps.release(release)
    assert [finding["gate"] for finding in failed(pumps.run_until(release, "failed"))] == [gate]
    assert (pumps.runs == release).sum() == 8


def test_an_override_of_a_halt_is_recorded_and_waives_that_gate_alone(pumps, client, cli):
    pumps.release("hot", watch=["temperature"], roll_back=False)
    halted = pumps.run_until("hot", "failed")
    with pytest.raises(Conflict, match="gates override"):
        client.rollouts.resume("hot")
    assert cli("gates", "override", "hot", "--reason", " ").code == 1
    assert cli("gates", "override", "hot", "--reason", "meant to run warmer").code == 0
    [override] = client.gates.get("hot")["overrides"]
    assert (override["reason"], override["verdict"]) == ("meant to run warmer", halted["summary"])
    assert override["actor"] and override["gates"] == ["temperature:higher"]
    pumps.live(HOUR, "hot")
    assert set(pumps.runs) == {"hot"}
    pumps.runs[:] = np.where(np.isin(pumps.ids, first_wave(pumps, "hot")), "hot", "mute")
    assert [finding["gate"] for finding in failed(pumps.run_until("hot", "failed"))] == ["silence"]


def first_wave(pumps, name):
    executions = pumps.client.rollouts.executions(name)
    return [each["device_id"] for each in executions if each["wave"] == 0 and each["started_at"]]


def test_a_misspelt_metric_holds_the_wave_tells_someone_and_is_not_remembered(pumps, client):
    pumps.release("fine", watch=["temprature"])
    verdict = pumps.run_until("fine", "waiting")
    pumps.live(3 * HOUR // 2, "fine")
    wave = client.rollouts.get("fine")["wave"]
    assert (wave["index"], wave["waiting_for"]) == (
        0,
        "readings of temprature from before and after the update",
    )
    assert (pumps.notices, client.gates.watched()) == (["Rollout fine is held"], [])
    assert client.gates.override("fine", "a typo")["overrides"][0]["verdict"] == verdict["summary"]
    until(lambda: client.rollouts.get("fine")["wave"]["index"] == 1)


def test_a_restart_keeps_the_looks_and_passes_no_wave_on_a_window_that_it_missed(pumps, server, client):
    pumps.release("fine")
    pumps.live(40 * MINUTE, "fine")
    before = client.gates.get("fine")["verdict"]
    server.restart()
    assert server[Gates].review("fine").verdict.healthy == before["healthy"] == 8
    verdict = pumps.run_until("fine", "waiting", "passed")
    assert "the server restarted" in verdict["summary"]
    pumps.live(HOUR, "fine")
    assert client.rollouts.get("fine")["wave"]["index"] == 1


def test_a_rollout_without_gates_says_so(pumps, client):
    client.rollouts.create("plain", "*", document={"operation": "wave"})
    with pytest.raises(NotFound, match="has no gates"):
        client.gates.get("plain")


def test_devices_whose_nodes_keep_dying_are_not_blamed_for_it(pumps, server):
    pumps.release("fine")
    pumps.live(STEP, "fine")
    for _ in range(5):
        for name in np.array(pumps.names)[pumps.runs == "fine"].tolist():
            server[Fleet].presence.report(name, False, "shutdown")
            server[Fleet].presence.report(name, True)
            server[Fleet].presence.report(name, False, "SERVER_INITIATED_DISCONNECT")
            server[Fleet].presence.report(name, True)
        pumps.live(STEP, "fine")
    pumps.live(HOUR, "fine")
    assert server[Rollouts].get("fine").wave.index == 1


def test_text_among_a_metrics_numbers_does_not_lower_its_mean(server, clock):
    start = clock.now - MINUTE
    rows = [
        {"device": "pump", "ts": start // 1000 + n, "heat": heat} for n, heat in enumerate([60, "off", 62])
    ]
    with server.http() as http:
        http.post("/api/v1/telemetry", json=rows).raise_for_status()
    devices = np.array(server[Fleet].names.ids_of(["pump"]), np.uint32)
    grid = LiveEvidence(server[Telemetry], server[Alarms], None).grid("heat", devices, start, MINUTE, 1)
    assert (grid.sum / grid.count).tolist() == [[61]]
