"""Live answers, over a real WebSocket and beneath it."""

import json
from contextlib import closing

import numpy as np
import pytest
from pyroaring import BitMap
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from fleetward.errors import NotFound
from fleetward.telemetry import SeriesQuery, live
from fleetward.times import HOUR, MINUTE, SECOND
from tests.support import until

MS = 1_770_000_000_000


def send(client, second, value, device="a", metric="x"):
    client.telemetry.load({"device": [device], "time": [MS + 1000 * second], metric: [value]})


def open_socket(server, key=None):
    url = f"ws://{server.host}:{server.http_port}/api/v1/series/live"
    return connect(url, additional_headers={"Authorization": f"Bearer {key or server.key}"})


def receive(socket):
    return json.loads(socket.recv(60))


@pytest.fixture
def any_client(any_server):
    with any_server.client() as connected:
        yield connected


def test_the_answer_comes_first_and_then_only_what_changes(any_client):
    client = any_client
    for second in 0, 60, 120:
        send(client, second, 1)
    with closing(client.telemetry.watch("x", query="*", every="1m", agg="sum")) as messages:

        def following():
            message = next(messages)
            return message["type"], [
                ((time - MS) // 1000, value)
                for each in message["series"]
                for time, value in zip(each["time"], each["sum"], strict=True)
            ]

        assert following() == ("answer", [(0, 1), (60, 1), (120, 1)])
        send(client, 180, 5)
        assert following() == ("update", [(180, 5)])
        send(client, 0, 1)
        send(client, 0, 9, metric="y")
        send(client, 61, 2)
        assert following() == ("update", [(60, 3)])
        client.telemetry.delete("x", device="a", start=MS + 60_000, end=MS + 180_000)
        assert following() == ("answer", [(0, 1), (180, 5)])
        send(client, 1, 7, device="joins")
        assert until(lambda: following()[1][0] == (0, 8))
    assert client.telemetry.query("x", query="*", every="1h", agg="sum")["sum"].to_pylist() == [13]
    assert [reading["value"] for reading in client.telemetry.latest("x", query="*")] == [5, 7]


def test_several_subscriptions_share_a_socket_and_fail_apart(server, client):
    send(client, 0, "idle")
    with open_socket(server) as socket:
        for message, words in [
            ("{", "send {"),
            ({"id": "bad", "query": {"metric": "x", "agg": "median"}}, "agg"),
        ]:
            socket.send(message if isinstance(message, str) else json.dumps(message))
            assert words in receive(socket)["error"]["message"]
        for name in "a", "later":
            socket.send(json.dumps({"id": name, "query": {"metric": "x", "device": name, "every": "raw"}}))
        assert {each["id"]: each["type"] for each in (receive(socket), receive(socket))} == {
            "a": "answer",
            "later": "error",
        }
        send(client, 1, "busy")
        assert receive(socket)["series"][0]["value"] == ["busy"]

        socket.send(json.dumps({"id": "a"}))
        socket.send("{}")
        assert receive(socket)["type"] == "error"
        send(client, 2, "unheard")
        send(client, 2, 4, device="later")
        assert until(lambda: (message := receive(socket))["id"] != "later" or message["series"])[0][
            "value"
        ] == [4]


def test_watching_needs_a_key_and_raises_the_servers_errors(server, client):
    with pytest.raises(InvalidStatus):
        open_socket(server, "NOBODY:wrong")
    with pytest.raises(NotFound):
        next(client.telemetry.watch("x", device="nobody"))


class Screen:
    """What a viewer shows after applying the messages that it has taken."""

    def __init__(self, store, **query):
        self.store, self.query, self.points, self.kinds = store, query, {}, []
        self.viewer = store.telemetry.live.subscribe(
            SeriesQuery(**{"metric": "m1", "device": "d1"} | query), lambda: None
        )

    def is_current(self):
        for message in map(json.loads, self.viewer.take()):
            self.kinds.append(message["type"])
            self.points = ({} if message["type"] == "answer" else self.points) | points_of(message["series"])
            self.points = {key: row for key, row in self.points.items() if key[1] >= (message["from"] or 0)}
        return self.kinds and self.points == points_of(self.store.series(**self.query))


def points_of(found):
    return {
        (series["label"], time): [column[index] for column in series.values() if isinstance(column, list)]
        for series in found
        for index, time in enumerate(series["time"])
    }


@pytest.fixture
def watched(store, monkeypatch):
    monkeypatch.setattr(live, "SECONDS_BETWEEN_UPDATES", 0.002)
    monkeypatch.setattr(live, "SECONDS_BETWEEN_CHECKS", 0.02)
    store.storage.feed.listen(store.telemetry.live.wake)
    store.telemetry.live.start()
    return store


def test_screens_keep_equal_to_their_queries(watched):
    rng, both = np.random.default_rng(1), ["d1", "d2"]
    screens = [
        Screen(watched, device=both, every="1m", agg="increase,count"),
        Screen(watched, device=both, by="none", every="5m", start="now-20m", end="now"),
        Screen(watched, device=both, every="all", top=1, start="now-10m"),
        Screen(watched, every="raw", limit=3),
        Screen(watched, every="auto", start="today", points=50),
    ]
    for step in range(25):
        now = watched.clock()
        if step % 6 == 5:
            watched.telemetry.delete(BitMap([1]), None, now - 9 * MINUTE, now - 2 * MINUTE)
        elif step % 3 == 2:
            watched.clock.advance(4 * MINUTE)
        else:
            watched.send(
                now + rng.integers(-HOUR // 2, MINUTE, 6) // SECOND * SECOND,
                rng.integers(0, 9, 6),
                rng.integers(1, 3, 6),
            )
        for screen in screens:
            until(screen.is_current, every=0.005)
    assert screens[0].kinds.count("update") > screens[0].kinds.count("answer")


def test_viewers_share_one_answer_and_a_slow_one_skips_ahead(watched):
    quick, slow = Screen(watched, every="1m"), Screen(watched, every="1m")
    assert quick.viewer.watch is slow.viewer.watch
    until(slow.is_current)
    for minute in range(12):
        watched.send(watched.clock() + minute * MINUTE, minute)
        until(quick.is_current, every=0.005)
    until(slow.is_current)
    assert slow.kinds == ["answer", "answer"]
    assert len(slow.points) == 12


def test_a_new_query_does_not_wait_for_the_pause_between_passes(monkeypatch, client):
    monkeypatch.setattr(live, "SECONDS_BETWEEN_UPDATES", 3600)
    send(client, 0, 1)
    for every in "1m", "1h", "1d":
        with closing(client.telemetry.watch("x", device="a", every=every)) as messages:
            assert next(messages)["type"] == "answer"
