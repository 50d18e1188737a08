import numpy as np
import pytest
from playwright.sync_api import expect

from fleetward.errors import Conflict
from fleetward.times import HOUR
from tests.console.browser import MARKUP, PHONE, assert_accessible, button, choose, settle, upload
from tests.rollouts.gates.test_service import Pumps
from tests.support import ServerThread, until

NAMES = [*(f"pump-{number}" for number in range(30)), MARKUP]


@pytest.fixture
def fleet(client):
    client.connection.call("POST", "/telemetry", json=[{"device": name, "heat": 60} for name in NAMES])


def more(page, action):
    page.get_by_role("button", name="More actions").click()
    page.get_by_role("menuitem", name=action).click()
    return page.get_by_role("dialog")


def offered_to(client):
    return {name for name in NAMES if client.rollouts.next_update(name)}


def test_roll_out_with_an_uploaded_exclude_list(page, client, fleet):
    page.goto("/rollouts")
    page.get_by_role("link", name="New rollout").click()
    page.get_by_role("button", name="Upload", exact=True).click()
    dialog = page.get_by_role("dialog")
    dialog.locator("input[type=file]").set_input_files(upload("pump-2.1.bin", "new firmware"))
    dialog.get_by_role("button", name="Upload").click()
    expect(page.get_by_label("Name", exact=True)).to_have_value("firmware-2-1")

    page.get_by_label("Query", exact=True).and_(page.locator("input")).fill("*")
    page.get_by_label("Exclude file").set_input_files(upload("keep.txt", "pump-1\npump-2\nPUMP-3\nghost\n"))
    preview = page.get_by_role("region", name="Preview")
    expect(preview).to_contain_text("2 excludedpump-1, pump-2")
    expect(preview).to_contain_text("2 of 4 names to exclude unknownPUMP-3, ghost")
    expect(preview.get_by_role("button", name="Start on 29 devices")).to_be_disabled()
    assert_accessible(page)

    preview.get_by_role("button", name="Exclude 1 such device too").click()
    first = page.get_by_role("group", name="Wave 1")
    choose(first, "Unit", "devices")
    first.get_by_label("Size").fill("4")
    first.get_by_label("Soak time").fill("1h30m")
    page.reload()
    expect(preview).to_contain_text("4 devices, 1h30m soak")
    page.get_by_role("radiogroup", name="Pace").get_by_text("All at once").click()
    expect(preview).not_to_contain_text("Wave 1")
    preview.get_by_role("button", name="Start on 28 devices").click()

    expect(page.get_by_role("heading", name="firmware-2-1")).to_be_visible()
    offered = set(NAMES) - {"pump-1", "pump-2", "pump-3"}
    until(lambda: offered_to(client) == offered)
    client.rollouts.report("pump-0", "firmware-2-1", "succeeded")
    client.rollouts.report("pump-4", "firmware-2-1", "failed", details={"reason": MARKUP})
    failures = page.get_by_role("region", name="Failures by reason")
    expect(failures.get_by_role("cell").first).to_have_text(MARKUP)
    expect(page.get_by_role("img", name="Progress over time")).to_be_visible()
    assert_accessible(page)

    page.get_by_role("button", name="More actions").click()
    page.get_by_role("menuitem", name="New rollout like this").click()
    page.get_by_label("Name", exact=True).fill("again")
    preview.get_by_role("button", name="Start on 28 devices").click()
    expect(page.get_by_role("heading", name="again")).to_be_visible()
    client.connection.call("DELETE", "/rollouts/firmware-2-1", {"force": True})
    selection = client.rollouts.get("again")["selection"]
    assert client.connection.call("POST", "/selections/preview", json=selection)["excluded"] == 3


def test_steer_a_rollout_from_a_template(new_page, client, fleet):
    call, page = client.connection.call, new_page()
    plan = {
        "document": {"operation": "reboot"},
        "waves": [{"count": 2, "approval": True}, {}],
        "rate": {"per_minute": 6000},
        "abort": [{"on": "rejected", "percent": 50, "after": 20}, {"on": "failed", "percent": 90}],
        "schedule": {"windows": ["00:00-24:00 UTC"]},
    }
    stored = call("PUT", "/rollout-templates/careful", json=plan)["plan"]
    page.goto("/rollouts/new?template=careful&query=*")
    page.get_by_label("Name", exact=True).fill("reboot")
    rate = page.get_by_label("Devices per minute")
    rate.fill("6,000")
    expect(rate).to_have_attribute("aria-invalid", "true")
    expect(page.get_by_role("button", name="Start", exact=True)).to_be_disabled()
    rate.fill("6000")
    page.get_by_role("button", name="Start on 31 devices").click()
    expect(page.get_by_role("heading", name="reboot")).to_be_visible()
    assert client.rollouts.get("reboot")["plan"] == stored

    first = until(lambda: len(found := offered_to(client)) == 2 and found)
    for name in first:
        client.rollouts.report(name, "reboot", "succeeded")
    page.get_by_role("button", name="Approve wave 1").click()
    page.get_by_role("button", name="Release to 29 more devices").click()
    expect(page.get_by_role("list", name="Waves")).to_contain_text("Wave 1Passed")

    page.get_by_role("button", name="Pause").click()
    page.get_by_label("Reason").fill(MARKUP)
    page.get_by_role("dialog").get_by_role("button", name="Pause").click()
    expect(page.get_by_role("alert").filter(has_text=MARKUP)).to_be_visible()

    dialog = more(page, "Change limits and schedule")
    dialog.get_by_label("Devices updating at once").fill("5")
    call("PATCH", "/rollouts/reboot", json={"max_in_progress": 9})
    dialog.get_by_role("button", name="Save").click()
    expect(dialog).to_contain_text("has changed since you opened this form")
    assert_accessible(page)
    dialog.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("region", name="Plan")).to_contain_text("At once9 devices")
    dialog = more(page, "Change limits and schedule")
    dialog.get_by_label("Devices updating at once").fill("5")
    dialog.get_by_role("button", name="Save").click()
    expect(dialog).to_be_hidden()
    assert client.rollouts.get("reboot")["plan"] == stored | {"max_in_progress": 5}

    late = max(set(NAMES) - first)
    more(page, "Include or exclude").get_by_label("Exclude file").set_input_files(upload("late.txt", late))
    dialog.get_by_role("button", name="Exclude 1 name").click()
    expect(page.get_by_text("of 30 devices")).to_be_visible()
    more(page, "Cancel the rollout").get_by_role("button", name="Cancel for 28 devices").click()
    until(lambda: client.rollouts.get("reboot")["status"] == "canceled")

    phone = new_page(viewport=PHONE, color_scheme="dark")
    for path in ("/rollouts", "/rollouts/view/reboot", "/rollouts/new?template=careful"):
        phone.goto(path)
        settle(phone)
        assert phone.evaluate("document.documentElement.scrollWidth <= innerWidth"), path


def test_retry_pause_resume_end_a_wave_and_delete(page, client, fleet):
    client.rollouts.create(
        "reboot", "*", document={"a": 1}, waves=[{"count": 2, "soak": "1h"}, {"count": 3, "soak": "1h"}, {}]
    )
    unlucky = min(until(lambda: len(found := offered_to(client)) == 2 and found))
    client.rollouts.report(unlucky, "reboot", "failed")
    page.goto("/rollouts/view/reboot")
    button(more(page, "Retry the failed"), "Retry on 1 device").click()
    until(lambda: unlucky in offered_to(client))

    client.rollouts.pause("reboot")
    button(page, "Resume").click()
    expect(button(page, "Pause")).to_be_visible()
    button(more(page, "End this wave now"), "Go on to 3 more devices").click()
    until(lambda: len(offered_to(client)) == 5)

    expect(more(page, "Delete")).to_contain_text("31 updates will be dropped")
    button(page, "Delete for 31 devices").click()
    expect(page.get_by_text("No rollouts yet")).to_be_visible()
    assert offered_to(client) == set()


def test_keep_a_template_and_watch_a_metric_from_now_on(page, client, fleet):
    page.goto("/rollouts/watched")
    dialog = page.get_by_role("dialog")
    page.get_by_role("button", name="Edit Devices of no type").click()
    choose(dialog, "Metrics to watch", "heat")
    choose(dialog, "How heat gets worse", "must not rise")
    dialog.get_by_role("button", name="Save").click()
    expect(page.get_by_role("cell", name="heat (higher)")).to_be_visible()

    page.get_by_role("link", name="New rollout").click()
    page.get_by_role("button", name="Set limits").click()
    page.get_by_label("Ramp up from").fill("50")
    page.get_by_label("Start at").fill("2040-03-04T22:00")
    page.get_by_role("textbox", name="Maintenance windows").fill("Sat,Sun 22:00-04:00 Europe/Berlin")
    page.get_by_role("button", name="Save as a template").click()
    dialog.get_by_label("Template name").fill("weekends")
    dialog.get_by_role("button", name="Save").click()
    expect(dialog).to_be_hidden()
    plan = client.connection.call("GET", "/rollout-templates/weekends")["plan"]
    assert (plan["rate"]["growth"]["start"], plan["schedule"]["start"]) == (50, "2040-03-04T22:00:00Z")
    assert [window["opens"] for window in plan["schedule"]["windows"]] == ["0 22 * * Sat,Sun"]

    page.goto("/rollouts/templates")
    page.get_by_role("button", name="Actions for weekends").click()
    page.get_by_role("menuitem", name="Delete").click()
    dialog.get_by_role("button", name="Delete 1 template").click()
    expect(page.get_by_text("No templates yet")).to_be_visible()


class TestAHaltedRelease:
    """On a clock that the test moves, so that an hour's soak takes a moment."""

    @pytest.fixture
    def server(self, tmp_path, clock):
        with ServerThread(tmp_path / "server", clock=clock) as running:
            yield running

    def test_find_out_why_a_gate_halted_it_then_roll_back(self, server, clock, tmp_path, client, new_page):
        pumps = Pumps(server, clock, tmp_path)
        pumps.release("hot", watch=["temperature"], roll_back=False)
        verdict = pumps.run_until("hot", "failed")
        with pytest.raises(Conflict, match="now halted"):
            unaware = {"reason": "looked fine", "wave": 0, "halted": False}
            client.connection.call("POST", "/rollouts/hot/gates/override", json=unaware)

        page = new_page()
        page.goto("/rollouts")
        page.get_by_role("row").filter(has_text="Halted").get_by_role("link", name="hot").click()
        expect(page.get_by_role("alert", name="A gate halted this release")).to_contain_text(
            verdict["summary"]
        )
        gates = page.get_by_role("region", name="Health gates")
        expect(gates.get_by_role("button", name="temperature Failed")).to_have_attribute(
            "aria-pressed", "true"
        )
        expect(gates.get_by_role("img", name="temperature, updated devices against the rest")).to_be_visible()
        expect(gates).to_contain_text("Updated (8 devices)The rest (72 devices)")
        assert_accessible(page)
        gates.get_by_role("button", name="Failures Clear").click()
        expect(gates).to_contain_text("Updated (0 of 8 devices)0%")

        page.get_by_role("button", name="Roll back").click()
        page.get_by_role("button", name="Roll back 8 devices").click()
        expect(page.get_by_role("heading", name="hot-rollback")).to_be_visible()
        pumps.live(HOUR // 4)
        assert np.all(pumps.runs == "good")
        page.get_by_role("link", name="hot", exact=True).click()
        expect(page.get_by_text("done on 8 of 8 devices")).to_be_visible()
        expect(page.get_by_role("button", name="Roll back")).to_be_hidden()

    def test_an_override_needs_a_reason_and_keeps_it(self, server, clock, tmp_path, client, page):
        pumps = Pumps(server, clock, tmp_path)
        pumps.release("hot", watch=["temperature"], roll_back=False)
        pumps.run_until("hot", "failed")
        page.goto("/rollouts/view/hot")
        go_on = button(more(page, "Override the gates"), "Go on to 72 more devices")
        expect(go_on).to_be_disabled()
        page.get_by_label("Why it is safe").fill(MARKUP)
        go_on.click()
        expect(page.get_by_text("overrode the gates in wave 1")).to_contain_text(MARKUP)
        assert client.rollouts.get("hot")["status"] == "running"
