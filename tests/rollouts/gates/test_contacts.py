import numpy as np

from fleetward.rollouts.gates import contacts
from fleetward.rollouts.gates.contacts import Contacts, Sign
from fleetward.times import HOUR, MINUTE


def after(*signs):
    seen = Contacts(since=0)
    for sign in signs:
        seen.note(*sign)
    seen.absorb()
    return seen


def test_a_burst_of_reports_does_not_shorten_a_devices_usual_gap():
    polls = [(3, Sign.CHECK_IN, time) for time in (HOUR, 2 * HOUR, *range(2 * HOUR + 1, 2 * HOUR + 50))]
    contact = after(*polls).contact(np.array([3, 900], np.uint32))
    assert 59 * MINUTE < contact.usual_gap[0] <= HOUR
    assert contact.first.tolist() == [HOUR, 0]
    assert contact.last.tolist() == [2 * HOUR + 49, 0]


def test_time_spent_connected_is_no_gap():
    seen = after(
        (1, Sign.CONNECT, HOUR),
        (1, Sign.CHECK_IN, 2 * HOUR),
        (1, Sign.DISCONNECT, 9 * HOUR),
        (1, Sign.CONNECT, 9 * HOUR + MINUTE),
    )
    contact = seen.contact(np.array([1], np.uint32))
    assert (contact.connected[0], contact.usual_gap[0]) == (True, MINUTE)
    assert seen.connects(2 * HOUR)[1].tolist() == [9 * HOUR + MINUTE]


def test_coming_back_after_the_server_went_away_is_not_counted_as_a_connection():
    seen = after(
        (1, Sign.CONNECT, HOUR),
        (1, Sign.CUT_OFF, 2 * HOUR),
        (1, Sign.CONNECT, 2 * HOUR + MINUTE),
        (1, Sign.DISCONNECT, 3 * HOUR),
        (1, Sign.CONNECT, 4 * HOUR),
    )
    assert seen.connects(0)[1].tolist() == [HOUR, 4 * HOUR]


def test_a_sign_that_is_in_an_adopted_record_counts_once():
    older, young = after((1, Sign.CONNECT, HOUR), (2, Sign.CONNECT, 3 * HOUR)), Contacts(since=2 * HOUR)
    young.note(2, Sign.CONNECT, 3 * HOUR)
    young.note(2, Sign.CONNECT, 4 * HOUR)
    young.adopt(older.copy)
    young.absorb()
    assert (young.since, young.connects(0)[1].tolist()) == (0, [HOUR, 3 * HOUR, 4 * HOUR])


def test_forgotten_connections_are_known_to_be_unknown(monkeypatch):
    monkeypatch.setattr(contacts, "KEPT_CONNECTS", 15_000)
    seen = Contacts(since=0)
    for time in (HOUR, 2 * HOUR):
        for device in range(10_000):
            seen.note(device, Sign.CONNECT, time)
        seen.absorb()
    assert seen.since == HOUR
    assert len(seen.connects(0)[0]) == 10_000
