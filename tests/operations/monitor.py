"""A heartbeat monitor on loopback, which notes the `paths` that it is asked for."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


@contextmanager
def monitoring():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            listener.paths.append(self.path)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as listener:
        listener.paths = []
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        yield listener
        listener.shutdown()
