"""What Analytics Builder's blocks, ports, parameters and choices are called here.

Its ids follow no published schema. Those that match no name are reported, never guessed from position.
"""

import re
from collections.abc import Collection

from fleetward.models.block import snake_case

PREFIXES = (
    "apama.analyticskit.blocks.core.",
    "apama.analyticskit.blocks.cumulocity.",
    "apama.analyticsbuilder.blocks.",
)

#: Blocks whose id is not our type in camel case.
TYPES = {
    "DeviceMeasurementInput": "measurement",
    "DeviceEventInput": "event",
    "AlarmInput": "alarm",
    "OperationInput": "command",
    "ManagedObjectInput": "shadow",
    "PositionInput": "position",
    "CreateMeasurement": "write_measurement",
    "CreateEvent": "write_event",
    "CreateAlarm": "raise_alarm",
    "CreateOperationStaticValue": "send_command",
    "ManagedObjectOutput": "write_shadow",
    "Send_Email": "notify",
    "Send_SMS": "notify",
    "DirectionDetector": "direction_detection",
    "KPI": "kpi",
    "ONNX": "onnx",
}

#: Other words for a name of ours, once in snake case and without a unit of seconds.
_SYNONYMS = {
    "average": ("mean", "avg"),
    "changes": ("notification_mode",),
    "clear_on_missing": ("clear_missing",),
    "delay": ("delay_time",),
    "duration": ("time_window",),
    "even": ("half_even", "nearest_even"),
    "event": ("type", "event_type"),
    "expression": ("expr",),
    "gradient": ("slope",),
    "max": ("maximum",),
    "message": ("event_text", "alarm_text", "text"),
    "metric": ("fragment_series",),
    "min": ("minimum",),
    "mode": ("conversion",),
    "name": ("type", "alarm_type", "operation_name"),
    "new": ("new_only", "only_new"),
    "output_threshold": ("threshold", "output_threshold_value"),
    "path": ("property_path", "property_name", "property"),
    "period": ("output_period", "periodic_output"),
    "places": ("precision", "decimal_places", "number_of_decimal_places"),
    "rule": ("rounding_rule", "rounding_type"),
    "standard_deviation": ("std_dev", "stddev", "sd"),
    "template": ("text_template",),
    "timezone": ("time_zone",),
    "toward_zero": ("towards_zero", "truncate"),
    "updates": ("updates_only", "only_updates"),
    "value": ("threshold_value",),
    "value_type": ("type", "property_type"),
    "window": ("window_duration",),
}


def words(name: str) -> str:
    return re.sub(r"_(sec|secs|seconds)$", "", re.sub(r"[^a-z0-9]+", "_", snake_case(name)).strip("_"))


def match(theirs: str, ours: Collection[str], loosely: bool = False) -> str | None:
    """Our name for theirs. With `loosely`, theirs may have more words, as `breachedThreshold` has."""
    name = words(theirs)
    found = [each for each in ours if each.replace("_", "") == name.replace("_", "")]
    found = found or [each for each in ours if name in _SYNONYMS.get(each, ())]
    if loosely and not found:
        found = [each for each in ours if f"_{each}_" in f"_{name}_"]
        found = [each for each in found if each != "value"] or found
    return found[0] if len(found) == 1 else None
