"""The words of a notification: one notice in full, or many as one digest."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from fleetward import times
from fleetward.alarms.lifecycle import Severity

_NAMES_SHOWN = 10
_LINES_SHOWN = 20


@dataclass(frozen=True, slots=True)
class Notice:
    """`topic` is what notices share to be counted together, such as `overheating raised`."""

    topic: str
    body: str
    severity: Severity
    time: int
    device: str | None = None
    good_news: bool = False


@dataclass(frozen=True, slots=True)
class Message:
    title: str
    body: str
    severity: Severity
    good_news: bool = False


def compose(notices: Sequence[Notice]) -> Message:
    topics: dict[tuple[str, Severity], list[Notice]] = defaultdict(list)
    for notice in sorted(notices, key=lambda notice: (notice.good_news, -notice.severity.rank, notice.time)):
        topics[notice.topic, notice.severity].append(notice)
    groups = list(topics.values())
    first = groups[0][0]
    if len(notices) == 1:
        title, body = _headline(groups[0]), f"{first.body}\n{_moment(first.time)}".strip()
    else:
        others = len(notices) - len(groups[0])
        title = _headline(groups[0]) + (f", and {others:,} more" if others else "")
        lines = [_paragraph(group) for group in groups[:_LINES_SHOWN]]
        if left_out := sum(map(len, groups[_LINES_SHOWN:])):
            lines.append(f"And {left_out:,} more.")
        body = "\n\n".join(lines)
    # A title becomes a mail header, so it is one line whatever a device or a model put in it.
    return Message(" ".join(title.split()), body, first.severity, first.good_news)


def _devices(group: Sequence[Notice]) -> list[str]:
    return list(dict.fromkeys(notice.device for notice in group if notice.device is not None))


def _headline(group: Sequence[Notice]) -> str:
    devices = _devices(group)
    headline = f"[{group[0].severity}] {group[0].topic}"
    if devices:
        headline += f" on {devices[0]}" if len(devices) == 1 else f" on {len(devices):,} devices"
    return headline + (f" ({len(group):,} times)" if len(group) > max(len(devices), 1) else "")


def _paragraph(group: Sequence[Notice]) -> str:
    lines = [f"{_headline(group)}, from {_moment(group[0].time)}"]
    lines += [
        "- " + ": ".join(filter(None, [notice.device, notice.body]))
        for notice in group[:_NAMES_SHOWN]
        if notice.device or notice.body
    ]
    if len(group) > _NAMES_SHOWN:
        lines.append(f"- and {len(group) - _NAMES_SHOWN:,} more")
    return "\n".join(lines)


def _moment(instant: int) -> str:
    return f"{times.to_datetime(instant):%Y-%m-%d %H:%M:%S} UTC"
