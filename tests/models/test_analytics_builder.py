import json

import pytest

from fleetward.errors import Invalid
from fleetward.models import build, import_analytics_builder, parse
from tests.models.support import Bench

CORE, CLOUD = "apama.analyticskit.blocks.core.", "apama.analyticskit.blocks.cumulocity."


def export(nodes, links):
    graph = {
        "nodeDataArray": [
            {
                "key": -key,
                "id": kind,
                "location": f"{key * 90} -8",
                "parameters": [{"id": k, "value": v} for k, v in settings.items()],
            }
            for key, (kind, settings) in enumerate(nodes, 1)
        ],
        "linkDataArray": [
            {"from": -a, "inputId": out, "to": -b, "outputId": into} for a, out, b, into in links
        ],
    }
    return json.dumps({"name": "Thaw", "state": "INACTIVE", "builderModel": graph}, indent=4)


def thaw(target):
    nodes = [
        (
            CLOUD + "DeviceMeasurementInput",
            {"deviceId": "417", "fragmentSeries": "Cold.T", "ignoreTimestamp": False},
        ),
        (CLOUD + "DeviceMeasurementInput", {"deviceId": {"id": "417"}, "fragmentSeries": "Door=>open"}),
        (CORE + "DirectionDetector", {"hysteresis": "1"}),
        (CORE + "Threshold", {"thresholdValue": 0, "direction": "belowOrEqual"}),
        (CORE + "And", {}),
        (CLOUD + "CreateEvent", {"deviceId": target, "eventType": "Thawing", "eventText": "It is warming"}),
        (CORE + "Counter", {}),
        (CLOUD + "CreateMeasurement", {"deviceId": target, "fragment": "Door", "series": "count"}),
    ]
    links = [
        (1, "measurementValue", 3, "value"),
        (2, "measurementValue", 4, "value"),
        (3, "isUpwardDirection", 5, "value1"),
        (4, "breachedThreshold", 5, "value2"),
        (5, "and", 6, "createEvent"),
        (2, "measurementValue", 7, "value"),
        (7, "count", 8, "value"),
    ]
    return export(nodes, links)


def test_an_imported_model_runs(local_cli, tmp_path):
    (tmp_path / "export.json").write_text(thaw({"currentDevice": True}))
    done = local_cli("model", "import", tmp_path / "export.json")
    assert done.err == "417: replace each id from Cumulocity with the name of a device or group here\n"
    document = parse(done.out)
    assert (document.devices, document.layout["threshold"].x) == ({"group": "417"}, 360)
    bench = Bench(build(document), live=False)
    bench.send(
        (0, "Door.open", 0, 0), (0, "Cold.T", 0, -18), (0, "Cold.T", 1, -17.5), (0, "Cold.T", 2, -16)
    ).tick(2)
    assert bench.written == [(0, "Door.count", 0, 1), (0, "Thawing", 2, {"text": "It is warming"})]


def test_devices_that_are_named_stay_named():
    assert import_analytics_builder(thaw("417")).document.devices == {"device": "417"}
    assert build(import_analytics_builder(thaw("9")).document).targets == {"9"}


def test_what_cannot_be_carried_over_is_named_and_keeps_the_model_from_running():
    nodes = [
        ("com.example.Fourier", {}),
        (CORE + "Mean", {"windowDurationSecs": "60", "magic": 3}),
        (CORE + "CronTimer", {"minutes": "*/5", "daysOfWeek": "1,2", "timeZone": "Europe/Berlin"}),
    ]
    imported = import_analytics_builder(export(nodes, [(1, "out", 2, "value")]))
    assert imported.notes[:2] == [
        "the block com.example.Fourier has no counterpart, and was left out as fourier",
        "block average: the parameter magic (3) was not carried over",
    ]
    assert "there is no block 'fourier'" in imported.notes[2]
    blocks = imported.document.blocks
    assert (blocks["average"].window, blocks["cron_timer"].schedule) == (60, "0 */5 * * * 1,2")


@pytest.mark.parametrize(
    "text", ["[]", '{"name": "a"}', '{"name": "a", "builderModel": {"nodeDataArray": [3]}}']
)
def test_another_file_is_refused(text):
    with pytest.raises(Invalid, match="not a model exported from Analytics Builder"):
        import_analytics_builder(text)
