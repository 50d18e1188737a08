"""Makes a Fleetward server on loopback behave more like AWS: quotas, throttling and an index that lags."""

import http.client
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from fleetward.aws import routes
from tests.aws_account.throttle import Throttle


class Proxy(ThreadingHTTPServer):
    """Writes to shadows and attributes are acknowledged at once and take effect `lag` seconds later.

    A new thing is kept out of searches for as long. `refuse(operation, labels)` may return a status and an
    error's name. `log` holds the operation and the labels of each call that was let through.
    """

    request_queue_size = 128

    def __init__(self, server, lag=0.1, build_time=0.2):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.behind, self.lag, self.build_time = server, lag, build_time
        self.throttle, self.log = Throttle(), []
        self.refuse = lambda operation, labels: None
        self.indexing = False
        self._built_at, self._created = 0, {}
        self._lock = threading.Lock()
        self._late = ThreadPoolExecutor(1)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self._late.shutdown()
        self.server_close()

    def settle(self):
        self._late.submit(int).result()

    def things_of(self, operation):
        return [labels["thingName"] for called, labels in self.log if called == operation]

    def answer(self, method, path, headers, body):
        service = headers["Authorization"].split("/")[3]
        route, labels = routes.find(service, method, path.partition("?")[0]) or (None, {})
        operation = route.operation if route else "ListFleetMetrics" if "fleet-metrics" in path else path
        now = time.monotonic()
        with self._lock:
            if not self.throttle.allows(operation, now):
                return _error(400 if service == routes.CONTROL else 429, "ThrottlingException")
            if refusal := self.refuse(operation, labels):
                return _error(*refusal)
            self.log.append((operation, labels))
        if operation in ("SearchIndex", "DescribeIndex", "CreateDynamicThingGroup"):
            if not self.indexing:
                return _error(404, "ResourceNotFoundException")
            if now < self._built_at:
                building = (200, {}, b'{"indexStatus": "BUILDING"}')
                return building if operation == "DescribeIndex" else _error(400, "IndexNotReadyException")
        if operation == "SearchIndex" and json.loads(body).get("maxResults", 0) > 100:
            return _error(400, "InvalidRequestException")
        if operation in ("UpdateThingShadow", "UpdateThing"):
            self._late.submit(self._forward, method, path, headers, body, now + self.lag)
            return 200, {}, b"{}"
        if operation == "CreateThing":
            self._created[labels["thingName"]] = now
        status, answer_headers, answer = self._forward(method, path, headers, body)
        if status == 200 and operation == "UpdateIndexingConfiguration":
            self.indexing = json.loads(body)["thingIndexingConfiguration"]["thingIndexingMode"] != "OFF"
            self._built_at = now + self.build_time
        if status == 200 and operation == "SearchIndex":
            page = json.loads(answer)
            page["things"] = [
                thing for thing in page["things"] if self._created.get(thing["thingName"], 0) + self.lag < now
            ]
            answer = json.dumps(page).encode()
        return status, answer_headers, answer

    def _forward(self, method, path, headers, body, at=0):
        time.sleep(max(0, at - time.monotonic()))
        connection = http.client.HTTPConnection(self.behind.host, self.behind.http_port, timeout=60)
        try:
            # The Host header goes on unchanged, since it is signed.
            connection.request(method, path, body or None, dict(headers))
            response = connection.getresponse()
            kept = {name: value for name, value in response.getheaders() if name.lower().startswith("x-amzn")}
            return response.status, kept, response.read()
        finally:
            connection.close()


def _error(status, name):
    return status, {"x-amzn-ErrorType": name}, json.dumps({"message": f"the proxy says {name}"}).encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers, body = self.server.answer(self.command, self.path, self.headers, request)
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def log_message(self, *_):
        pass
