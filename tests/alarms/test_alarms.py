from fleetward.alarms import AlarmFilter, Clear, Raise, Severity, Status, search
from fleetward.fleet import Selection


def test_repeats_count_up_and_a_raise_after_a_clear_is_a_new_alarm(alarms, apply):
    apply(Clear(1, "hot", 5), Raise(1, "hot", 10, message="81"), Raise(1, "hot", 20, message="85"))
    assert alarms.acknowledge(AlarmFilter(name="hot"), "ops", "on my way") == 1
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
    assert [column.tolist() for column in alarms.raised_since(60)] == [[1], [60], [0]]
    assert alarms.raised_since(0, ["hot"], Severity.CRITICAL).cleared.tolist() == [50]
    assert len(alarms.raised_since(0, ["cold"]).device) == 0


def test_fleet_queries_see_open_alarms(alarms, apply, fleet):
    apply(*(Raise(device, "hot", 10) for device in (1, 2, 3)), Raise(4, "leak", 10, Severity.CRITICAL))
    alarms.acknowledge(AlarmFilter(devices=Selection(query="thingName:d2")), "ops")
    apply(Clear(3, "hot", 20))
    assert list(fleet.search.match("alarms.hot:active")) == [1, 2]
    assert list(fleet.search.match("alarms.hot:raised OR alarms.leak:critical")) == [1, 4]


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
