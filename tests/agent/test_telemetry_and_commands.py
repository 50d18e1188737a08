import socket
import sqlite3
from contextlib import closing

import pytest

from fleetward.agent.config import Config
from fleetward.agent.store import Store
from fleetward.errors import Conflict, Invalid
from tests.support import until


def write(device, text):
    with socket.socket(socket.AF_UNIX) as local:
        local.connect(str(device.folder / "state/telemetry.sock"))
        local.sendall(text.encode())


def buffered(device):
    with closing(sqlite3.connect(device.folder / "state/agent.db")) as db:
        return db.execute("SELECT count(*) FROM buffer").fetchone()[0]


def values(device, metric):
    answer = device.server.http().get(
        "/api/v1/series", params={"metric": metric, "device": device.name, "every": "raw"}
    )
    return [value for series in answer.json().get("series", []) for value in series["value"]]


def test_readings_taken_offline_outlast_a_restart_and_all_arrive(device):
    with device.running(token="wrong:token"):
        write(
            device,
            "".join(f'{{"level": {number}}}\r\n' for number in range(1000)) + 'oops\n[1]\n{"level": NaN}\n',
        )
        write(device, '{"ts": "junk", "level": -1}\n{"last": 1}')
        until(lambda: buffered(device) == 1002)
    with device.running():
        until(lambda: buffered(device) == 0)
    assert values(device, "level") == list(range(1000))
    assert values(device, "last") == [1]


def test_the_agent_comes_back_when_the_server_does(device, server):
    device.hook("collect", 'echo "{\\"runs\\": $(wc -l < ran)}"')
    with device.running(collect_every=0.1):
        until(lambda: values(device, "runs"))
        server.restart()
        runs = len(device.ran)
        until(lambda: values(device, "runs")[-1] > runs)
    assert values(device, "runs")[:runs] == list(range(1, runs + 1))


def test_nothing_of_a_long_collection_is_lost(device):
    device.hook("collect", f"""seq 100 | sed 's/.*/{{"unit": &, "note": "{"x" * 1000}"}}/'""")
    with device.running():
        until(lambda: 100 in values(device, "unit"))
    assert values(device, "unit") == list(range(1, 101))


def test_a_full_buffer_drops_its_oldest_lines(tmp_path):
    with closing(Store(tmp_path / "db", 200_000)) as store:
        for batch in range(10):
            store.append([b"%04d" % (100 * batch + line) * 250 for line in range(100)])
        kept = []
        while (oldest := store.oldest())[1]:
            kept += [int(line[:4]) for line in oldest[1]]
            store.discard(oldest[0])
    assert 100 < len(kept) <= 200
    assert kept == list(range(1000 - len(kept), 1000))


def test_commands_run_their_hooks_and_nothing_else(device, client):
    device.hook("commands/echo", "cat")
    device.hook("commands/fail", "echo jammed; exit 1")
    device.hook("install")

    def send(name):
        command = client.commands.send(name, {"device": device.name}, {"level": 3})
        client.commands.wait(command["id"])
        [delivery] = client.commands.deliveries(command["id"])
        return delivery["status"], delivery["result"], delivery["message"]

    with device.running():
        assert send("echo") == ("succeeded", '{"level": 3}', "")
        assert send("fail") == ("failed", "jammed", "the commands/fail hook ended with status 1: jammed")
        assert send("../install")[0] == "rejected"
    assert device.ran == ["commands/echo", "commands/fail"]


def test_two_agents_cannot_share_a_folder(device):
    with device.running(), pytest.raises(Conflict, match="another agent"), device.running():
        pass


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"SERVER": ""}, "needs --server"),
        ({"SERVER": "https://example.com"}, "use mqtts://"),
        ({"SERVER": "mqtt://example.com:port"}, "use mqtts://"),
        ({"TOKEN": ""}, "FLEETWARD_AGENT_TOKEN"),
        ({"CERTIFICATE": "device.pem"}, "needs TLS"),
        ({"COLLECT_EVERY": "often"}, "not a duration"),
        ({"BUFFER_MB": "0"}, "whole number"),
    ],
)
def test_a_bad_setting_is_named(settings, error):
    given = {"SERVER": "mqtt://example.com", "DEVICE": "pump", "TOKEN": "a:b"} | settings
    with pytest.raises(Invalid, match=error):
        Config.from_environment({f"FLEETWARD_AGENT_{name}": value for name, value in given.items()})
