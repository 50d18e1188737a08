"""An MQTT client so bare that its own time hardly counts."""

import json
import socket
import threading

from tests.mqtt.peers import connect, field, packet, publish

PUBLISH, PUBACK = 3, 4


class Device:
    def __init__(self, port, name, key, note=lambda _: None):
        self._note = note
        self._socket = socket.create_connection(("127.0.0.1", port), timeout=60)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._incoming = self._socket.makefile("rb")
        assert self._exchange(connect(name, key)) == b"\0\0"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._incoming.close()
        self._socket.close()

    def _read(self):
        kind, size, shift = self._incoming.read(1)[0] >> 4, 0, 0
        while True:
            [byte] = self._incoming.read(1)
            size, shift = size | (byte & 127) << shift, shift + 7
            if byte < 128:
                return kind, self._incoming.read(size)

    def _exchange(self, data):
        self._socket.sendall(data)
        return self._read()[1]

    def ping(self):
        self._exchange(packet(0xC0))

    def subscribe(self, *filters):
        granted = self._exchange(packet(0x82, b"\0\1" + b"".join(field(each) + b"\0" for each in filters)))
        assert granted[2:] == bytes(len(filters))

    def prepare(self, messages, retain=False):
        """Returns a function that sends `(topic, JSON)` pairs at QoS 1, and waits for each PUBACK."""
        payloads = [json.dumps(body).encode() for _, body in messages]
        packets = [
            publish(topic, payload, number % 65_535 + 1)
            for number, ((topic, _), payload) in enumerate(zip(messages, payloads, strict=True))
        ]
        data = b"".join(bytes([each[0] | retain]) + each[1:] for each in packets)

        def send():
            self._note(b"[%b]" % b",".join(payloads))
            if len(data) < 60_000:
                self._socket.sendall(data)
            else:
                threading.Thread(target=self._socket.sendall, args=[data]).start()
            assert self._incoming.read(4 * len(packets))[::4] == bytes([PUBACK << 4]) * len(packets)

        return send

    def receive(self, count=1):
        """The payloads of the next messages."""
        payloads = []
        while len(payloads) < count:
            kind, body = self._read()
            if kind == PUBLISH:
                payloads.append(body[2 + int.from_bytes(body[:2]) :])
        return payloads

    def ask(self, topic, body):
        """Publishes, and returns the next message."""
        self._note(payload := json.dumps(body).encode())
        self._socket.sendall(publish(topic, payload, 0))
        self._note(answer := self.receive()[0])
        return json.loads(answer)
