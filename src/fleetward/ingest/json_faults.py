"""The words for what is wrong with a JSON message."""

import numpy as np

from fleetward.errors import FleetwardError, Invalid
from fleetward.ingest.json_scan import DEPTH, FIELDS, TOO_DEEP, TOO_LONG, TOO_WIDE, Scan
from fleetward.ingest.layout import Layout, Unread
from fleetward.ingest.spans import ITEMS, excerpt


def locate(scan: Scan, record: int) -> str:
    first, after = np.searchsorted(scan.message, [scan.message[record], scan.message[record] + 1])
    return f"row {record - first + 1}: " if after - first > 1 else ""


def explain_fault(scan: Scan, record: int, layout: Layout) -> FleetwardError:
    at, start, end = scan.fault[record], scan.records.starts[record], scan.records.ends[record]
    if limit := {TOO_DEEP: DEPTH, TOO_WIDE: FIELDS, TOO_LONG: ITEMS}.get(at):
        return limit.exceeded()
    if start == end:
        return (Unread if layout.mapping else Invalid)("the payload is empty; expected JSON")
    if at >= end:
        return Invalid(f"malformed JSON: it breaks off after {end - start} bytes")
    return Invalid(f"malformed JSON at byte {at - start + 1}: {excerpt(scan.records.data[at:end])}")


def explain_word(word: bytes) -> Invalid:
    return Invalid(f"malformed JSON: {excerpt(word)} is not a finite number, true, false or null")


def missing(field: str | None, purpose: str) -> Invalid:
    return Invalid(f"the field {field!r}, which {purpose}, is missing")


def missing_time(layout: Layout) -> Invalid:
    return missing(layout.time_field or layout.age_field, f"mapping {layout.mapping} reads the time from")


def missing_device(layout: Layout) -> Invalid:
    if layout.device_field is None:
        return Invalid(f"mapping {layout.mapping} needs a client id that can be a device's name")
    return missing(layout.device_field, "names the device")
