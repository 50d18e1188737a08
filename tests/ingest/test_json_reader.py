import json
import math
import random
import struct

import pytest

from fleetward import times
from fleetward.ingest import JsonReader
from fleetward.ingest.layout import EVENTS, POSTED_TELEMETRY, Layout
from tests.ingest.reading import NOW, read_json, values

MS = NOW // 1_000


def flatten(value, path=None):
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from flatten(inner, key if path is None else f"{path}.{key}")
    elif value is not None:
        yield path, value


def refuse_constant(name):
    raise ValueError(name)


def twin(payload, arrival):
    """What a payload of untimed or soundly timed records holds, or None if it is not JSON records."""
    try:
        parsed = json.loads(payload.decode(), parse_constant=refuse_constant)
    except ValueError:
        return None
    records = parsed if isinstance(parsed, list) else [parsed]
    if not all(isinstance(record, dict) for record in records):
        return None
    return [
        ("d", metric, record["ts"] * 1_000 if "ts" in record else arrival, value)
        for record in records
        for metric, value in flatten({key: inner for key, inner in record.items() if key != "ts"})
    ]


def random_value(rng, depth):
    choice = rng.randrange(9 if depth < 3 else 7)
    if choice == 7:
        return [random_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    if choice == 8:
        return random_record(rng, depth + 1)
    double = struct.unpack("d", rng.randbytes(8))[0]
    text = "".join(rng.choices('ab"\\/\n é€😀{}[],:0', k=rng.randrange(6)))
    scalars = [
        round(rng.uniform(-99, 99), 2),
        rng.random(),
        rng.randrange(-(10**20), 10**20) >> rng.randrange(66),
    ]
    return [*scalars, double if math.isfinite(double) else 0, text, rng.random() < 0.5, None][choice]


def random_record(rng, depth=0):
    keys = rng.sample(["a", "bc", "température", 'q"uote', "x y", "[", ",", "k1", "k2"], rng.randrange(4))
    return {key: random_value(rng, depth) for key in keys}


def random_payload(rng):
    rows = [random_record(rng) | {"ts": MS - rng.randrange(10**6)} for _ in range(rng.randrange(4))]
    document = random_record(rng) if rng.random() < 0.5 else rows
    style = rng.choice([{}, {"separators": (",", ":")}, {"indent": 1}])
    return json.dumps(document, ensure_ascii=rng.random() < 0.5, **style).encode()


def test_it_agrees_with_a_plain_reading_of_random_messages():
    rng, reader = random.Random(1), JsonReader()
    for _ in range(20):
        payloads = [random_payload(rng) for _ in range(100)]
        expected = [twin(payload, NOW + number) for number, payload in enumerate(payloads)]
        assert read_json(*payloads, reader=reader) == expected


def test_damaged_json_is_refused_and_its_neighbours_are_not():
    rng, payloads = random.Random(2), []
    for _ in range(4_000):
        damaged = bytearray(json.dumps(random_record(rng)).encode())
        at = rng.randrange(len(damaged))
        damaged[at : at + rng.randrange(3)] = rng.choices(b'{}[]",:\\ 0.e-u\xff\n', k=rng.randrange(2))
        payloads += [bytes(damaged), b'{"fine":1}']
    units = read_json(*payloads)
    assert all(values(unit) == {"fine": 1} for unit in units[1::2])
    for number, (payload, unit) in enumerate(zip(payloads, units, strict=True)):
        if (expected := twin(payload, NOW + number)) is None:
            assert isinstance(unit, str), payload
        elif isinstance(unit, list):
            assert unit == expected
        else:
            assert "malformed JSON at" not in unit, payload


@pytest.mark.parametrize(
    "text",
    [
        "0.00000000123456789",
        "9007199254740992",
        "9007199254740993.0",
        "1e23",
        "2.2250738585072011e-308",
        "-0.0",
        "1E+2",
    ],
)
def test_numbers_are_read_exactly(text):
    assert values(read_json(f'{{"v":{text}}}')[0]) == {"v": float(text)}


def test_text_and_huge_whole_numbers_come_through_verbatim():
    sent = {
        "a": "840380235174088834",
        "b": "241408E4",
        "c": "0123",
        "d": 840380235174088834,
        "e": -(2**53) - 1,
    }
    assert values(read_json(json.dumps(sent))[0]) == sent


def test_a_byte_order_mark_and_a_c_strings_null_are_passed_over():
    assert values(read_json(b'\xef\xbb\xbf{"v":1}\r\n\0')[0]) == {"v": 1}


@pytest.mark.parametrize(
    ("field", "time"),
    [
        (f'"ts":{MS - 5}', NOW - 5_000),
        (f'"ts":{MS}.123', NOW + 123),
        (f'"ts":"{MS}"', NOW),
        ('"ts":"2026-06-01T13:00:00.5+02:00"', NOW - times.HOUR + 500_000),
        ('"ts":"2026-06-01T11:00:00.123456789Z"', NOW - times.HOUR + 123_456),
        ('"ts":"2026-06-01 11:00:00"', NOW - times.HOUR),
        ('"ts":null', NOW),
        ('"age":90.5', NOW - 90_500_000),
    ],
)
def test_ways_of_telling_the_time(field, time):
    assert read_json(f'{{"v":1,{field}}}') == [[("d", "v", time, 1)]]


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (f'{{"v":1,"ts":{MS // 1_000}}}', "before 2000 as milliseconds, and looks like seconds"),
        (f'{{"v":1,"ts":{MS * 1_000}}}', "over a day ahead as milliseconds, and looks like microseconds"),
        (f'{{"v":1,"ts":{MS * 1_000_000}}}', "looks like nanoseconds"),
        ('{"v":1,"ts":12345}', "check the device's clock"),
        ('{"v":1,"ts":"2027-06-01T00:00:00Z"}', "over a day ahead"),
        ('{"v":1,"ts":"noon"}', "neither a number nor ISO 8601"),
        ('{"v":1,"ts":"' + " " * 1_000_000 + '"}', "neither a number nor ISO 8601"),
        ('{"v":1,"ts":true}', "neither a number nor ISO 8601"),
        ('{"v":1,"age":-1}', "seconds since the reading"),
        (f'{{"v":1,"age":1,"ts":{MS}}}', "two times"),
        ('[{"v":1},{"w":1},{"v":2}]', "row 3: 'v' comes more than once without a time"),
        ('{"a.b":1,"a":{"b":2}}', "'a.b' comes more than once"),
        ('{"v":NaN}', "'NaN' is not a finite number"),
        ('{"v":1e999}', "'1e999' is not a finite number"),
        ('{"v":1,}', "malformed JSON at byte 8"),
        ('{"v":[1', "breaks off after 7 bytes"),
        ("", "the payload is empty"),
        ("21.5", "expected a JSON object"),
        (b'{"v":"\xff"}', "not UTF-8"),
        ('{"v":"\\ud800"}', "not UTF-8"),
        ("[" * 10_000, "message_depth"),
        ("[" + "1," * 1_600_000 + "1]", "ingest_items"),
        (json.dumps([{f"k{number}": 1} for number in range(6_000)]), "message_fields"),
        (json.dumps({f"k{number}": 1 for number in range(6_000)}), "message_fields"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_refusal_names_its_cause(payload, cause):
    refused, neighbour = read_json(payload, '{"v":"é"}')
    assert cause in refused
    assert values(neighbour) == {"v": "é"}


def test_untimed_values_of_different_devices_or_messages_are_apart():
    rows = '[{"device":"a","v":1},{"device":7,"v":2}]'
    first, second = read_json(rows, rows, layout=POSTED_TELEMETRY, device=None)
    assert first == [("a", "v", NOW, 1), ("7", "v", NOW, 2)]
    assert second[0] == ("a", "v", NOW + 1, 1)


def test_an_event_keeps_its_whole_record():
    event = {"type": "door_opened", "ts": MS, "by": {"badge": 7}}
    kept, untyped = read_json(json.dumps([event]), '{"text":"hello"}', layout=EVENTS)
    assert kept == [("d", "door_opened", NOW, event)]
    assert "'type', which says what happened, is missing" in untyped


def test_a_local_time_in_the_repeated_hour_is_the_one_nearer_its_arrival():
    layout = Layout("m", time_field="Time", age_field=None, timezone="Europe/Berlin")
    for utc in ("2025-10-26T00:30:00Z", "2025-10-26T01:30:00Z"):
        instant = times.parse_instant(utc)
        [[reading]] = read_json('{"Time":"2025-10-26T02:30:00","v":1}', layout=layout, arrival=instant + 5)
        assert reading[2] == instant
