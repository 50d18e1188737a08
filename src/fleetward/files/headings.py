"""What a column's heading says about its role, however it is spelled."""

import re

_ID = "(name|id|identifier|serial|number|no|eui)?s?"
# Best first: of several columns that could name the device, the one that matches earliest does.
_DEVICE = [
    re.compile(pattern)
    for pattern in ("(device|thing)(name)?s?", f"(device|thing|controller){_ID}|deveui|clientid")
]
_MAYBE_DEVICE = [
    re.compile(pattern)
    for pattern in (
        "names?",
        f"(serial|imei|host|asset|machine|meter|gateway|node|vehicle|station|sensor){_ID}|mac(address)?|sn",
        "ids?|identifier|(unit|site)(id|name)|site",
    )
]
_TIME = re.compile(
    "(event|local|utc|unix|epoch|reading|sample|measurement)?"
    "(ts|t|time|timestamp|date|datetime|dateandtime|epoch|datum|zeit|(created|recorded|measured|received)(at)?)"
    "(utc|gmt|local|s|ms|us|ns)?"
)
_METRIC = re.compile("(metric|field|variable|parameter|key|signal|channel|tag|measurement|measure)(name)?")
_STATE = re.compile(
    "state|status|mode|alarm|error|fault|event|message|note|comment|text|quality|flag|version|firmware|"
    "direction|condition|weather|type"
)


def _letters(heading: str) -> str:
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", heading[:200].lower())


def device_rank(heading: str) -> int | None:
    """Lower is likelier to head device names; None is not at all."""
    letters = _letters(heading)
    return next((rank for rank, form in enumerate(_DEVICE + _MAYBE_DEVICE) if form.fullmatch(letters)), None)


def device_columns(headings: list[str]) -> list[int]:
    """The positions of the headings that may stand over device names, likeliest first."""
    ranks = [(device_rank(heading), position) for position, heading in enumerate(headings)]
    return [position for _, position in sorted(pair for pair in ranks if pair[0] is not None)]


def is_name_header(text: str) -> bool:
    """Whether this reads like the heading of a list of devices, such as `thingName` or `Device ID`."""
    return device_rank(text) is not None


def is_device(heading: str) -> bool:
    """Whether the heading can mean nothing else; `sensor`, `id` or `devices` can."""
    return device_rank(heading) in range(len(_DEVICE)) and not _letters(heading).endswith("s")


def is_state(heading: str) -> bool:
    """Whether text under this heading describes a device, and so does not name one."""
    return bool(_STATE.search(_letters(heading)))


def is_time(heading: str) -> bool:
    return bool(_TIME.fullmatch(_letters(heading)))


def is_metric(heading: str) -> bool:
    return bool(_METRIC.fullmatch(_letters(heading)))


def is_value(heading: str) -> bool:
    return _letters(heading) in ("value", "val", "reading")
