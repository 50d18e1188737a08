import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import RSAKey

from tests.support import ServerThread

KEY, OTHER_KEY = (RSAKey.generate_key(2048, {"kid": "1"}) for _ in range(2))


class Provider(BaseHTTPRequestHandler):
    """Discovery, keys, and a token endpoint that hands back the code as the ID token."""

    def do_GET(self):
        issuer = f"http://127.0.0.1:{self.server.server_port}"
        endpoints = {
            name: f"{issuer}/{name}" for name in ("authorization_endpoint", "token_endpoint", "jwks_uri")
        }
        self.answer(
            {"keys": [KEY.as_dict(False)]} if self.path == "/jwks_uri" else {"issuer": issuer, **endpoints}
        )

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        assert form["code_verifier"]
        self.answer({"access_token": "a", "token_type": "Bearer", "id_token": form["code"]})

    def answer(self, document):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with HTTPServer(("127.0.0.1", 0), Provider) as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        issuer = f"http://127.0.0.1:{provider.server_port}"
        with ServerThread(
            tmp_path_factory.mktemp("data"), oidc_issuer=issuer, oidc_client_secret="s"
        ) as running:
            running.client().users.add("known@example.test", "operator")
            yield running
        provider.shutdown()


def sign_in(server, key=KEY, same_browser=True, **changes):
    with httpx.Client(base_url=f"{server.url}/api/v1/auth", timeout=120) as browser:
        asked = dict(parse_qsl(urlsplit(browser.get("/oidc").headers["location"]).query))
        claims = {
            "iss": server.settings.oidc_issuer,
            "sub": "1",
            "aud": asked["client_id"],
            "nonce": asked["nonce"],
            "iat": int(time.time()),
            "exp": int(time.time()) + 600,
            "email": "Known@example.test",
            "email_verified": True,
        }
        code = jwt.encode({"alg": "RS256", "kid": "1"}, claims | changes, key)
        if not same_browser:
            browser.cookies.clear()
        back = browser.get(asked["redirect_uri"], params={"code": code, "state": asked["state"]})
        return unquote(back.headers["location"]), browser.get("/session").json()


def test_a_known_user_gets_their_role(server):
    assert sign_in(server) == ("/", {"name": "known@example.test", "role": "operator", "is_user": True})


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"email": "other@example.test"}, "not a user"),
        ({"email_verified": False}, "no verified"),
        ({"same_browser": False}, "did not confirm"),
        ({"key": OTHER_KEY}, "did not confirm"),
        ({"aud": "another application"}, "did not confirm"),
        ({"nonce": "replayed"}, "did not confirm"),
        ({"exp": 1}, "did not confirm"),
    ],
)
def test_anyone_else_is_told_why_not(server, changes, cause):
    landed, session = sign_in(server, **changes)
    assert cause in landed and "error" in session
