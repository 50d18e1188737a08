"""MQTT's building blocks: numbers, text, properties and reason codes."""

from enum import IntEnum
from typing import Any

from fleetward.limits import Limit

PROPERTIES_SIZE = Limit("mqtt_properties_size", 16_384, "bytes of properties in an MQTT 5 packet")

V3, V5 = 4, 5


class Reason(IntEnum):
    SUCCESS = 0x00
    LEAVE_WITH_WILL = 0x04
    NO_SUBSCRIBERS = 0x10
    NO_SUBSCRIPTION = 0x11
    UNSPECIFIED = 0x80
    MALFORMED = 0x81
    PROTOCOL_ERROR = 0x82
    REFUSED = 0x83
    UNSUPPORTED_VERSION = 0x84
    BAD_CLIENT_ID = 0x85
    BAD_PASSWORD = 0x86
    NOT_AUTHORIZED = 0x87
    UNAVAILABLE = 0x88
    BUSY = 0x89
    SHUTTING_DOWN = 0x8B
    BAD_AUTHENTICATION_METHOD = 0x8C
    KEEP_ALIVE_TIMEOUT = 0x8D
    TAKEN_OVER = 0x8E
    BAD_FILTER = 0x8F
    BAD_TOPIC = 0x90
    BAD_TOPIC_ALIAS = 0x94
    TOO_LARGE = 0x95
    QUOTA_EXCEEDED = 0x97
    BAD_PAYLOAD = 0x99
    UNSUPPORTED_QOS = 0x9B
    NO_SHARED_SUBSCRIPTIONS = 0x9E
    NO_SUBSCRIPTION_IDS = 0xA1


class Property(IntEnum):
    PAYLOAD_FORMAT = 1
    MESSAGE_EXPIRY = 2
    CONTENT_TYPE = 3
    RESPONSE_TOPIC = 8
    CORRELATION_DATA = 9
    SUBSCRIPTION_ID = 11
    SESSION_EXPIRY = 17
    ASSIGNED_CLIENT_ID = 18
    AUTHENTICATION_METHOD = 21
    AUTHENTICATION_DATA = 22
    REQUEST_PROBLEMS = 23
    WILL_DELAY = 24
    REQUEST_RESPONSE = 25
    REASON_TEXT = 31
    RECEIVE_MAXIMUM = 33
    TOPIC_ALIAS_MAXIMUM = 34
    TOPIC_ALIAS = 35
    MAXIMUM_QOS = 36
    USER = 38
    MAXIMUM_PACKET_SIZE = 39
    SUBSCRIPTION_IDS_AVAILABLE = 41
    SHARED_SUBSCRIPTIONS_AVAILABLE = 42


#: The bytes in each property that is a number of fixed size.
_WIDTHS = {1: 1, 2: 4, 17: 4, 23: 1, 24: 4, 25: 1, 33: 2, 34: 2, 35: 2, 36: 1, 39: 4, 41: 1, 42: 1}
_BINARY = (Property.CORRELATION_DATA, Property.AUTHENTICATION_DATA)

#: USER, which may repeat, has a list of pairs.
Properties = dict[Property, Any]


class ProtocolError(Exception):
    """Ends the connection. An MQTT 5 client is told the reason and the text."""

    def __init__(self, reason: Reason, text: str) -> None:
        super().__init__(text)
        self.reason = reason
        self.text = text


def malformed(text: str) -> ProtocolError:
    return ProtocolError(Reason.MALFORMED, f"malformed packet: {text}")


def check_size(limit: Limit, amount: int) -> None:
    if amount > limit.value:
        raise ProtocolError(Reason.TOO_LARGE, limit.exceeded().message)


class Cursor:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0

    @property
    def left(self) -> int:
        return len(self._data) - self._at

    def take(self, size: int) -> bytes:
        field = self._data[self._at : self._at + size]
        if len(field) < size:
            raise malformed("it ends in the middle of a field")
        self._at += size
        return field

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def varint(self) -> int:
        value = 0
        for shift in (0, 7, 14, 21):
            byte = self.number(1)
            value |= (byte & 127) << shift
            if byte < 128:
                return value
        raise malformed("a length takes more than four bytes")

    def binary(self) -> bytes:
        return self.take(self.number(2))

    def text(self) -> str:
        try:
            text = self.binary().decode()
        except UnicodeDecodeError:
            raise malformed("text is not UTF-8") from None
        if "\0" in text:
            raise malformed("text holds a null character")
        return text

    def properties(self, version: int) -> Properties:
        found: Properties = {}
        if version < V5:
            return found
        inner = Cursor(self.take(self.varint()))
        check_size(PROPERTIES_SIZE, inner.left)
        while inner.left:
            try:
                key = Property(code := inner.varint())
            except ValueError:
                raise malformed(f"a client sends no property {code}") from None
            if key is Property.USER:
                found.setdefault(key, []).append((inner.text(), inner.text()))
            elif key in found:
                raise ProtocolError(Reason.PROTOCOL_ERROR, f"the property {key.name} comes twice")
            elif key in _WIDTHS:
                found[key] = inner.number(_WIDTHS[key])
            elif key is Property.SUBSCRIPTION_ID:
                found[key] = inner.varint()
            else:
                found[key] = inner.binary() if key in _BINARY else inner.text()
        return found


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def sized(value: bytes | str) -> bytes:
    data = value.encode() if isinstance(value, str) else value
    return len(data).to_bytes(2) + data


def encode_properties(properties: Properties) -> bytes:
    """Without the length that goes before them."""
    parts = []
    for key, value in properties.items():
        if key is Property.USER:
            parts += [bytes([key]) + sized(name) + sized(text) for name, text in value]
        else:
            parts.append(bytes([key]) + (value.to_bytes(_WIDTHS[key]) if key in _WIDTHS else sized(value)))
    return b"".join(parts)
