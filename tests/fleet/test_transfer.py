import pytest

from fleetward import files
from fleetward.errors import Invalid


def load(rig, content, **options):
    return rig.fleet.transfer.import_records(files.read_records(content, "f.csv"), "f.csv", **options)


def everything(rig):
    return [
        (device.name, device.type, device.attributes)
        for device in rig.fleet.devices.read(rig.fleet.names.all())
    ]


def test_columns_become_the_type_attributes_and_shadow(rig):
    load(
        rig,
        b"Device ID;Type;site;attributes.type;shadow.reported.fw.version\r\n"
        b"007;pump;Lyon;x;1.10\r\n8;;;;\r\n",
    )
    assert everything(rig) == [("007", "pump", {"site": "Lyon", "type": "x"}), ("8", None, {})]
    assert rig.fleet.shadows.get("007").reported == {"fw": {"version": "1.10"}}


def test_an_import_merges_into_devices_that_exist(any_rig):
    any_rig.add("a", type="pump", attributes={"x": 1}, shadow={"reported": {"p": 1}})
    content = b'{"name": "a", "y": 2, "shadow": {"reported": {"q": 2}}}\n{"name": "b"}\n'
    preview = load(any_rig, content, preview=True)
    assert (preview.created, preview.existing, len(any_rig.fleet.names)) == (1, 1, 1)
    assert load(any_rig, content) == preview
    assert any_rig.select(
        "thingTypeName:pump attributes.x:1 attributes.y:2 shadow.reported.p:1 shadow.reported.q:2"
    ) == {"a"}


@pytest.mark.parametrize(("row", "cause"), [("a/b,x", "a/b"), ("d0,other", "earlier line"), (",x", "name")])
def test_a_bad_row_at_the_end_leaves_the_fleet_as_it_was(rig, row, cause):
    rows = ["name,site", *(f"d{number},x" for number in range(2_500)), row]
    with pytest.raises(Invalid, match=f"f.csv line 2502.*{cause}"):
        load(rig, "\n".join(rows).encode())
    assert everything(rig) == []


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_export_then_import_gives_the_same_devices(rig, format):
    rig.add("=007", type="pump", attributes={"note": 'say "hi", =1\nmore', "type": "0123", "name": "+x"})
    rig.add("bare")
    before, exported = everything(rig), b"".join(rig.fleet.transfer.export(rig.fleet.names.all(), format))
    rig.run(rig.fleet.devices.delete, rig.fleet.names.all())
    load(rig, exported)
    assert everything(rig) == before


def test_importing_an_export_keeps_the_types_of_values(rig):
    rig.add("a", attributes={"rev": 3, "place": {"lat": 1.5}, "tags": ["x"], "on": True})
    before = rig.fleet.devices.get("a")
    load(rig, b"".join(rig.fleet.transfer.export(rig.fleet.names.all(), "csv")))
    assert rig.fleet.devices.get("a") == before


def test_seeding_leaves_a_real_device_alone(rig):
    rig.add("demo1")
    assert rig.fleet.transfer.seed("demo", 3).created == 2
    assert rig.select("attributes.site:*") == {"demo0", "demo2"}
