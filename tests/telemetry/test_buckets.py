from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest

from fleetward.errors import Invalid, LimitExceeded
from fleetward.telemetry.buckets import Step
from fleetward.times import DAY, HOUR, MINUTE, SECOND, format_instant, parse_instant, to_datetime

UTC = ZoneInfo("UTC")

# Changes of an hour, of half an hour, at midnight both ways, just after midnight, and of a whole day.
CLOCK_CHANGES = [
    ("Europe/Berlin", "2026-03-29"),
    ("Europe/Berlin", "2026-10-25"),
    ("Australia/Lord_Howe", "2026-04-04"),
    ("Australia/Lord_Howe", "2026-10-03"),
    ("America/Havana", "2026-03-08"),
    ("America/Havana", "2026-11-01"),
    ("America/Sao_Paulo", "2018-02-18"),
    ("Pacific/Apia", "2011-12-30"),
    ("Asia/Kathmandu", "2026-01-01"),
    ("UTC", "1969-12-31"),
]
BUCKET_OF = {
    "15m": lambda local: (local.date(), local.hour, local.minute // 15),
    "1h": lambda local: (local.date(), local.hour),
    "2h": lambda local: (local.date(), local.hour // 2),
    "12h": lambda local: (local.date(), local.hour // 12),
    "1d": lambda local: local.date(),
    "1w": lambda local: local.date() - timedelta(local.weekday()),
    "1mo": lambda local: (local.year, local.month),
}


def edges_by_watching_the_clock(every, zone, start, end):
    edges, before = [], None
    for instant in range(start - 15 * MINUTE, end, 15 * MINUTE):
        local = to_datetime(instant).astimezone(zone)
        bucket = BUCKET_OF[every](local)
        strikes = every == "15m" or (every == "1h" and (local.minute == 0 or bucket != before))
        if before is not None and (strikes or bucket > before):
            edges.append(instant)
        before = bucket if every == "1h" or before is None else max(before, bucket)
    return edges


@pytest.mark.parametrize(("zone", "day"), CLOCK_CHANGES)
def test_edges_follow_the_local_clock(zone, day):
    zone, start, end = ZoneInfo(zone), parse_instant(day) - 8 * DAY, parse_instant(day) + 8 * DAY
    for every in BUCKET_OF:
        step = Step.parse(every)
        edges = step.edges(start, end, zone).tolist()
        assert edges[0] <= start < edges[1]
        assert edges[-2] < end <= edges[-1]
        assert [edge for edge in edges if start <= edge < end] == edges_by_watching_the_clock(
            every, zone, start, end
        )
        for instant in range(start + 7 * DAY, start + 10 * DAY, 50 * MINUTE):
            assert step.floor(instant, zone) == max(edge for edge in edges if edge <= instant)


def test_quarters_and_years_are_calendar_ones():
    instant = parse_instant("2026-08-17")
    assert format_instant(Step.parse("3mo").floor(instant, UTC)) == "2026-07-01T00:00:00Z"
    assert format_instant(Step.parse("1y").floor(instant, ZoneInfo("Asia/Tokyo"))) == "2025-12-31T15:00:00Z"


@pytest.mark.parametrize(
    ("span", "name"),
    [(SECOND, "1ms"), (HOUR, "5s"), (DAY, "2m"), (7 * DAY, "15m"), (31 * DAY, "1h"), (365 * DAY, "12h")],
)
def test_the_shortest_round_step_is_chosen(span, name):
    assert Step.fitting(span, 1000).name == name


def test_an_automatic_step_keeps_to_hourly_roll_ups_in_india():
    edges = Step.fitting(365 * DAY, 1000).edges(0, 365 * DAY, ZoneInfo("Asia/Kolkata"))
    assert not (edges % HOUR).any()


@pytest.mark.parametrize("text", ["", "0", "soon", "-1m", "0mo", "1.5mo", "nan"])
def test_a_bad_step_names_good_ones(text):
    with pytest.raises(Invalid, match="1mo"):
        Step.parse(text)


def test_too_many_buckets_are_refused_before_any_is_made():
    with pytest.raises(LimitExceeded, match="query_buckets"):
        Step.parse("1ms").edges(0, 3650 * DAY, UTC)
