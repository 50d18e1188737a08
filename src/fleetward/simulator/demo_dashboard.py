"""The dashboard that the demo opens with."""

from typing import Any


def _panel(kind: str, title: str, place: tuple[int, ...], *traces: dict[str, str], **more: Any) -> Any:
    return {
        "kind": kind,
        "title": title,
        "place": dict(zip("xywh", place, strict=True)),
        "traces": traces,
        **more,
    }


_SPEED = {"metric": "rotations"}
_TURNED = {"metric": "total_rotations", "agg": "increase", "label": "Rotations made"}
_HEAT = {"metric": "temperature"}
_PEAK = {**_HEAT, "agg": "max"}

DASHBOARD = {
    "title": "Pumps",
    "query": "thingGroupNames:pumps",
    "variables": ["attributes.category", "attributes.site", "device"],
    "range": "now-1h",
    "panels": [
        _panel(
            "chart",
            "Speed and temperature by category, per minute",
            (0, 0, 9, 7),
            _SPEED,
            _HEAT,
            by="attributes.category",
            every="1m",
            bands=False,
        ),
        _panel("top", "Hottest pumps", (9, 0, 3, 7), _PEAK, by="device", top=8),
        _panel("value", "Average speed", (0, 7, 3, 2), _SPEED, compare=True),
        _panel("value", "Average temperature", (3, 7, 3, 2), _HEAT, compare=True),
        _panel("value", "Peak temperature", (6, 7, 3, 2), _PEAK, compare=True),
        _panel("value", "Rotations made", (9, 7, 3, 2), _TURNED, compare=True),
        _panel("chart", "Temperature, with its range", (0, 9, 6, 5), _HEAT, every="1m"),
        _panel("table", "Sites", (6, 9, 6, 5), _SPEED, _HEAT, _TURNED, by="attributes.site"),
    ],
}
