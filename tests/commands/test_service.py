from contextlib import closing
from types import SimpleNamespace

import pytest

from fleetward.commands import Answer, Commands, NewCommand
from fleetward.errors import Conflict, Invalid, NotFound
from fleetward.fleet import Fleet, Selection
from fleetward.times import DAY, MINUTE


@pytest.fixture
def rig(any_storage):
    with closing(Fleet(any_storage)) as fleet:
        fleet.start()
        fleet.transfer.seed("d", 3)
        commands, run = Commands(any_storage, fleet), any_storage.state.run
        sent = commands.send_to(Selection(query="*", exclude=["d2"]), NewCommand(name="reboot"))
        yield SimpleNamespace(
            fleet=fleet,
            commands=commands,
            run=run,
            id=sent.id,
            counts=lambda: commands.get(sent.id).counts,
            collect=lambda device: [found.command for found in run(lambda tx: commands.collect(tx, device))],
            answer=lambda device, **answer: run(
                lambda tx: commands.answer(tx, device, sent.id, Answer(**answer))
            ),
        )


def test_a_command_is_offered_until_it_is_answered_and_ends_once(rig):
    assert (rig.collect("d0"), rig.collect("d0"), rig.collect("d2")) == ([rig.id], [rig.id], [])
    assert rig.counts() == {"pending": 1, "sent": 1}
    rig.answer("d0", status="IN_PROGRESS")
    assert rig.collect("d0") == []
    rig.answer("d0", status="succeeded", result={"took": 3})
    assert rig.answer("d0", status="succeeded").result == {"took": 3}
    with pytest.raises(Conflict):
        rig.answer("d0", status="failed")
    with pytest.raises(NotFound):
        rig.answer("d2", status="succeeded")
    assert [found.device for found in rig.commands.deliveries(rig.id, None, 10, after=1)] == ["d1"]


def test_it_expires_after_five_minutes_but_a_late_answer_counts(rig, clock):
    rig.collect("d0")
    clock.advance(5 * MINUTE)
    assert (rig.collect("d0"), rig.collect("d1"), rig.counts()) == ([], [], {"expired": 2})
    assert rig.commands.of_device("d1", 10)[0].status == "expired"
    rig.answer("d0", status="succeeded")
    assert rig.counts() == {"expired": 1, "succeeded": 1}
    assert not rig.commands.delete_old()
    clock.advance(31 * DAY)
    assert rig.commands.delete_old()
    assert rig.commands.recent(10) == []


def test_cancel_withdraws_only_what_was_not_sent(rig):
    rig.collect("d0")
    assert rig.run(lambda tx: rig.commands.cancel(tx, rig.id)).counts == {"sent": 1, "canceled": 1}
    assert rig.collect("d1") == []


def test_a_name_that_is_registered_anew_inherits_no_command(rig):
    rig.fleet.bulk.delete(Selection(device="d0"))
    with pytest.raises(Invalid, match="no registered device"):
        rig.commands.send_to(Selection(device="d0"), NewCommand(name="reboot"))
    rig.fleet.transfer.seed("d", 1)
    assert (rig.collect("d0"), rig.counts()) == ([], {"pending": 1})
