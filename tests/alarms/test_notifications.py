import email
import email.policy

import pytest
from aiosmtpd.controller import Controller

from fleetward.alarms import AlarmFilter, Alarms, Clear, NewMute, Raise, RouteEdit, Severity, Step
from fleetward.errors import Invalid, VersionConflict
from fleetward.times import SECOND
from tests.support import free_port


@pytest.fixture
def wait(clock, alarms):
    def wait(seconds, service=alarms):
        clock.advance(round(seconds * SECOND))
        for delivery in service.courier.step():
            delivery.result()

    return wait


@pytest.fixture
def route(alarms, webhook):
    return lambda name="hook", **rules: alarms.routes.save(name, RouteEdit(url=webhook.url(name), **rules))


def test_a_storm_of_a_thousand_alarms_is_one_digest(route, apply, wait, webhook):
    route()
    for start in range(1, 1001, 100):
        apply(*(Raise(device, "hot", 0, message="over 80") for device in range(start, start + 100)))
        wait(3)
    assert webhook.messages == []
    wait(2)
    wait(60)
    assert webhook.titles() == ["[major] hot raised on 1,000 devices"]
    lines = webhook.messages[0]["message"].splitlines()
    assert (lines[1], lines[-1]) == ("- d1: over 80", "- and 990 more")


def test_a_storm_without_a_lull_is_still_reported(route, apply, wait, webhook):
    route(gather=1)
    for device in range(1, 25):
        apply(Raise(device, "hot", 0))
        wait(0.5)
    assert webhook.titles() == ["[major] hot raised on 24 devices"]


def test_routes_go_by_severity_selection_and_name(any_storage, alarms, route, apply, wait, webhook):
    route("pager", severity="critical", cleared=False, gather=0)
    route("site", devices="thingName:d2", gather=0)
    route("plumber", alarms=["leak"], gather=0)
    route("off", enabled=False, gather=0)
    for request in (
        Raise(1, "leak", 0, Severity.MINOR),
        Raise(2, "hot", 0),
        Raise(2, "hot", 0),
        Raise(2, "hot", 1, Severity.CRITICAL),
        Clear(2, "hot", 2),
    ):
        apply(request)
        wait(1)
    any_storage.state.run(lambda tx: alarms.notify(tx, "Rollout stopped", "", Severity.CRITICAL))
    any_storage.state.run(lambda tx: alarms.notify(tx, "For you", "", Severity.MINOR, device=3, route="site"))
    wait(1)
    assert webhook.titles("pager") == ["[critical] hot got worse on d2", "[critical] Rollout stopped"]
    assert webhook.titles("site") == [
        "[major] hot raised on d2",
        "[critical] hot got worse on d2",
        "[critical] hot cleared on d2",
        "[minor] For you on d3",
    ]
    assert webhook.titles("plumber") == ["[minor] leak raised on d1"]
    assert webhook.titles("off") == []


def test_a_failed_message_is_retried_after_a_restart(any_storage, fleet, alarms, route, apply, wait, webhook):
    route(gather=0)
    webhook.status = 503
    apply(Raise(1, "hot", 0))
    wait(0)
    state = alarms.routes.get("hook")
    assert state.waiting == 1 and "503" in state.error
    webhook.status = 200
    restarted = Alarms(any_storage, fleet)
    wait(1, restarted)
    assert webhook.messages == []
    wait(1, restarted)
    wait(600, restarted)
    restarted.close()
    state = alarms.routes.get("hook")
    assert (len(webhook.messages), state.waiting, state.sent, state.error) == (1, 0, 1, None)


def test_reminders_repeat_until_the_alarm_is_acknowledged(alarms, route, apply, wait, webhook):
    route(gather=0, repeat="10m")
    apply(Raise(1, "hot", 0))
    for seconds in 0, 599, 1, 600:
        wait(seconds)
    alarms.attend(alarms.search.open_ids(AlarmFilter()), Step.ACKNOWLEDGED, "ops")
    wait(600)
    wait(600)
    assert webhook.titles() == ["[major] hot raised on d1", *["[major] hot not yet acknowledged on d1"] * 2]


@pytest.mark.parametrize("ended_early", [False, True])
def test_a_mute_holds_back_what_it_covers_and_then_tells_what_is_still_wrong(
    any_storage, alarms, route, apply, wait, webhook, ended_early
):
    route(gather=0)
    new = NewMute(duration="1h", devices={"devices": ["d1", "d2"]})
    mute = any_storage.state.run(lambda tx: alarms.mutes.create(tx, new, "ops"))
    apply(*(Raise(device, "hot", 0) for device in (1, 2, 3)))
    wait(1)
    apply(Clear(2, "hot", 1))
    wait(1800)
    assert webhook.titles() == ["[major] hot raised on d3"]
    if ended_early:
        any_storage.state.run(lambda tx: alarms.mutes.end(tx, mute.id))
    wait(0 if ended_early else 1800)
    assert webhook.titles()[1:] == ["[major] hot raised on d1"]
    assert alarms.mutes.all() == []


def test_mail_arrives_with_what_a_device_wrote_as_plain_text(any_storage, alarms, wait):
    class Mailbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(
                (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default))
            )
            return "250 OK"

    mailbox = Mailbox()
    smtp = Controller(mailbox, "127.0.0.1", free_port(), server_hostname="localhost", ready_timeout=60)
    smtp.start()
    try:
        url = f"mailto://127.0.0.1:{smtp.port}?from=fleet@example.com&to=ops@example.com"
        alarms.routes.save("mail", RouteEdit(url=url, gather=0))
        any_storage.state.run(
            lambda tx: alarms.notify(tx, "Hot\r\nBcc: x@example.com", "<b>81 °C</b>", device=1)
        )
        wait(0)
    finally:
        smtp.stop()
    ((recipients, mail),) = mailbox
    assert recipients == ["ops@example.com"] and mail["Bcc"] is None
    assert mail["Subject"] == "[major] Hot Bcc: x@example.com on d1"
    assert mail.get_content_type() == "text/plain" and "<b>81 °C</b>" in mail.get_content()


def test_a_routes_url_is_kept_secret_and_outlasts_an_edit(any_storage, alarms, webhook):
    saved = alarms.routes.save("hook", RouteEdit(url=webhook.url("s3cret"), version=0))
    edited = alarms.routes.save("hook", RouteEdit(severity="critical", version=1))
    alarms.routes.test("hook")
    assert webhook.titles("s3cret") == ["A test from Fleetward"]
    assert "s3cret" not in saved.model_dump_json() + edited.model_dump_json()
    with any_storage.state.read() as db:
        assert "s3cret" not in str(db.driver.execute("SELECT * FROM notification_routes").fetchall())
    with pytest.raises(VersionConflict):
        alarms.routes.save("hook", RouteEdit(version=1))
    with pytest.raises(Invalid, match="needs a URL"):
        alarms.routes.save("new", RouteEdit())
    with pytest.raises(Invalid, match="Apprise URL") as refusal:
        alarms.routes.save("new", RouteEdit(url="pigeon://s3cret"))
    assert "s3cret" not in refusal.value.message
