import random
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest

from fleetward import times
from fleetward.errors import Invalid
from fleetward.files.stamps import parse_stamps


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%S.%f%z",
        "%Y-%m-%d %H:%M",
        "%Y/%m/%d",
        "%Y%m%dT%H%M%S%z",
        "%Y%m%d%H%M%S",
        "%d.%m.%y %H:%M:%S,%f",
        "%d/%m/%Y, %I:%M:%S %p",
        "%m/%d/%Y %I:%M\u202f%p",
        "%d-%b-%Y %H:%M:%S UTC",
        "%a, %d %b %Y %H:%M:%S %z",
        "%A, %B %d, %Y %H:%M",
    ],
)
def test_spellings_agree_with_strptime(spelling):
    rng = random.Random(spelling)
    zones = [timezone(timedelta(minutes=15 * quarters)) for quarters in range(-48, 57)]
    cells = [
        datetime.fromtimestamp(rng.uniform(0, 3e9), rng.choice(zones)).strftime(spelling) for _ in range(500)
    ]
    moments = [datetime.strptime(cell, spelling) for cell in cells]  # noqa: DTZ007
    expected = [
        times.from_datetime(moment if moment.tzinfo else moment.replace(tzinfo=UTC)) for moment in moments
    ]
    stamps = parse_stamps(pa.array(cells), day_first=not spelling.startswith("%m"))
    assert stamps.form.all() and stamps.time.tolist() == expected


@pytest.mark.parametrize(
    "cell",
    ["1772625600.5", "1772625600500", "1772625600500000", "1772625600500000999", "46085.500005787037"],
)
def test_numbers_are_times_by_their_size(cell, read):
    assert read(f"ts,a\n{cell},1\n")[0][2] == "2026-03-04 12:00:00.500000"


def test_what_is_no_time_is_refused():
    cells = [
        "",
        "2026-02-29",
        "2026-13-01",
        "2026-03-04 25:00",
        "2026-03-04 12",
        "2026-03-04 12:00 CET",
        "12:00",
    ]
    cells += [
        "1.7E+12",
        "12.5",
        "1.2.3",
        "2026-03-04 13:00 PM",
        "2026-03-04T12:00+25:00",
        "-1772625600",
        "1 " * 99,
    ]
    assert not parse_stamps(pa.array(cells), True).form.any()


def test_the_last_row_can_settle_the_order_of_dates(read, small_pieces):
    text = "date,a\n" + "03/04/2026 10:00,1\n" * 100
    assert read(text + "03/14/2026 10:00,1\n")[0][2] == "2026-03-04 10:00:00"
    assert read(text + "14/03/2026 10:00,1\n")[0][2] == read(text, dates="dmy")[0][2] == "2026-04-03 10:00:00"
    with pytest.raises(Invalid, match="line 2: '03/04/2026 10:00' could be 3 April or March 4; pass --dates"):
        read(text)
    with pytest.raises(Invalid, match=r"line 103: .* not a date with the day first"):
        read(text + "14/03/2026 10:00,1\n03/14/2026 10:00,1\n")


def test_times_without_an_offset_ask_for_a_zone(read):
    text = "time,a\n2026-03-04T12:00+01:00,1\n2026-03-04 13:00,2\n"
    with pytest.raises(Invalid, match=r"line 3: .* pass --timezone") as refusal:
        read(text, timezone=None)
    assert refusal.value.details == {"line": 3, "needs": "timezone"}
    assert [row[2] for row in read(text, timezone="+10:00")] == ["2026-03-04 11:00:00", "2026-03-04 03:00:00"]
    assert read("Time (UTC),a\n2026-03-04 13:00,2\n", timezone=None)[0][2] == "2026-03-04 13:00:00"


@pytest.mark.parametrize("minutes", [10, 60])
@pytest.mark.parametrize("order", ["by time", "by device", "newest first"])
@pytest.mark.parametrize(
    ("zone", "start"), [("Europe/Berlin", "2026-10-24T20:00Z"), ("America/Havana", "2026-11-01T00:00Z")]
)
def test_a_repeated_hour_is_resolved_by_order(read, small_pieces, zone, start, order, minutes):
    moments = [datetime.fromisoformat(start) + timedelta(minutes=m) for m in range(0, 600, minutes)]
    rows = [(device, moment) for moment in moments for device in "abc"]
    rows = {"by time": rows, "by device": sorted(rows), "newest first": rows[::-1]}[order]
    text = "".join(f"{device},{moment.astimezone(ZoneInfo(zone)):%F %T},1\n" for device, moment in rows)
    assert read("device,time,a\n" + text, timezone=zone) == [(d, "a", f"{m:%F %T}", 1) for d, m in rows]


def test_a_skipped_hour_is_refused_with_an_offset_that_works(read):
    text = "time,a\n2010-10-03 01:00,1\n2010-10-03 02:00,2\n"
    with pytest.raises(Invalid, match=r"line 3: .* never happened .* --timezone UTC\+10:00"):
        read(text, timezone="Australia/Sydney")
    assert read(text, timezone="UTC+10:00")[1][2] == "2010-10-02 16:00:00"
