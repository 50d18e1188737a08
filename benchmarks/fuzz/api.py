"""Has schemathesis generate requests for the native API, and collects the answers of 500 and above."""

import json
import random
import re
import tempfile
import time
from collections import Counter
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import httpx
import hypothesis
import psutil
import requests
import schemathesis
import schemathesis.errors
from hypothesis.errors import Unsatisfiable
from schemathesis.core.control import SkipTest

from benchmarks.fuzz.surroundings import surroundings
from tests.support import KEY, ServerProcess

#: Only these get generated input, so that a new area which connects to what it is given is left out.
#: Before adding such an area, have `Surroundings.confine` replace its addresses.
AREAS = re.compile(
    r"/api/v1/(alarms|artifacts|audit|auth/methods|auth/session|backtests|baselines|blocks|commands|dashboards"
    r"|device-types|devices|events|exports|groups|history|imports|ingest|keys|latest|lists|mapping|metrics"
    r"|models|notifications/mutes|password|provision|query|refused|retention|rollout|selections|series"
    r"|sign-in-links|signing-keys|telemetry|time|users|watched-metrics"
    r"|backups|configuration|nodes|notifications/routes|sinks|sources)"
)
#: Every kind of thing exists under this name, so that requests get past "not found".
NAME = "known"
EXAMPLES_AT_A_TIME = 5

_NAMING = {"device", "group", "metric", "model", "selection", "devices", "query", "artifact", "reference"}
_NAMING |= {"table", "source"}
_AWKWARD = {
    int: [0, -1, 2**31, 2**32, 2**63 - 1, 2**63, -(2**63) - 1, 10**30],
    float: [0.0, -1.0, 1e-300, 1e18, 1e308, -1e308],
    str: ["", " ", "\0", "a\ud800", "x" * 70_000, "0001-01-01", "9999-12-31T23:59:59-23:00", "9" * 30 + "d"],
}
_MODEL = {
    "name": NAME,
    "blocks": {
        "in": {"type": "measurement", "metric": NAME},
        "hot": {"type": "threshold", "value": 1, "inputs": {"value": "in"}},
        "warn": {"type": "raise_alarm", "name": NAME, "inputs": {"create": "hot.breached"}},
    },
}

schemathesis.serializer.alias("application/vnd.apache.arrow.stream", "application/octet-stream")


def furnish(http, around):
    """Puts back whatever generated requests have deleted."""
    for method, path, body in [
        ("PUT", "/retention", {}),
        ("POST", "/telemetry", [{"device": NAME, NAME: 2.5}]),
        ("PATCH", f"/devices/{NAME}/shadow", {"state": {"desired": {"a": 1}}}),
        ("POST", "/groups", {"name": NAME, "query": "*"}),
        ("PUT", f"/lists/{NAME}", {"names": [NAME]}),
        ("PUT", f"/device-types/{NAME}", {}),
        ("PUT", f"/dashboards/{NAME}", {}),
        ("PUT", f"/rollout-templates/{NAME}", {}),
        ("PUT", f"/models/{NAME}", {"document": _MODEL, "mode": "production"}),
        ("POST", f"/artifacts?filename={NAME}&version=1", {}),
        ("POST", "/rollouts", {"name": NAME, "selection": "*", "document": {"a": 1}, "continuous": True}),
        ("POST", "/commands", {"name": NAME, "selection": "*"}),
        ("POST", "/alarms", {"device": NAME, "name": NAME}),
        ("PUT", f"/notifications/routes/{NAME}", {"url": around.webhook}),
        ("POST", "/sources", {"name": NAME, "table": NAME, "url": around.database}),
        ("POST", "/sinks", {"name": NAME, "table": "summed", "source": NAME}),
    ]:
        http.request(method, f"/api/v1{path}", json=body)


def vary(value, rng, awkwardness, key=None):
    """Swaps some names for the known one, and some values for awkward ones of their type."""
    if key in _NAMING and rng.random() < 0.8:
        known = "*" if key in ("selection", "devices", "query") else NAME
        return [known] if isinstance(value, list) else known
    if isinstance(value, dict):
        return {name: vary(each, rng, awkwardness, name) for name, each in value.items()}
    if isinstance(value, list):
        return [vary(each, rng, awkwardness) for each in value]
    if type(value) in _AWKWARD and rng.random() < awkwardness:
        return rng.choice(_AWKWARD[type(value)])
    return value


class Run:
    def __init__(self, server, around, seed):
        self._server, self._around, self._rng = server, around, random.Random(seed)
        self._session = requests.Session()
        self._session.trust_env = False
        self.statuses, self.failures = Counter(), {}

    def try_out(self, operation, mode):
        @hypothesis.seed(self._rng.random())
        @hypothesis.settings(
            max_examples=EXAMPLES_AT_A_TIME,
            database=None,
            deadline=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(operation.as_strategy(generation_mode=mode))
        def send_each(case):
            self._send(case)
            for _ in range(3):
                self._send(self._varied(case))

        try:
            send_each()
        except (Unsatisfiable, SkipTest):
            assert mode is schemathesis.GenerationMode.NEGATIVE, f"no valid request for {operation.label}"

    def come_back_from_provider(self):
        """The OpenID routes are not in the schema. No redirect is followed."""
        texts = [*(text[:2_000] for text in _AWKWARD[str] if text.isascii()), "é", "a.b.c"]
        for _ in range(EXAMPLES_AT_A_TIME * 4):
            with httpx.Client(base_url=f"{self._server.url}/api/v1/auth", timeout=120) as browser:
                state = dict(parse_qsl(urlsplit(browser.get("/oidc").headers["location"]).query))["state"]
                names = self._rng.sample(["code", "state", "error", "error_description", "iss"], 2)
                query = {"state": state, "code": "a"} | {name: self._rng.choice(texts) for name in names}
                self._note(browser.get("/oidc/callback", params=query).status_code, "OpenID callback", query)

    def _varied(self, case):
        rng, awkwardness = self._rng, self._rng.choice([0, 0.15, 0.5])
        numbered = {"alarm", "command", "backtest", "version", "mute", "message_id"}
        path = {
            name: rng.choice([1, 1, 1, *_AWKWARD[int][:: rng.choice([1, 9])]]) if name in numbered else NAME
            for name in case.path_parameters or {}
        }
        query = {
            name: value[:2_000] if isinstance(value, str) else value
            for name, value in vary(dict(case.query or {}), rng, awkwardness).items()
        }
        body = vary(case.body, rng, awkwardness) if case.media_type == "application/json" else case.body
        return case.operation.Case(
            path_parameters=path, query=query, body=body, media_type=case.media_type, headers=case.headers
        )

    def _send(self, case):
        if case.operation.path.endswith("/demo-devices") and isinstance(case.body, dict):
            case.body["count"] = min(count, 50) if type(count := case.body.get("count", 50)) is int else count
        case.body = self._around.confine(case.operation.path, case.body)
        try:
            request = case.as_transport_kwargs(self._server.url, headers={"Authorization": f"Bearer {KEY}"})
            answer = self._session.request(**request, allow_redirects=False, timeout=120)
        except (ValueError, TypeError, schemathesis.errors.SerializationError):
            return  # HTTP cannot carry it
        except requests.RequestException as error:
            status = type(error).__name__
        else:
            status = answer.status_code
        self._note(status, case.operation.label, [case.path_parameters, case.query, case.body])

    def _note(self, status, label, sent):
        self.statuses[status] += 1
        if not isinstance(status, int) or status >= 500:
            self._session.close()  # the server closes the connection after a 500
            sent = re.sub(r"x{100,}", "x…", json.dumps(sent, default=repr))
            if label not in self.failures:
                print(status, label, sent[:600], flush=True)
            self.failures[label] = sent


def run(seconds, seed, only=""):
    """Goes round the operations until the CPU time is up. Returns the run, the operations and that time."""
    with (
        tempfile.TemporaryDirectory() as folder,
        surroundings(Path(folder, "theirs.db"), NAME) as around,
        ServerProcess(Path(folder, "data"), env={"FLEETWARD_OIDC_ISSUER": around.issuer}) as server,
        server.http() as http,
    ):
        http.timeout = httpx.Timeout(600)
        schema = schemathesis.openapi.from_dict(http.get("/api/v1/openapi.json").json())
        wanted = [each.ok() for each in schema.get_all_operations() if re.search(only, each.ok().label)]
        operations = [each for each in wanted if AREAS.match(each.path)]
        print("left out:", [each.label for each in wanted if each not in operations], flush=True)
        operations.sort(key=lambda operation: operation.method.upper() == "DELETE")
        found, process = Run(server, around, seed), psutil.Process(server.process.pid)

        def spent():
            return time.process_time() + sum(process.cpu_times()[:2])

        began = spent()
        while spent() - began < seconds:
            for mode in (schemathesis.GenerationMode.POSITIVE, schemathesis.GenerationMode.NEGATIVE):
                furnish(http, around)
                found.come_back_from_provider()
                for operation in operations:
                    found.try_out(operation, mode)
                print(f"{mode.value}: {spent() - began:.0f} s, {found.statuses}", flush=True)
        return found, operations, spent() - began
