from contextlib import closing

import pytest

from fleetward.errors import Invalid, LimitExceeded
from fleetward.limits import Limit
from fleetward.telemetry import MetricEdit, MetricKey, metrics
from tests.telemetry.store import Store


def test_ids_and_units_last(tmp_path, database):
    with closing(Store(tmp_path, database)) as store:
        assert store.telemetry.metrics.register(
            ["door", MetricKey("door", True), "m1", "door", "door{side=a}"]
        ) == [3, 4, 1, 3, 5]
        store.run(store.telemetry.metrics.edit, "door", MetricEdit(unit="°"))
        before = store.telemetry.metrics.all()
        store.restart()
        assert store.telemetry.metrics.all() == before
        assert [metric.unit for metric in before[2:]] == ["°", None, "°"]
        assert store.telemetry.metrics.matching("door") == [3, 5]


def test_one_commit_gives_a_name_one_id_and_a_rollback_forgets_it(store):
    catalog = store.telemetry.metrics

    def fail(tx):
        catalog.ensure(tx, ["lost"])
        raise Invalid("no")

    with pytest.raises(Invalid):
        store.run(fail)
    assert catalog.id_of("lost") is None
    assert store.run(lambda tx: catalog.ensure(tx, ["kept"]) + catalog.ensure(tx, ["kept", "lost"])) == [
        3,
        3,
        4,
    ]


def test_bad_names_and_too_many_are_refused(store, monkeypatch):
    for name in "", " ", "a\x00", "\ud800", "x" * 513:
        with pytest.raises((Invalid, LimitExceeded)):
            store.telemetry.metrics.register([name])
    monkeypatch.setattr("fleetward.limits.LIMITS", {})
    monkeypatch.setattr(metrics, "METRICS", Limit("metrics", 3, "metrics"))
    with pytest.raises(LimitExceeded):
        store.telemetry.metrics.register(["a", "b"])
    assert store.telemetry.metrics.register(["a", "m1"]) == [3, 1]
