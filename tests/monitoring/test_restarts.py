"""Whatever stops the server, and whenever, each effect happens once."""

import random
import sqlite3
import time
from contextlib import closing

import pytest

from fleetward import times
from fleetward.monitoring.actions import Actions
from fleetward.monitoring.live.pipeline import Pipeline
from fleetward.storage import Storage
from tests.monitoring.rig import Rig, block, iso, model, offset, too_hot
from tests.monitoring.test_links import copy, count_of
from tests.support import ServerProcess, until

WATCH = model(
    "watch",
    t=block("measurement", metric="t"),
    u=block("measurement", metric="u"),
    smooth=block("average", "t", window=20),
    gap=block("difference", {"value1": "smooth", "value2": "u"}),
    keep=block("write_measurement", "gap.signed", metric="gap"),
    over=block("threshold", "gap.signed", value=0, duration=3),
    warn=block("raise_alarm", {"create": "over.breached", "clear": "over.within"}, name="apart"),
    fan=block("send_command", {"create": "over.breached"}, name="fan"),
)
DEVICES = [f"d{number}" for number in range(11)]


def test_a_live_run_with_restarts_and_changing_workers_equals_its_backtest(tmp_path, database):
    seed = int(database is not None)
    chance = random.Random(seed)
    with Rig(tmp_path, database=database, workers=1 + seed) as rig:
        rig.add(*DEVICES)
        rig.run(WATCH)
        stops = chance.sample(range(60), 3)
        for step in range(60):
            readings = [
                {
                    "device": device,
                    "ts": iso(rig.now - chance.randrange(900) / 1000),
                    metric: chance.randrange(100),
                }
                for device in DEVICES
                for metric in "tu"
                if chance.random() < 0.5
            ]
            for half in readings[::2], readings[1::2]:
                rig.post(half)
            rig.tick(chance.choice([1, 1, 2, 7]))
            if step in stops:
                rig.settings.workers = chance.choice([1, 2, 3, 8])
                chance.choice([rig.catch_up, lambda: None])()
                rig.crash() if step != stops[0] else rig.restart()
        rig.wait(30)
        done = rig.models.backtest("watch", start=iso(-1))
        alarms = rig.models.backtest_alarms(done["id"], limit=1000)["items"]
        expected = [
            (each["device"], "apart", offset(each["raised_at"]), offset(each["cleared_at"]))
            for each in alarms
        ]
        assert len(expected) > 30 and set(rig.raised()) == set(expected)
        assert {each["count"] for each in rig.alarms.list(status=(), limit=1000)["items"]} == {1}
        assert len(rig.api.commands.list(limit=1000)) == done["totals"]["actions"] == len(expected)
        for device in DEVICES:
            traces = rig.models.backtest_series(done["id"], device, points=100_000)["traces"]
            (gap,) = (trace for trace in traces if trace["block"] == "keep")
            start = times.parse_instant(iso(0)) / times.MILLISECOND
            replayed = [
                (round((at - start) / 1000, 3), value)
                for at, value in zip(gap["time"], gap["min"], strict=True)
            ]
            assert rig.values(device, "gap") == replayed


def test_a_replay_does_not_raise_again_what_an_operator_has_cleared(rig):
    rig.run(too_hot())
    rig.send("a", t=90)
    rig.wait()
    rig.alarms.clear_all(name="hot")
    rig.crash()
    rig.wait()
    assert rig.raised() == [("a", "hot", 0, 2)]


def test_a_replay_starts_an_instance_when_its_device_joined(rig):
    rig.add("old", group="watched")
    rig.add("new")
    gone = block("missing_data", "t", duration=20)
    warn = block("raise_alarm", {"create": "gone"}, name="silent")
    rig.run(model("silent", {"group": "watched"}, t=block("measurement", metric="t"), gone=gone, warn=warn))
    rig.wait(24)
    rig.api.groups.add("watched", {"device": "new"})
    rig.wait(4)
    rig.crash()
    rig.wait(20)
    assert rig.raised() == [("old", "silent", 20, None), ("new", "silent", 44, None)]


def test_a_failed_commit_loses_no_action(rig, monkeypatch):
    rig.run(too_hot())
    apply, failures = Actions.apply, [OSError("disk full")]

    def flaky(*arguments, **options):
        if failures:
            raise failures.pop()
        return apply(*arguments, **options)

    monkeypatch.setattr(Actions, "apply", flaky)
    rig.send("a", t=90)
    rig.tick(2)
    assert until(rig.raised) == [("a", "hot", 0, None)]
    assert not failures


def test_the_log_is_released_behind_a_checkpoint(rig):
    rig.send("a", t=1)
    heads = rig[Storage].feed.heads()
    rig.checkpoint()
    assert all(map(int.__ge__, rig[Storage].feed.consumer("models").offsets, heads))


def test_killing_the_process_neither_loses_nor_repeats_an_alarm_or_a_command(tmp_path):
    devices = [f"d{number}" for number in range(50)]
    with ServerProcess(tmp_path) as server, server.client() as client:
        client.models.save(
            too_hot(stop=block("send_command", {"create": "over.breached"}, name="stop")), "production"
        )
        began = time.time() - 60

        def send(second, value):
            readings = [
                {"device": device, "ts": int(began + second) * 1000, "t": value} for device in devices
            ]
            client.connection.call("POST", "/telemetry", json=readings)

        for second, value in enumerate([90, 10, 90, 10]):
            send(10 * second, value)
        until(lambda: client.alarms.list(status=())["total"] >= 100)
        send(40, 90)
        server.kill()
        server.start()
        until(lambda: client.alarms.list(status=())["total"] >= 150)
        alarms = client.alarms.list(status=(), limit=1000)["items"]
        assert sorted(each["device"] for each in alarms) == sorted(devices * 3)
        assert {each["count"] for each in alarms} == {1}
        assert len(client.commands.list(limit=1000)) == 150


def test_a_replay_does_not_append_again_what_another_model_counts(rig):
    rig.add("a", "plant")
    rig.run(copy("gather", "t", "u", device="plant"))
    rig.run(count_of("heard", block("measurement", metric="u")))
    for value in 1, 2:
        rig.send("a", t=value)
        rig.wait()
    rig.crash()
    rig.wait()
    rig.wait()
    assert [value for _, value in rig.values("plant", "heard")] == [1, 2]


def test_a_replay_applies_an_edit_when_it_was_made(rig, monkeypatch):
    rig.run(too_hot(limit=100))
    rig.checkpoint()
    rig.send("a", t=90)
    rig.wait()
    with monkeypatch.context() as patched:
        patched.setattr(Pipeline, "save", lambda _: None)
        rig.run(too_hot(limit=80))
        rig.die()
    rig.start()
    rig.wait()
    rig.send("a", t=90)
    rig.wait()
    assert rig.raised() == [("a", "hot", 4, None)]


def test_a_replay_does_not_apply_a_later_edit_at_an_earlier_one(rig):
    rig.run(too_hot(limit=200))
    rig.checkpoint()
    rig.run(too_hot(limit=100))
    rig.send("a", t=90)
    rig.wait()
    rig.run(too_hot(limit=80))
    rig.crash()
    rig.wait()
    assert rig.raised() == []


def test_a_checkpoint_of_the_first_data_format_carries_over(rig):
    rig.run(count_of("heard", block("measurement", metric="t")))
    rig.send("a", t=1)
    rig.wait()
    rig.stop()
    with closing(sqlite3.connect(rig.folder / "state.db")) as db, db:
        db.execute("INSERT INTO model_checkpoint SELECT piece, content FROM model_checkpoints")
        db.execute("DELETE FROM model_checkpoints")
    rig.start()
    rig.send("a", t=1)
    rig.wait()
    assert rig.values("a", "heard") == [(0, 1), (2, 2)]


@pytest.mark.parametrize("crashes", [False, True])
def test_an_edit_that_is_taken_back_at_once_restarts_its_block_all_the_same(rig, crashes):
    def smoothing(window):
        smooth, keep = block("average", "t", window=window), block("write_measurement", "smooth", metric="s")
        return model("smoothing", t=block("measurement", metric="t"), smooth=smooth, keep=keep)

    rig.run(smoothing(100))
    rig.send("a", t=90)
    rig.wait()
    rig.checkpoint()
    rig.run(smoothing(200))
    rig.run(smoothing(100))
    if crashes:
        rig.crash()
    rig.send("a", t=10)
    rig.wait()
    assert rig.values("a", "s") == [(0, 90), (2, 10)]


def test_a_replay_does_not_start_a_device_with_the_model_that_it_joined_a_moment_later(rig):
    rig.add("old", group="watched")
    rig.add("new")
    gone = block("missing_data", "t", duration=3)
    warn = block("raise_alarm", {"create": "gone"}, name="silent")
    rig.run(model("silent", {"group": "watched"}, t=block("measurement", metric="t"), gone=gone, warn=warn))
    rig.clock.advance(times.SECOND // 2)
    rig.api.groups.add("watched", {"device": "new"})
    rig.catch_up()
    rig.crash()
    rig.wait(6)
    assert rig.raised() == [("old", "silent", 3, None), ("new", "silent", 3.5, None)]
