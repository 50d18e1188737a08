"""Alarms and notifications through the command line and the API."""

import json

import pytest

from fleetward.access import Access, Role
from fleetward.errors import Conflict, Forbidden
from fleetward.storage import Storage
from tests.support import until


def test_an_alarm_is_raised_sent_acknowledged_and_cleared(cli, client, webhook):
    client.devices.add("pump")
    assert (
        cli("notifications", "route", "hook", webhook.url(), "--gather", "0", "--severity", "minor").code == 0
    )
    alarm = cli("alarms", "raise", "pump", "leak", "--message", "wet floor").out.strip()
    assert until(webhook.titles) == ["[major] leak raised on pump"]
    assert "wet floor" in cli("alarms", "list", "--device", "pump").out
    assert "say which alarms" in cli("alarms", "acknowledge").err
    assert cli("alarms", "acknowledge", alarm, "--note", "mopping").out == "Acknowledged 1 alarm.\n"
    with pytest.raises(Conflict, match="already acknowledged by admin"):
        client.alarms.acknowledge(alarm)
    assert client.alarms.counts() == [
        {"name": "leak", "severity": "major", "status": "acknowledged", "count": 1}
    ]
    assert cli("alarms", "clear", "--query", "alarms.leak:active").code == 0
    assert cli("alarms", "clear", alarm).code == 1
    assert json.loads(cli("alarms", "list", "--json").out) == []
    assert "mopping" in cli("alarms", "show", alarm).out


def test_routes_are_tried_and_mutes_come_and_go(cli, webhook):
    cli("notifications", "route", "hook", webhook.url())
    assert cli("notifications", "test", "hook").code == 0
    webhook.status = 404
    assert "404" in cli("notifications", "test", "hook").err
    mute = json.loads(
        cli("notifications", "mute", "2h", "--route", "hook", "--note", "service", "--json").out
    )
    assert "service" in cli("notifications", "mutes").out
    assert cli("notifications", "unmute", mute["id"]).code == cli("notifications", "delete", "hook").code == 0
    assert json.loads(cli("notifications", "list", "--json").out) == []


def test_only_an_admin_points_a_route_somewhere(server, webhook):
    key = server[Storage].state.run(lambda tx: server[Access].issue_key(tx, "ops", Role.OPERATOR))
    with server.client(key) as operator, pytest.raises(Forbidden):
        operator.notifications.save_route("hook", webhook.url())
