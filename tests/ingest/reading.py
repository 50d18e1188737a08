"""Runs the readers and puts their answers in a form that a test can spell out."""

import numpy as np

from fleetward import times
from fleetward.ingest import NOBODY, JsonReader, Messages, Spans
from fleetward.ingest.layout import TELEMETRY
from fleetward.ingest.line_reader import LineReader
from fleetward.ingest.preview import list_readings

NOW = times.parse_instant("2026-06-01T12:00:00Z")


def by_unit(batch):
    """For each message or line: its readings as (device, metric, time, value), or the text of its refusal."""
    refusals = batch.refusals
    units = [cause.message if cause else [] for cause in map(refusals.cause, range(len(refusals.refused)))]
    for row, reading in list_readings(batch).items():
        unit = refusals.unit_of_record[batch.record[row]]
        units[unit].append((reading.device, reading.metric, reading.time, reading.value))
    return units


def read_json(*payloads, layout=TELEMETRY, device="d", reader=None, arrival=NOW):
    reader, count = reader or JsonReader(), len(payloads)
    spans = Spans.join([each.encode() if isinstance(each, str) else each for each in payloads])
    layouts = np.full(count, reader.layout_number(layout), np.int32)
    devices = np.full(count, NOBODY if device is None else reader.devices.number(device), np.int32)
    return by_unit(reader.read(Messages(spans, layouts, devices, arrival + np.arange(count))))


def read_lines(body, precision="ns", device=None, tag="device"):
    return by_unit(
        LineReader(tag).read(body.encode() if isinstance(body, str) else body, precision, NOW, device)
    )


def values(unit):
    assert isinstance(unit, list), unit
    return {metric: value for _, metric, _, value in unit}
