"""MQTT clients for tests: paho, and a bare socket for what paho would not send."""

import queue
import socket
from contextlib import contextmanager

import paho.mqtt.client as paho
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from fleetward.access import Access
from fleetward.fleet import Fleet
from fleetward.storage import Storage

PATIENCE = 60


def key_for(server, role, device=None):
    def issue(tx):
        if device:
            server[Fleet].devices.ensure(tx, [device])
        return server[Access].issue_key(tx, device or role.value, role, device)

    return server[Storage].state.run(issue)


def stored(server, device, metric):
    """The values of a series, by time in milliseconds."""
    with server.http() as http:
        query = {"device": device, "metric": metric, "every": "raw", "from": "2001-01-01", "to": "2100-01-01"}
        answer = http.get("/api/v1/series", params=query)
    series = [] if answer.status_code == 404 else answer.raise_for_status().json()["series"]
    return [pair for each in series for pair in zip(each["time"], each["value"], strict=True)]


def values(server, device, metric):
    return [value for _, value in stored(server, device, metric)]


def properties(packet, **fields):
    made = Properties(getattr(PacketTypes, packet))
    for name, value in fields.items():
        setattr(made, name, value)
    return made


class Paho:
    """Each method waits for the server's answer."""

    def __init__(
        self, server, client_id="", key=None, version=4, keep=False, will=None, websocket=False, **options
    ):
        self.client = client = paho.Client(
            paho.CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if version == 5 else not keep,
            protocol=paho.MQTTProtocolVersion(version),
            transport="websockets" if websocket else "tcp",
            reconnect_on_failure=False,
            manual_ack=options.pop("manual_ack", False),
        )
        self._answers, self._messages, self._endings = queue.Queue(), queue.Queue(), queue.Queue()
        client.username_pw_set(*(key or server.key).split(":"))
        if will:
            client.will_set(**will)
        client.on_connect = lambda _c, _u, *answer: self._answers.put(answer)
        client.on_publish = client.on_subscribe = client.on_unsubscribe = lambda _c, _u, _id, *answer: (
            self._answers.put(answer)
        )
        client.on_message = lambda _c, _u, message: self._messages.put(message)
        client.on_disconnect = lambda _c, _u, _flags, *answer: self._endings.put(answer)
        if version == 5:
            options = {
                "clean_start": not keep,
                "properties": properties("CONNECT", SessionExpiryInterval=600 * keep),
                **options,
            }
        client.connect(server.host, server.http_port if websocket else server.mqtt_port, **options)
        client.loop_start()
        flags, self.connack, self.properties = self._answers.get(timeout=PATIENCE)
        self.resumed = flags.session_present

    def publish(self, topic, payload=b"", **options):
        """Returns the reason's name and its text."""
        self.client.publish(topic, payload, **{"qos": 1, **options})
        reason, detail = self._answers.get(timeout=PATIENCE)
        return str(reason), getattr(detail, "ReasonString", "")

    def subscribe(self, topic_filter, **options):
        self.client.subscribe(topic_filter, **options or {"qos": 1})
        return not self._answers.get(timeout=PATIENCE)[0][0].is_failure

    def unsubscribe(self, topic_filter):
        self.client.unsubscribe(topic_filter)
        self._answers.get(timeout=PATIENCE)

    def receive(self):
        return self._messages.get(timeout=PATIENCE)

    def received(self):
        """What has come so far."""
        return [self._messages.get() for _ in range(self._messages.qsize())]

    def payloads(self, count):
        return [self.receive().payload for _ in range(count)]

    def wait_until_closed(self):
        return self._endings.get(timeout=PATIENCE)

    def vanish(self):
        self.client.socket().shutdown(socket.SHUT_RDWR)
        self.wait_until_closed()

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()


def field(value):
    data = value.encode() if isinstance(value, str) else value
    return len(data).to_bytes(2) + data


def packet(header, body=b""):
    length, size = bytearray(), len(body)
    while size > 127:
        length.append(size & 127 | 128)
        size >>= 7
    return bytes([header, *length, size]) + body


def publish(topic, payload, packet_id=1, version=4):
    head = field(topic) + (packet_id.to_bytes(2) if packet_id else b"") + b"\0" * (version == 5)
    return packet(
        0x32 if packet_id else 0x30, head + (payload.encode() if isinstance(payload, str) else payload)
    )


def puback(packet_id):
    return 0x40, packet_id.to_bytes(2)


def connect(client_id, key, version=4, keep_alive=0):
    head = field("MQTT") + bytes([version, 0xC2]) + keep_alive.to_bytes(2) + b"\0" * (version == 5)
    return packet(0x10, head + b"".join(map(field, [client_id, *key.split(":")])))


class Bare:
    def __init__(self, connection):
        self.socket, self.send = connection, connection.sendall
        self._file = connection.makefile("rb")

    def read(self):
        """The next packet's first byte and body, or None once the connection has closed."""
        try:
            header, size, shift = self._file.read(1), 0, 0
            while (byte := self._file.read(1)) >= b"\x80":
                size, shift = size | (byte[0] & 127) << shift, shift + 7
            return (header[0], self._file.read(size | byte[0] << shift)) if byte else None
        except ConnectionResetError:
            return None

    def rest(self):
        return list(iter(self.read, None))


@contextmanager
def bare(server, client_id="bare", key=None, **options):
    """Connected, unless `client_id` is None."""
    with socket.create_connection((server.host, server.mqtt_port), timeout=PATIENCE) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        peer = Bare(connection)
        with peer._file:
            if client_id is not None:
                peer.send(connect(client_id, key or server.key, **options))
                header, body = peer.read()
                assert (header, body[1]) == (0x20, 0)
            yield peer
