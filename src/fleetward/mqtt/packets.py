"""MQTT 3.1.1 and 5 packets to and from bytes, free of I/O."""

from dataclasses import dataclass
from enum import IntEnum

from fleetward import times
from fleetward.limits import Limit
from fleetward.mqtt.wire import (
    V3,
    V5,
    Cursor,
    Properties,
    Property,
    ProtocolError,
    Reason,
    check_size,
    encode_properties,
    malformed,
    sized,
    varint,
)

PACKET_SIZE = Limit("mqtt_packet_size", 1 << 20, "bytes in an MQTT packet")
CONNECT_SIZE = Limit("mqtt_connect_size", 65_536, "bytes in an MQTT CONNECT, its will included")
SUBSCRIPTIONS = Limit("mqtt_subscriptions", 1_000, "subscriptions in an MQTT session, or filters in a packet")

PING = b"\xc0\x00"
PONG = b"\xd0\x00"

_VERSIONS = {("MQIsdp", 3): V3, ("MQTT", 4): V3, ("MQTT", 5): V5}
_V3_CONNACK_CODES = {
    Reason.SUCCESS: 0,
    Reason.UNSUPPORTED_VERSION: 1,
    Reason.BAD_CLIENT_ID: 2,
    Reason.UNAVAILABLE: 3,
    Reason.QUOTA_EXCEEDED: 3,
    Reason.BAD_PASSWORD: 4,
    Reason.NOT_AUTHORIZED: 5,
}
_FORWARDED = (
    Property.PAYLOAD_FORMAT,
    Property.CONTENT_TYPE,
    Property.RESPONSE_TOPIC,
    Property.CORRELATION_DATA,
    Property.USER,
)


class Header(IntEnum):
    """A packet's first byte. PUBLISH keeps flags in the low half."""

    CONNECT = 0x10
    CONNACK = 0x20
    PUBLISH = 0x30
    PUBACK = 0x40
    SUBSCRIBE = 0x82
    SUBACK = 0x90
    UNSUBSCRIBE = 0xA2
    UNSUBACK = 0xB0
    PINGREQ = 0xC0
    DISCONNECT = 0xE0


@dataclass(frozen=True, slots=True)
class Message:
    topic: str
    payload: bytes
    qos: int = 0
    retain: bool = False
    properties: bytes = b""  # those that MQTT 5 subscribers get unchanged
    expires: int | None = None

    @property
    def size(self) -> int:
        """Roughly the memory that holding it takes."""
        return 300 + len(self.topic) + len(self.payload) + len(self.properties)

    def has_expired(self, now: int) -> bool:
        return self.expires is not None and self.expires <= now


@dataclass(frozen=True, slots=True)
class Will:
    topic: str
    payload: bytes
    qos: int
    retain: bool
    properties: Properties

    @property
    def delay(self) -> int:
        """In seconds."""
        return int(self.properties.get(Property.WILL_DELAY, 0))

    def to_message(self, now: int) -> Message:
        return _message(self.topic, self.payload, self.qos, self.retain, self.properties, now)


@dataclass(frozen=True, slots=True)
class Connect:
    client_id: str
    clean: bool
    keep_alive: int
    user: str | None
    password: bytes | None
    will: Will | None
    properties: Properties


@dataclass(frozen=True, slots=True)
class Subscription:
    qos: int
    no_local: bool = False
    keep_retain: bool = False


def measure(buffer: bytes | bytearray, limit: Limit) -> tuple[int, int] | None:
    """Where the first packet's body starts and ends, or None until all of it has come."""
    size = 0
    for at in range(1, min(len(buffer), 5)):
        size |= (buffer[at] & 127) << 7 * (at - 1)
        if buffer[at] < 128:
            end = at + 1 + size
            check_size(limit, end)
            return (at + 1, end) if end <= len(buffer) else None
    if len(buffer) >= 5:
        raise malformed("its length takes more than four bytes")
    return None


def read_version(cursor: Cursor) -> int:
    """Reads the start of a CONNECT."""
    protocol = cursor.text(), cursor.number(1)
    if protocol not in _VERSIONS:
        raise ProtocolError(Reason.UNSUPPORTED_VERSION, "the protocol is neither MQTT 3.1.1 nor MQTT 5")
    return _VERSIONS[protocol]


def read_connect(cursor: Cursor, version: int) -> Connect:
    flags, keep_alive, properties = cursor.number(1), cursor.number(2), cursor.properties(version)
    client_id, will, will_qos = cursor.text(), None, flags >> 3 & 3
    if flags & 1 or will_qos == 3 or (flags & 0x38 and not flags & 4):
        raise malformed("the CONNECT's flags contradict each other")
    if flags & 4:
        will_properties = cursor.properties(version)
        will = Will(cursor.text(), cursor.binary(), min(will_qos, 1), bool(flags & 32), will_properties)
    user = cursor.text() if flags & 128 else None
    password = cursor.binary() if flags & 64 else None
    if cursor.left:
        raise malformed("the CONNECT goes on past its last field")
    if 0 in (properties.get(Property.RECEIVE_MAXIMUM), properties.get(Property.MAXIMUM_PACKET_SIZE)):
        raise ProtocolError(
            Reason.PROTOCOL_ERROR, "a receive maximum or packet size of 0 lets nothing through"
        )
    return Connect(client_id, bool(flags & 2), keep_alive, user, password, will, properties)


def read_publish(header: int, body: bytes, version: int, now: int) -> tuple[Message, int]:
    """Returns the message and its packet id, which is 0 at QoS 0."""
    cursor, qos = Cursor(body), header >> 1 & 3
    if qos == 3:
        raise malformed("there is no QoS 3")
    if qos == 2:
        raise ProtocolError(Reason.UNSUPPORTED_QOS, "QoS 2 is not supported; publish at QoS 1")
    topic, packet_id = cursor.text(), _packet_id(cursor) if qos else 0
    properties = cursor.properties(version)
    if Property.TOPIC_ALIAS in properties:
        raise ProtocolError(Reason.BAD_TOPIC_ALIAS, "topic aliases are not supported")
    return _message(topic, cursor.take(cursor.left), qos, bool(header & 1), properties, now), packet_id


def read_subscribe(body: bytes, version: int) -> tuple[int, list[tuple[str, Subscription, int]]]:
    """Returns the packet id and, for each filter, its options and its retain handling."""
    cursor = Cursor(body)
    packet_id = _packet_id(cursor)
    wanted: list[tuple[str, Subscription, int]] = []
    if Property.SUBSCRIPTION_ID in cursor.properties(version):
        raise ProtocolError(Reason.NO_SUBSCRIPTION_IDS, "subscription identifiers are not supported")
    while cursor.left or not wanted:
        topic_filter, options = cursor.text(), cursor.number(1)
        if options & 3 == 3 or options >= (0x30 if version == V5 else 3):
            raise malformed("a subscription's options are out of range")
        subscription = Subscription(min(options & 3, 1), bool(options & 4), bool(options & 8))
        wanted.append((topic_filter, subscription, options >> 4))
        check_size(SUBSCRIPTIONS, len(wanted))
    return packet_id, wanted


def read_unsubscribe(body: bytes, version: int) -> tuple[int, list[str]]:
    cursor = Cursor(body)
    packet_id, _, filters = _packet_id(cursor), cursor.properties(version), [cursor.text()]
    while cursor.left:
        filters.append(cursor.text())
        check_size(SUBSCRIPTIONS, len(filters))
    return packet_id, filters


def read_disconnect(body: bytes, version: int) -> tuple[int, Properties]:
    cursor = Cursor(body)
    return cursor.number(1) if cursor.left else 0, cursor.properties(version) if cursor.left else {}


def connack(version: int, reason: Reason, resumed: bool, properties: Properties) -> bytes:
    """Empty where MQTT 3.1.1 has no code for the reason."""
    if version == V5:
        return _packet(Header.CONNACK, bytes([resumed, reason]) + _block(encode_properties(properties)))
    return (
        _packet(Header.CONNACK, bytes([resumed, _V3_CONNACK_CODES[reason]]))
        if reason in _V3_CONNACK_CODES
        else b""
    )


def publish(version: int, message: Message, now: int, packet_id: int = 0, duplicate: bool = False) -> bytes:
    """At QoS 1 if there is a packet id."""
    head = sized(message.topic) + (packet_id.to_bytes(2) if packet_id else b"")
    if version == V5:
        properties = message.properties
        if message.expires is not None:
            seconds = max(0, -((now - message.expires) // times.SECOND))
            properties += encode_properties({Property.MESSAGE_EXPIRY: seconds})
        head += _block(properties)
    return _packet(
        Header.PUBLISH | duplicate << 3 | bool(packet_id) << 1 | message.retain, head + message.payload
    )


def puback(version: int, packet_id: int, reason: Reason = Reason.SUCCESS, text: str = "") -> bytes:
    detail = bytes([reason]) + _explanation(text) if version == V5 and reason else b""
    return _packet(Header.PUBACK, packet_id.to_bytes(2) + detail)


def suback(version: int, packet_id: int, codes: list[int], text: str = "") -> bytes:
    detail = _explanation(text) + bytes(codes) if version == V5 else bytes(min(code, 0x80) for code in codes)
    return _packet(Header.SUBACK, packet_id.to_bytes(2) + detail)


def unsuback(version: int, packet_id: int, codes: list[Reason]) -> bytes:
    return _packet(Header.UNSUBACK, packet_id.to_bytes(2) + (bytes([0, *codes]) if version == V5 else b""))


def disconnect(version: int, reason: Reason, text: str) -> bytes:
    """Empty in MQTT 3.1.1, where a server can only close."""
    return _packet(Header.DISCONNECT, bytes([reason]) + _explanation(text)) if version == V5 else b""


def _message(topic: str, payload: bytes, qos: int, retain: bool, properties: Properties, now: int) -> Message:
    if not properties:
        return Message(topic, payload, qos, retain)
    forwarded = encode_properties({key: properties[key] for key in _FORWARDED if key in properties})
    lifetime = properties.get(Property.MESSAGE_EXPIRY)
    return Message(
        topic, payload, qos, retain, forwarded, now + lifetime * times.SECOND if lifetime else None
    )


def _packet_id(cursor: Cursor) -> int:
    if not (packet_id := cursor.number(2)):
        raise malformed("a packet id cannot be 0")
    return packet_id


def _explanation(text: str) -> bytes:
    return _block(encode_properties({Property.REASON_TEXT: text}) if text else b"")


def _block(data: bytes) -> bytes:
    return varint(len(data)) + data


def _packet(header: int, body: bytes) -> bytes:
    return header.to_bytes() + varint(len(body)) + body
