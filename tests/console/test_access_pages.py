import re
import threading
import time
from http.server import ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from playwright.sync_api import expect

from tests.access.test_openid_connect import KEY, Provider
from tests.console.browser import assert_accessible, open_page, settle
from tests.support import ServerThread

PASSWORD = "correct horse battery"


def test_an_admin_adds_a_viewer_who_signs_in_and_is_signed_out_when_deleted(page, new_page, client):
    client.devices.add("pump-1")
    page.goto("/access")
    page.get_by_role("button", name="Add user").click()
    page.get_by_label("Name").fill("night-shift")
    page.get_by_label("Password").fill(PASSWORD)
    assert_accessible(page)
    page.keyboard.press("Enter")
    expect(page.get_by_role("cell", name="Viewer")).to_be_visible()

    viewer = new_page(key=None)
    viewer.goto("/devices")
    viewer.get_by_label("Name").fill("night-shift")
    viewer.get_by_label("Password").fill("a wrong password")
    viewer.keyboard.press("Enter")
    expect(viewer.get_by_role("alert")).to_be_visible()
    viewer.get_by_label("Password").fill(PASSWORD)
    viewer.keyboard.press("Enter")
    expect(viewer.get_by_role("link", name="pump-1")).to_be_visible()
    expect(viewer.get_by_role("button", name="Add device")).to_have_count(0)

    page.get_by_role("button", name="Change night-shift").click()
    page.get_by_label("Password").fill(PASSWORD + " staple")
    client.users.change("night-shift", "operator")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("operator")
    page.keyboard.press("Escape")

    page.get_by_role("button", name="Delete night-shift").click()
    page.get_by_role("button", name="Delete 1 user").click()
    expect(viewer.get_by_role("heading", name="Sign in")).to_be_visible()
    page.get_by_role("tab", name="Audit log").click()
    expect(page.get_by_role("cell", name="night-shift", exact=True)).to_be_visible()


def test_a_new_key_works_until_it_is_revoked(page, server):
    page.goto("/access/keys")
    page.get_by_role("button", name="New key").click()
    page.get_by_label("Name").fill("wall screen")
    page.keyboard.press("Enter")
    with server.http(page.get_by_role("dialog").locator("pre").inner_text()) as http:
        assert http.get("/api/v1/devices").status_code == 200
        page.get_by_role("button", name="Done").click()
        row = page.get_by_role("row", name="wall screen")
        row.get_by_role("button", name="Revoke").click()
        page.get_by_role("button", name="Revoke 1 key").click()
        expect(row).to_have_count(0)
        assert http.get("/api/v1/devices").status_code == 401


#: The words of every control that changes something.
CHANGES = re.compile(
    r"^(New|Add|Edit|Delete|Import|Upload|Save|Send|Connect|Start|Make|Raise|Acknowledge|Clear|Mute$|Unmute|Pause|Cancel"
    r"|Change |Write|Describe|Copy|Activate|Backtest$|Run$|Revert|Test|Trust|Review|Revoke)"
)


def test_a_viewer_is_offered_no_change_and_is_refused_nothing(new_page, client):
    call = client.connection.call
    client.devices.add("pump", type="pump")
    call("POST", "/telemetry", json={"device": "pump", "heat": 1})
    call("POST", "/alarms", json={"device": "pump", "name": "hot"})
    call("POST", "/commands", json={"selection": {"query": "*"}, "name": "reboot"})
    call("POST", "/groups", json={"name": "south"})
    call("PUT", "/lists/few", json={"names": ["pump"]})
    call("PUT", "/mappings/plain", json={"topic": "plain/{device}"})
    call("PUT", "/notifications/routes/off", json={"url": "json://127.0.0.1:1/never", "enabled": False})
    call("POST", "/notifications/mutes", json={"duration": "1h"})
    client.dashboards.save(
        "hall", {"title": "Hall", "panels": [{"title": "Heat", "traces": [{"metric": "heat"}]}]}
    )
    client.models.save(
        {"name": "read", "blocks": {"heat": {"type": "measurement", "metric": "heat"}}}, mode="draft"
    )
    client.rollouts.create("reboot", "*", document={"a": 1})

    page, refused = new_page(call("POST", "/keys", json={"name": "wall", "role": "viewer"})["token"]), []
    page.on("response", lambda answer: answer.status == 403 and refused.append(answer.url))
    page.goto("/")
    for path in (
        *("/", "/dashboards", "/dashboards/hall", "/models", "/models/new", "/models/edit/read"),
        *(
            "/rollouts",
            "/rollouts/view/reboot",
            "/rollouts/watched",
            "/alarms?open=1",
            "/alarms/mutes",
            "/access",
        ),
        *(
            f"/devices{tab}"
            for tab in ("", "/groups", "/lists", "/types", "/metrics", "/commands", "/import")
        ),
        *(f"/devices/view/pump?tab={tab}" for tab in ("shadow", "alarms", "updates")),
        *(
            f"/settings{tab}"
            for tab in ("", "/mappings", "/mapping/plain", "/databases", "/notifications", "/retention")
        ),
    ):
        page.evaluate("path => history.pushState(null, '', path)", path)
        settle(page)
        for role in ("button", "link"):
            assert page.get_by_role(role, name=CHANGES).all_inner_texts() == [], path
    page.get_by_role("tab", name="Server").click()
    expect(page.get_by_role("region", name="1 node")).to_contain_text("Coordinator")
    assert refused == []


class Agreeing(Provider):
    """Signs everyone in as the same person, at once."""

    def do_GET(self):
        asked = dict(parse_qsl(urlsplit(self.path).query))
        if not asked:
            return super().do_GET()
        now, issuer = int(time.time()), f"http://127.0.0.1:{self.server.server_port}"
        claims = {"iss": issuer, "sub": "1", "aud": asked["client_id"], "nonce": asked["nonce"], "iat": now}
        claims |= {"exp": now + 600, "email": "known@example.test", "email_verified": True}
        back = {"code": jwt.encode({"alg": "RS256", "kid": "1"}, claims, KEY), "state": asked["state"]}
        self.send_response(302)
        self.send_header("Location", f"{asked['redirect_uri']}?{urlencode(back)}")
        return self.end_headers()


def test_openid_connect_says_why_it_refuses_and_returns_to_the_page_that_was_asked_for(browser, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Agreeing) as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        issuer = f"http://127.0.0.1:{provider.server_port}"
        with ServerThread(tmp_path, oidc_issuer=issuer, oidc_client_secret="s") as server:
            page = open_page(browser, server.url)
            page.goto("/devices/groups")
            page.get_by_role("link", name="Sign in with your organisation").click()
            expect(page.get_by_role("alert")).to_contain_text("not a user")
            server.client().users.add("known@example.test", "operator")
            page.get_by_role("link", name="Sign in with your organisation").click()
            expect(page.get_by_text("No groups yet")).to_be_visible()
            page.context.close()
        provider.shutdown()
