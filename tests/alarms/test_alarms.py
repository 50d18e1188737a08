import random

from fleetward.alarms import AlarmFilter, Clear, Raise, Severity, Status, Step, search, service
from fleetward.alarms.lifecycle import TRANSITIONS
from fleetward.fleet import Selection


def test_repeats_count_up_and_a_raise_after_a_clear_is_a_new_alarm(alarms, apply, attend):
    apply(Clear(1, "hot", 5), Raise(1, "hot", 10, message="81"), Raise(1, "hot", 20, message="85"))
    assert attend(name="hot", note="on my way") == 1
    apply(
        Raise(1, "hot", 30), Raise(1, "hot", 40, Severity.CRITICAL), Clear(1, "hot", 50), Raise(1, "hot", 60)
    )
    new, old = alarms.search.page(AlarmFilter(), 10).items
    assert (old.count, old.message, old.raised_at, old.cleared_at, old.delayed) == (4, "85", 10, 50, False)
    assert (new.count, new.status, new.acknowledged_by) == (1, Status.RAISED, None)
    assert [(line.step, line.by, line.note) for line in alarms.search.get(old.id).history] == [
        ("raised", None, "81"),
        ("acknowledged", "ops", "on my way"),
        ("escalated", None, ""),
        ("cleared", None, ""),
    ]
    assert [column.tolist() for column in alarms.search.raised_since(60)] == [[1], [60], [0]]
    assert sorted(alarms.search.raised_since(0).cleared) == [0, 50]
    assert len(alarms.search.raised_since(61).device) == 0


def test_fleet_queries_see_open_alarms(attend, apply, fleet):
    apply(*(Raise(device, "hot", 10) for device in (1, 2, 3)), Raise(4, "leak", 10, Severity.CRITICAL))
    attend(devices=Selection(query="thingName:d2"))
    apply(Clear(3, "hot", 20))
    assert list(fleet.search.match("alarms.hot:active")) == [1, 2]
    assert list(fleet.search.match("alarms.hot:raised OR alarms.leak:critical")) == [1, 4]


def test_operators_steps_follow_the_table_of_transitions(alarms, apply, fleet, clock, monkeypatch):
    monkeypatch.setattr(service, "ALARMS_IN_A_COMMIT", 7)
    chance, heard = random.Random(1), []
    alarms.on_change(lambda _, changes: heard.extend((each.alarm.id, each.step) for each in changes))
    for step in [Step.ACKNOWLEDGED, Step.CLEARED] * 3:
        devices, ahead = chance.sample(range(1, 20), 12), clock.now + chance.choice([-5, 5])
        apply(*(Raise(each, chance.choice("ab"), ahead, chance.choice(list(Severity))) for each in devices))
        before = alarms.search.records(AlarmFilter())
        ids = [alarm.id for alarm in before if chance.random() < 0.7]
        due = [alarm for alarm in before if alarm.id in ids and (alarm.status, step) in TRANSITIONS]
        heard.clear()
        assert alarms.attend(ids, step, "ops", "seen") == len(due) > 0
        assert sorted(heard) == sorted((alarm.id, step) for alarm in due)
        for alarm in due:
            alarm.status = TRANSITIONS[alarm.status, step]
            if step == Step.CLEARED:
                alarm.cleared_at = max(clock.now, alarm.raised_at)
            else:
                alarm.acknowledged_at, alarm.acknowledged_by, alarm.note = clock.now, "ops", "seen"
            line = alarms.search.get(alarm.id).history[-1]
            assert list(dict(line).values()) == [clock.now, step, alarm.severity, "ops", "seen"]
        assert alarms.search.records(AlarmFilter()) == before
        for word in "raised", "acknowledged", "minor":
            open_ones = [each for each in before if each.name == "a" and not each.cleared_at]
            expected = {each.device for each in open_ones if word in (each.status, each.severity)}
            assert set(fleet.search.match(f"alarms.a:{word}")) == expected


def test_large_and_small_selections_filter_alike(alarms, apply, monkeypatch):
    apply(*(Raise(device, "hot", device) for device in range(1, 31)), Clear(12, "hot", 40))
    wanted = AlarmFilter(devices=Selection(query="thingName:d1*"), statuses=(Status.RAISED,), end=19)
    answers = []
    for devices_in_a_statement in 10_000, 0:
        monkeypatch.setattr(search, "_DEVICES_IN_A_STATEMENT", devices_in_a_statement)
        page = alarms.search.page(wanted, limit=2, offset=1)
        answers.append(
            ([each.device for each in page.items], page.total, alarms.search.counts(wanted)[0].count)
        )
    assert answers == [(["d17", "d16"], 9, 9)] * 2


def test_an_alarm_found_afterwards_counts_only_if_it_overlaps_no_recorded_one(any_storage, alarms, apply):
    apply(Raise(1, "hot", 100), Clear(1, "hot", 200), Raise(1, "hot", 500))

    def recover(start, end):
        cleared = end and Clear(1, "hot", end)
        return any_storage.state.run(
            lambda tx: alarms.recover(tx, Raise(1, "hot", start, delayed=True), cleared)
        )

    spans = [(50, 100), (150, 160), (600, 700), (300, None), (300, 400), (300, 400)]
    assert [recover(*span) for span in spans] == [False, False, False, False, True, False]
    assert alarms.search.page(AlarmFilter(statuses=(Status.RAISED,)), 10).total == 1


def test_a_deleted_device_takes_its_alarms_with_it_and_gets_no_more(any_storage, alarms, apply, fleet):
    apply(Raise(1, "hot", 10), Raise(2, "hot", 10))
    any_storage.state.run(lambda tx: fleet.devices.delete(tx, [1]))
    assert apply(Raise(1, "hot", 20)) == []
    assert [each.device for each in alarms.search.page(AlarmFilter(), 10).items] == ["d2"]
