import json
import queue

from awscrt import mqtt
from awsiot import iotshadow

from tests.aws.clients import fails_with, sdk_connection

QOS = mqtt.QoS.AT_LEAST_ONCE


def listen(connection, topic):
    heard = queue.Queue()
    subscribed, _ = connection.subscribe(
        topic, QOS, lambda topic, payload, **_: heard.put((topic, json.loads(payload)))
    )
    subscribed.result(30)
    return lambda: heard.get(timeout=30)


def test_shadows_over_http(iot, iot_data):
    def update(document, **members):
        answer = iot_data.update_thing_shadow(thingName="a", payload=json.dumps(document), **members)
        return json.load(answer["payload"])

    accepted = update({"state": {"desired": {"on": True, "n": 1}, "reported": {"n": 1}}, "clientToken": "t"})
    assert (accepted["version"], accepted["clientToken"]) == (1, "t")
    assert accepted["metadata"]["desired"]["on"] == {
        "timestamp": accepted["metadata"]["reported"]["n"]["timestamp"]
    }
    assert json.load(iot_data.get_thing_shadow(thingName="a")["payload"])["state"]["delta"] == {"on": True}
    with fails_with("ConflictException", "Version conflict"):
        update({"state": {}, "version": 7})
    with fails_with("InvalidRequestException", "state"):
        update({})
    iot_data.delete_thing_shadow(thingName="a")
    with fails_with("ResourceNotFoundException", "No shadow exists with name"):
        iot_data.get_thing_shadow(thingName="a")
    assert update({"state": {"reported": {"n": 2}}})["version"] == 2
    update({"state": {"reported": {"n": 2}}}, shadowName="fw")
    assert iot_data.list_named_shadows_for_thing(thingName="a")["results"] == ["fw"]


def test_the_device_sdk_follows_its_shadow(server, client, iot_data):
    token = client.devices.add("lamp")["token"]
    with sdk_connection(server, "lamp", token) as connection:
        shadows, heard = iotshadow.IotShadowClient(connection), {}
        for name, request in [
            ("get_shadow_rejected", iotshadow.GetShadowSubscriptionRequest),
            ("get_shadow_accepted", iotshadow.GetShadowSubscriptionRequest),
            ("update_shadow_accepted", iotshadow.UpdateShadowSubscriptionRequest),
            ("shadow_delta_updated_events", iotshadow.ShadowDeltaUpdatedSubscriptionRequest),
            ("shadow_updated_events", iotshadow.ShadowUpdatedSubscriptionRequest),
        ]:
            heard[name] = queue.Queue()
            getattr(shadows, f"subscribe_to_{name}")(request(thing_name="lamp"), QOS, heard[name].put)[
                0
            ].result(30)

        def next_of(name):
            return heard[name].get(timeout=30)

        shadows.publish_get_shadow(iotshadow.GetShadowRequest(thing_name="lamp", client_token="1"), QOS)
        refusal = next_of("get_shadow_rejected")
        assert (refusal.code, refusal.client_token) == (404, "1")
        client.shadows.update("lamp", {"desired": {"on": True}})
        assert next_of("shadow_delta_updated_events").state == {"on": True}
        state = iotshadow.ShadowState(reported={"on": True})
        shadows.publish_update_shadow(
            iotshadow.UpdateShadowRequest(thing_name="lamp", state=state, client_token="2"), QOS
        )
        assert [next_of("update_shadow_accepted").client_token for _ in range(2)] == [None, "2"]
        first, second = next_of("shadow_updated_events"), next_of("shadow_updated_events")
        assert (first.previous, second.previous.version, second.current.version) == (None, 1, 2)
        shadows.publish_get_shadow(iotshadow.GetShadowRequest(thing_name="lamp"), QOS)
        assert next_of("get_shadow_accepted").state.reported == {"on": True}


def test_a_named_shadow_refuses_bad_json_and_announces_its_deletion(server, iot_data):
    base = "$aws/things/a/shadow/name/fw"
    with sdk_connection(server, "a") as connection:
        next_message = listen(connection, f"{base}/+/+")
        connection.publish(f"{base}/update", "{", QOS)
        topic, refusal = next_message()
        assert (topic, refusal["code"]) == (f"{base}/update/rejected", 400)
        iot_data.update_thing_shadow(
            thingName="a", shadowName="fw", payload='{"state": {"reported": {"v": 1}}}'
        )
        connection.publish(f"{base}/delete", "", QOS)
        ends = [next_message()[0].removeprefix(base) for _ in range(3)]
        assert ends == ["/update/accepted", "/update/documents", "/delete/accepted"]


def test_publishing_over_http_is_like_publishing_over_mqtt(server, client, iot_data):
    with sdk_connection(server, "watcher") as connection:
        next_message = listen(connection, "news/#")
        iot_data.publish(topic="news/a b", qos=1, payload=b'{"n": 1}')
        assert next_message() == ("news/a b", {"n": 1})
    iot_data.publish(topic="devices/pump/telemetry", payload=b'{"rotations": 3}')
    assert client.telemetry.series("rotations", device="pump", every="raw")[0]["value"] == [3]


def test_events_follow_their_switches(server, iot):
    with sdk_connection(server, "watcher") as connection:
        next_event = listen(connection, "$aws/events/#")
        assert next_event()[0] == "$aws/events/subscriptions/subscribed/watcher"
        iot.create_thing(thingName="unheard")
        kinds = ["THING", "THING_GROUP", "THING_GROUP_MEMBERSHIP", "THING_TYPE"]
        iot.update_event_configurations(eventConfigurations={kind: {"Enabled": True} for kind in kinds})
        assert iot.describe_event_configurations()["eventConfigurations"]["THING"] == {"Enabled": True}
        iot.create_thing(thingName="a", attributePayload={"attributes": {"x": "1"}})
        topic, event = next_event()
        assert (topic, event["operation"], event["attributes"]) == (
            "$aws/events/thing/a/created",
            "CREATED",
            {"x": "1"},
        )
        iot.create_thing_type(thingTypeName="t")
        iot.create_thing_group(thingGroupName="g")
        iot.add_thing_to_thing_group(thingGroupName="g", thingName="a")
        with sdk_connection(server, "a"):
            pass
        events = [next_event() for _ in range(5)]
        assert [topic.removeprefix("$aws/events/") for topic, _ in events] == [
            "thingType/t/created",
            "thingGroup/g/created",
            "thingGroupMembership/thingGroup/g/thing/a/added",
            "presence/connected/a",
            "presence/disconnected/a",
        ]
        assert events[-1][1]["disconnectReason"] == "CLIENT_INITIATED_DISCONNECT"
