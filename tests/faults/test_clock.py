"""The machine's clock steps, as it does when NTP first answers or someone mistypes a date."""

import pytest

from fleetward import times
from tests.faults.ledger import Ledger
from tests.mqtt.peers import values
from tests.support import ServerThread, until

MODEL = """
name: warm
blocks:
  warmth: {type: measurement, metric: warmth}
  warm: {type: threshold, value: 50, inputs: {value: warmth}}
  warn: {type: raise_alarm, name: warm, inputs: {create: warm.breached, clear: warm.within}}
"""


class SteppingClock:
    error = 0

    def __call__(self):
        return times.now() + self.error


@pytest.fixture
def clock():
    return SteppingClock()


@pytest.fixture(params=["single", "cluster"])
def server(request, tmp_path, clock):
    if request.param == "cluster":
        yield request.getfixturevalue("cluster").thread(clock)
        return
    with ServerThread(tmp_path, clock) as running:
        yield running


def send(client, **row):
    client.connection.call("POST", "/telemetry", json=row)


@pytest.mark.parametrize("error", [-times.HOUR, 400 * times.DAY], ids=["back", "forward"])
def test_all_goes_on_while_the_clock_is_wrong_and_once_it_is_right_again(server, client, clock, error):
    ledger = Ledger(server)
    client.models.save(MODEL, mode="production")
    for number, clock.error in enumerate([0, error, 0]):
        ledger.settle()
        ledger.settle()
        ledger.check(server)
        send(client, device="pump-1", step=number)
    assert sorted(values(server, "pump-1", "step")) == [0, 1, 2]

    before = times.now() // times.MILLISECOND
    send(client, device="pump-2", warmth=99, ts=before)
    [alarm] = until(lambda: client.alarms.list(name="warm")["items"], timeout=20)
    assert not alarm["delayed"]
    send(client, device="pump-2", undated=1)
    [reading] = client.telemetry.latest(device="pump-2", metric="undated")
    assert abs(reading["time"] - before) < times.HOUR // 2 // times.MILLISECOND
