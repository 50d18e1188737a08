"""Nodes without services: announcements, leases, calls and the shared log."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from fleetward import times
from fleetward.errors import Conflict, Invalid, NotFound, Unavailable
from fleetward.readings import Readings
from fleetward.storage import RECONNECTED, Layout, Storage, leases
from fleetward.storage.cluster.shares import share_out
from tests.cluster.engines import Nats
from tests.cluster.rig import settle
from tests.support import new_database, until


def readings(devices, value=1.0):
    return Readings.numbers(list(devices), 0, 0, value)


def read_all(feed, partition):
    found = []
    while entries := feed.read(partition, len(found)):
        found += entries
    return found


def test_shares_are_even_and_a_new_node_moves_only_its_own():
    rng, holders, nodes = random.Random(1), {}, []
    for number in range(1, 200):
        joins = len(nodes) < 2 or (len(nodes) < 11 and rng.random() < 0.5)
        nodes.append(number) if joins else nodes.remove(rng.choice(nodes))
        shares = share_out(holders, nodes)
        counts = [Counter(shares.values())[node] for node in nodes]
        assert sorted(shares) == sorted(leases.NAMES) and max(counts) - min(counts) <= 1
        assert share_out(shares, nodes) == shares
        if joins and holders:
            assert {node for name, node in shares.items() if holders[name] != node} <= {number}
        holders = shares


def test_each_transaction_has_heard_all_earlier_announcements(storages):
    heard = [[], []]
    channels = [
        storage.channel("numbers", mine.append) for storage, mine in zip(storages, heard, strict=True)
    ]

    def count(at):
        for _ in range(40):
            storages[at].state.run(lambda tx: channels[at].announce(tx, len(heard[at])))

    def fail(tx):
        channels[0].announce(tx, "undone")
        raise Conflict("no")

    assert storages[0].state.submit(fail).exception()
    with ThreadPoolExecutor() as pool:
        list(pool.map(count, (0, 1)))
    for storage in storages:
        storage.catch_up()
    assert heard == [list(range(80))] * 2


@pytest.mark.parametrize("databases", [0, 3])
def test_appends_by_all_nodes_are_read_in_one_order_whatever_their_clocks(cluster, postgres, databases):
    logs = tuple(new_database(postgres) for _ in range(databases))
    both = [cluster.storage(logs=logs), cluster.storage(lambda: times.now() - times.SECOND, logs=logs)]

    def send(storage):
        for number in range(30):
            storage.feed.append(readings(range(number % 16 + 1), number)).result()

    with ThreadPoolExecutor() as pool:
        list(pool.map(send, both))
    for storage in both:
        storage.catch_up()
    total = 0
    for partition in range(8):
        one, other = (
            [(e.offset, e.arrival, e.readings.value.tolist()) for e in read_all(storage.feed, partition)]
            for storage in both
        )
        assert one == other
        assert [entry[0] for entry in one] == list(range(1, len(one) + 1))
        assert [entry[1] for entry in one] == sorted(entry[1] for entry in one)
        total += sum(len(entry[2]) for entry in one)
    assert total == 2 * sum(number % 16 + 1 for number in range(30))


def test_work_moves_to_a_node_that_joins_and_back_when_it_leaves(cluster):
    running, events = {}, []

    def take_part(storage):
        def begin(term, partition):
            assert running.setdefault(partition, storage.node) == storage.node
            term.on_end(lambda: events.append(storage.state.run(lambda tx: running.pop(partition))))

        for partition in range(8):
            storage.lead(lambda term, partition=partition: begin(term, partition), partition)
        storage.begin()
        return storage

    first = take_part(cluster.storage(begin=False))
    settle(first)
    second = take_part(cluster.storage(begin=False))
    settle(first, second)
    assert Counter(running.values()) == {first.node: 4, second.node: 4}
    gone = []
    first.nodes.on_gone(lambda tx, node: gone.append(node))
    second.close()
    settle(first)
    assert set(running.values()) == {first.node} and len(events) == 8
    assert until(lambda: gone) == [second.node]


def test_a_worker_runs_on_one_node_and_any_can_wake_it(storages):
    ran = []
    workers = {s: s.worker("work", lambda s=s: ran.append(s.node), 600) for s in storages}
    [leader], [other] = ([s for s in storages if s.leads() == wanted] for wanted in (True, False))
    until(lambda: ran)
    workers[other].wake()
    until(lambda: len(ran) == 2)
    assert ran == [leader.node] * 2


def test_calls_reach_the_leader_at_any_size_and_bring_back_its_errors(storages):
    def handler(storage):
        def answer(data):
            if not data:
                raise NotFound("nothing", what="data")
            return storage.node, data[::-1]

        return storage.remote("reverse", answer)

    remotes, data = [handler(storage) for storage in storages], random.Random(1).randbytes(3_000_000)
    theirs = next(partition for partition in range(8) if storages[1].leads(partition))
    assert remotes[0].at_leader(theirs, data) == (storages[1].node, data[::-1])
    assert sorted(remotes[1].everywhere(b"ab")) == [(storage.node, b"ba") for storage in storages]
    with pytest.raises(NotFound) as raised:
        remotes[0].at(storages[1].node, b"")
    assert (raised.value.message, raised.value.details) == ("nothing", {"what": "data"})


def test_a_node_that_stalls_in_its_turn_is_expelled_and_can_then_write_nothing(cluster):
    stalled, other = cluster.storage(), cluster.storage(lease=3)
    settle(stalled, other)
    other.objects.put("one/kept", [b"x"])
    holding, wake = threading.Event(), threading.Event()
    stalled._company._membership.beat = lambda *_, beat=stalled._company._membership.beat: (
        wake.wait() and beat(*_)
    )
    try:
        late = stalled.state.submit(lambda tx: (tx.next_id("late"), holding.set(), wake.wait()))
        holding.wait()
        settle(other)
    finally:
        wake.set()
    assert isinstance(late.exception(), Unavailable)
    assert other.state.run(lambda tx: tx.next_id("late")) == 1
    stalled.expelled.result(60)
    for _ in range(2):  # the second time over a new connection
        assert isinstance(stalled.state.submit(lambda tx: tx.next_id("late")).exception(), Unavailable)
        with pytest.raises(Unavailable):
            stalled.feed.log.append([(0, bytes(16))])
    stalled.objects.delete("one/kept")
    assert other.objects.open("one/kept").read() == b"x"


@pytest.mark.parametrize("arrives", [True, False])
def test_a_commit_whose_answer_is_lost_is_reported_as_it_turned_out(cluster, monkeypatch, arrives):
    storage, outcome = cluster.storage(), []
    settle(storage)
    commit, doomed = psycopg.Connection.commit, []

    def lose_the_answer(connection):
        if connection not in doomed:
            return commit(connection)
        if arrives:
            commit(connection)
        connection.close()
        raise psycopg.OperationalError("the connection was lost")

    def work(tx):
        doomed.append(tx.driver)
        tx.on_commit(lambda: outcome.append(True))
        tx.on_rollback(lambda: outcome.append(False))
        tx.next_id("n")

    monkeypatch.setattr(psycopg.Connection, "commit", lose_the_answer)
    assert (storage.state.submit(work).exception() is None) == arrives
    assert outcome == [arrives]
    assert storage.state.run(lambda tx: tx.next_id("n")) == 1 + arrives


def test_senders_are_refused_while_nats_is_down_and_taken_again_after(cluster):
    with Nats() as own:
        one, other = cluster.storage(bus=own.url), cluster.storage(bus=own.url)
        told, heard = [], []
        other.bus.subscribe(RECONNECTED, told.append)
        channel, _ = (storage.channel("news", heard.append) for storage in (one, other))
        own.stop()
        until(lambda: "bus" in one.outages())
        assert "NATS" in one.feed.append(readings([1])).exception().message
        one.state.run(lambda tx: channel.announce(tx, "still heard"))
        until(lambda: len(heard) == 2)
        own.start()
        until(lambda: told and not one.outages())
        one.feed.append(readings([1])).result()


def test_a_backup_on_one_node_holds_deletion_on_the_others(storages):
    one, other = storages
    other.objects.put("one/a", [b"x"])
    copy = one.objects.local("one/a")
    with one.frozen():
        other.objects.delete("one/a")
        assert [found.key for found in one.objects.list("one")] == ["one/a"]
    other.trim_log()
    assert list(one.objects.list("one")) == []
    until(lambda: not copy.exists())


def test_servers_that_could_harm_each_other_are_refused(cluster, tmp_path, postgres):
    cluster.storage()
    with pytest.raises(Conflict, match="another server"):
        Storage(Layout(tmp_path / "single", cluster.database))
    with pytest.raises(Conflict, match="another FLEETWARD_SECRET_KEY"):
        cluster.storage(secret_key="some other long text for a key")
    with pytest.raises(Conflict, match="not the store that the running nodes use"):
        cluster.storage(objects=(tmp_path / "not shared").as_uri())
    with pytest.raises(Conflict, match="was 1 of 1 before"):
        cluster.storage(logs=(cluster.database, new_database(postgres)))
    with pytest.raises(Invalid, match="share FLEETWARD_SECRET_KEY"):
        cluster.storage(secret_key=None)
    with pytest.raises(Invalid, match="give both"):
        cluster.storage(objects=None)
    database = new_database(postgres)
    with closing(Storage(Layout(tmp_path / "a", database))), pytest.raises(Conflict, match="another server"):
        Storage(Layout(tmp_path / "b", database))


def test_two_servers_answer_for_each_other(nodes):
    with nodes[1].http() as http:
        listed = http.get("/api/v1/nodes").json()
    assert sorted(len(node["leases"]) for node in listed["items"]) == [4, 5]
    assert listed["answered_by"] == nodes[1][Storage].node
