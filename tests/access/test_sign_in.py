import httpx
import pytest

PASSWORD = "correct horse battery"


@pytest.fixture
def browser(server):
    with httpx.Client(base_url=f"{server.url}/api/v1", timeout=120) as http:
        yield http


def test_a_user_signs_in_and_any_change_signs_them_out(client, browser):
    client.users.add("Night-Shift", "viewer", PASSWORD)
    wrong = [
        browser.post("/auth/session", json={"name": name, "password": "x"})
        for name in ("night-shift", "nobody")
    ]
    assert [(answer.status_code, answer.text) for answer in wrong] == [(401, wrong[0].text)] * 2
    cookie = browser.post("/auth/session", json={"name": "NIGHT-shift", "password": PASSWORD}).headers[
        "set-cookie"
    ]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie
    assert [
        browser.get("/devices").status_code,
        browser.post("/devices", json={"name": "a"}).status_code,
    ] == [200, 403]
    client.users.change("night-shift", role="operator")
    assert browser.get("/devices").status_code == 401
    browser.post("/auth/session", json={"name": "night-shift", "password": PASSWORD})
    assert browser.put("/password", json={"current": "wrong", "new": PASSWORD * 2}).status_code == 401
    assert browser.put("/password", json={"current": PASSWORD, "new": PASSWORD * 2}).status_code == 204
    assert (
        browser.post("/auth/session", json={"name": "night-shift", "password": PASSWORD * 2}).json()["role"]
        == "operator"
    )


def test_a_users_password_hash_is_no_key(server, client, browser):
    client.users.add("sso", "admin")
    assert browser.post("/auth/session", json={"name": "sso", "password": " "}).status_code == 401
    assert (
        httpx.post(f"{server.url}/write", auth=("user:sso", ""), content="m,device=a v=1").status_code == 401
    )


def test_a_link_works_once_and_another_sites_page_cannot_use_the_session(server, client, browser):
    link = client.keys.sign_in_link().partition("#link=")[2]
    assert browser.get("/devices", headers={"Cookie": f"fleetward_session={link}"}).status_code == 401
    assert [browser.post("/auth/session", json={"link": link}).status_code for _ in range(2)] == [200, 401]
    for origin, status in [("http://127.0.0.1:1", 403), ("null", 403), (server.url, 201)]:
        assert browser.post("/devices", json={"name": "a"}, headers={"Origin": origin}).status_code == status
    session = browser.cookies["fleetward_session"]
    browser.delete("/auth/session")
    assert browser.get("/devices", headers={"Cookie": f"fleetward_session={session}"}).status_code == 401


def test_a_body_is_capped_before_it_is_read(server, client, browser):
    assert browser.post("/devices", content=b"x" * 100_000).status_code == 401
    assert "sign_in_size" in browser.post("/auth/session", content=b"x" * 100_000).text
    assert "sign_in_size" in browser.post("/auth/session", content=iter([b"x" * 100_000])).text
