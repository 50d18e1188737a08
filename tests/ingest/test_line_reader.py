import random

import pytest

from tests.ingest.reading import NOW, read_lines, values

NS = NOW * 1_000


def escape(text, special):
    return "".join("\\" + letter if letter in special else letter for letter in text)


def spell(value):
    if isinstance(value, str):
        return '"' + escape(value, '"\\') + '"'
    return f"{value}i" if type(value) is int else str(value)


def test_random_points_come_back_as_they_were_written():
    rng, lines, expected = random.Random(3), [], []

    def word():
        return "w" + "".join(rng.choices("ab, =é", k=rng.randrange(4))) + "z"

    for _ in range(1_000):
        measurement, device, time = word(), word(), NOW - rng.randrange(10**9)
        text = "".join(rng.choices('a "\\,=\n', k=rng.randrange(6)))
        choices = [
            rng.uniform(-1e9, 1e9),
            round(rng.random(), 2),
            rng.randrange(-(2**63), 2**63),
            7,
            text,
            True,
            False,
        ]
        fields = {word(): rng.choice(choices) for _ in range(rng.randrange(1, 4))}
        written = ",".join(f"{escape(key, ', =')}={spell(value)}" for key, value in fields.items())
        lines.append(f"{escape(measurement, ', ')},device={escape(device, ', =')} {written} {time}999")
        expected.append([(device, f"{measurement}.{key}", time, value) for key, value in fields.items()])
    assert read_lines("\n".join(lines)) == expected


def test_any_bytes_are_read_or_refused():
    rng = random.Random(4)
    pieces = [
        b"m",
        b",device=a",
        b" ",
        b"v=",
        b"1",
        b'"',
        b"\\",
        b"\n",
        b",",
        b"=",
        b"\xff",
        b"\r",
        b"#",
        b"-",
    ]
    for _ in range(300):
        body = b"".join(rng.choices(pieces, k=rng.randrange(40)))
        assert all(unit for unit in read_lines(body))


def test_a_big_whole_number_loses_its_leading_zeros_and_text_keeps_them():
    [line] = read_lines('m,device=a n=-0009007199254740993i,s="007"')
    assert values(line) == {"m.n": -9007199254740993, "m.s": "007"}


def test_other_tags_keep_series_apart_in_any_order():
    units = read_lines(
        f"cpu,zone=a,device=d,core=0 use=1 {NS}\ncpu,core=0,zone=a,device=d use=2 {NS}\ncpu,device=d use=3"
    )
    assert list(map(values, units)) == [
        {"cpu.use{core=0,zone=a}": 1},
        {"cpu.use{core=0,zone=a}": 2},
        {"cpu.use": 3},
    ]


def test_comments_blank_lines_and_windows_line_ends_are_passed_over():
    units = read_lines(f"\ufeff# export\r\n\r\n  m,device=d a=t,b=FALSE,c=5u,d=.5 {NS}\r\nm,device=d e=1\r\n")
    assert list(map(values, units)) == [{"m.a": True, "m.b": False, "m.c": 5, "m.d": 0.5}, {"m.e": 1}]


@pytest.mark.parametrize(("precision", "size"), [("u", 1), ("ms", 10**3), ("s", 10**6), ("h", 3_600 * 10**6)])
def test_precisions(precision, size):
    assert read_lines(f"m,device=d v=1 {NOW // size}", precision) == [[("d", "m.v", NOW, 1)]]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("m,device=d", "expected `measurement"),
        ("m,device=d v=", "expected `measurement"),
        ("m,device v=1", "`,tag=value` pairs"),
        ("m,host=d v=1", "no tag 'device' names the device"),
        ("m,device=a/b v=1", "a/b"),
        ("m,device=d v=on", "text goes in double quotes"),
        ("m,device=d v=1.5i", "not a finite number"),
        ('m,device=d v="open', "quoted value does not end"),
        ("m,device=d v=1 soon", "not a whole number"),
        ("m,device=d v=1 " + "9" * 30, "fits 64 bits"),
        (f"m,device=d v=1 {NOW // 10**6}", "looks like seconds; pass precision=s"),
        ("m,device=d first=2", "more than once without a time"),
    ],
)
def test_a_bad_line_is_named_and_the_others_are_kept(line, cause):
    first, refused, last = read_lines(f"m,device=d first=1\n\n{line}\nm,device=d last=3")
    assert refused.startswith("line 3: ")
    assert cause in refused
    assert (values(first), values(last)) == ({"m.first": 1}, {"m.last": 3})
