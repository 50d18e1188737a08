import json

import pytest

from fleetward.errors import AlreadyExists, VersionConflict
from tests.mqtt.peers import bare, puback, publish, values


def test_from_a_refused_message_to_its_readings(server, cli):
    payload = '{"t":1700000000,"temp":21.5}'
    assert cli("mappings", "set", "lab", "--topic", "lab/{device}", "--time-field", "t").code == 0
    with bare(server) as device:
        device.send(publish("lab/bench", payload))
        assert device.read() == puback(1)
    assert "bench" in cli("refused", "list").out
    [message] = json.loads(cli("refused", "list", "bench", "--json").out)
    assert cli("refused", "show", message["id"], "--raw").out == payload
    preview = cli("mappings", "preview", "lab/bench", payload)
    assert (preview.code, cli("refused", "replay", "bench").code) == (1, 1)
    assert "time_unit to s" in preview.err

    cli("mappings", "set", "lab", "--time-unit", "s", "--rename", "temp=temperature")
    assert "2023-11-14T22:13:20Z" in cli("mappings", "preview", "lab/bench", payload).out
    assert cli("refused", "replay", "--all").code == 0
    assert values(server, "bench", "temperature") == [21.5]


def test_presets_listing_and_deleting(cli):
    assert "zigbee2mqtt" in cli("mappings", "presets").out
    assert cli("mappings", "set", "plugs", "--preset", "tasmota").code == 0
    assert "tele/{device}/SENSOR" in cli("mappings", "list").out
    assert "cmnd/{device}/#" in cli("mappings", "show", "plugs").out
    assert cli("mappings", "delete", "plugs").code == 0
    assert "there is no mapping" in cli("mappings", "show", "plugs").err


def test_discarding_needs_a_choice_and_consent(cli):
    assert "--all" in cli("refused", "discard").err
    assert "--yes" in cli("refused", "discard", "--all").err
    assert cli("refused", "discard", "--all", "--yes").out == "Discarded 0 messages\n"


def test_edits_do_not_collide(client):
    client.mappings.save("a", {"topic": "x/{device}"})
    with pytest.raises(VersionConflict):
        client.mappings.save("a", {"topic": "y/{device}"}, version=0)
    with pytest.raises(AlreadyExists):
        client.mappings.save("b", {"topic": "x/{device}"})
    preview = client.mappings.preview("z/p", "5", {"topic": "z/{device}", "metric": "level"})
    assert [(each["device"], each["metric"], each["value"]) for each in preview["readings"]] == [
        ("p", "level", 5)
    ]
