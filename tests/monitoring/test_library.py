import pytest

from fleetward.errors import Conflict, Invalid, NotFound, VersionConflict
from fleetward.models.block import Block, Port
from fleetward.models.catalogue import definitions
from fleetward.models.steps import NEVER
from fleetward.models.wires import FLOAT
from tests.monitoring.rig import Rig, block, model, too_hot

LIMIT = {"limit": {"type": "number"}}


def test_versions_are_kept_and_can_be_put_back(tmp_path, database):
    with Rig(tmp_path, database=database) as rig:
        placed = too_hot(limit=80) | {"layout": {"t": {"x": 1, "y": 2}}}
        assert rig.models.save(placed, version=0)["mode"] == "draft"
        assert rig.models.save(placed)["version"] == 1
        assert (
            rig.models.save(too_hot(limit=90), "production", version=1, note="fewer alarms")["version"] == 2
        )
        for stale in 0, 1:
            with pytest.raises(VersionConflict):
                rig.models.save(too_hot(limit=70), version=stale)
        back = rig.models.revert("hot", 1)
        assert (back["version"], back["mode"], back["document"]["layout"]) == (
            3,
            "production",
            placed["layout"],
        )
        notes = [(each["version"], each["note"], each["saved_by"]) for each in rig.models.versions("hot")]
        assert notes == [(3, "Back to version 1", "admin"), (2, "fewer alarms", "admin"), (1, "", "admin")]
        assert rig.models.get("hot", 2)["document"]["blocks"]["over"]["value"] == 90
        rig.send("a", t=85)
        rig.wait()
        assert len(rig.raised()) == 1
        with pytest.raises(NotFound, match="versions 1 to 3"):
            rig.models.get("hot", 10**30)
        rig.models.delete("hot")
        assert rig.models.list() == []


def test_a_draft_may_have_faults_but_a_running_model_may_not(rig):
    broken = model("hot", over=block("threshold", "nothing"))
    assert {fault["block"] for fault in rig.models.save(broken)["faults"]} >= {"over"}
    with pytest.raises(Invalid, match="cannot run"):
        rig.models.set_mode("hot", "test")
    rig.run(too_hot())
    with pytest.raises(Invalid, match="cannot run"):
        rig.models.save(broken)
    assert rig.models.get("hot")["version"] == 2


def test_what_cannot_work_on_this_server_is_refused_and_stores_nothing(rig):
    rig.api.groups.create("sick", query="alarms.hot:active")
    pulse = {"create": "over.breached"}
    for document, cause in [
        (too_hot(devices={"group": "missing"}), "missing"),
        (too_hot(devices={"grup": "pumps"}), "devices"),
        (too_hot(devices="NOT alarms.hot:active"), "which it raises itself"),
        (too_hot(devices={"group": "sick"}), "which it raises itself"),
        (too_hot(stop=block("send_command", pulse, name="stop", device="nobody")), "not a registered device"),
        (too_hot(mail=block("notify", {"send": "over.breached"}, route="nowhere")), "no notification route"),
        (too_hot(odd=block("raise_alarm", pulse, name="a\x00")), "cannot name an alarm"),
        (too_hot(" hot"), "a model's name"),
    ]:
        with pytest.raises((Invalid, NotFound), match=cause):
            rig.run(document)
    assert rig.models.list() == []


def test_a_group_cannot_be_deleted_while_a_model_runs_on_it(rig):
    rig.add("a", group="pumps")
    rig.run(too_hot(devices={"group": "pumps"}))
    with pytest.raises(Conflict, match="model hot"):
        rig.api.groups.delete("pumps")
    rig.models.set_mode("hot", "draft")
    rig.api.groups.delete("pumps")


def test_models_made_from_a_template_have_their_own_values_and_follow_its_edits(rig):
    rig.add("a", "b")
    rig.models.save(too_hot(limit="$limit", parameters=LIMIT))
    with pytest.raises(Invalid, match="limit"):
        rig.models.instantiate("low", "hot", "production", arguments={"limit": "warm"})
    rig.models.instantiate("low", "hot", "production", arguments={"limit": 10}, devices={"device": "a"})
    rig.models.instantiate("high", "hot", "production", arguments={"limit": 99}, devices={"device": "b"})
    rig.models.save(too_hot(limit="$limit", parameters=LIMIT, metric="u"))
    rig.post([{"device": device, "u": 50} for device in "ab"])
    rig.wait()
    assert [(each["device"], each["model"]) for each in rig.alarms.list()["items"]] == [("a", "low")]
    again = rig.models.instantiate("low", "hot")
    assert (again["arguments"], again["devices"]) == ({"limit": 10}, {"device": "a"})
    with pytest.raises(Invalid, match="cannot run"):
        rig.models.save(too_hot(limit="$other", parameters={"other": {}}))
    with pytest.raises(Conflict, match="template of high, low"):
        rig.models.delete("hot")
    assert [each["version"] for each in rig.models.list()] == [2, 2, 2]


class Doubler(Block):
    """A block from a package of the user's."""

    inputs = (Port("value", FLOAT, ""),)
    outputs = (Port("twice", FLOAT, ""),)

    @staticmethod
    def step(now, inputs, fresh, params, state, out):
        out.twice = 2 * inputs.value
        return NEVER


class Unsound(Doubler):
    @staticmethod
    def step(now, inputs, fresh, params, state, out):
        return inputs.missing


def test_a_plug_in_that_does_not_compile_stops_no_other_model(rig, monkeypatch):
    rig.add("a", group="pumps")
    rig.run(too_hot())
    monkeypatch.setitem(definitions(), "doubler", Doubler)
    document = too_hot("plugged", devices={"group": "pumps"}, twice=block("doubler", "t"))
    rig.run(document)
    monkeypatch.setitem(definitions(), "doubler", Unsound)
    with pytest.raises(Invalid, match="does not compile"):
        rig.run(document | {"name": "other"})
    rig.restart()
    rig.send("a", t=90)
    rig.wait()
    assert rig.raised() == [("a", "hot", 0, None)]
    assert "does not compile" in rig.models.statistics("plugged")["error"]
    rig.models.delete("plugged")
    rig.api.groups.delete("pumps")
