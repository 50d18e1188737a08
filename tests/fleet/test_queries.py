import weakref

import pytest

from fleetward.errors import Invalid, LimitExceeded
from fleetward.fleet import NewGroup, quote
from fleetward.fleet.query import parse, syntax

EXAMPLES = {
    "*": "pump pump1 pump9 pump22 p1 valve-east",
    "pump": "pump valve-east",
    "pump*": "pump pump1 pump9 pump22 valve-east",
    "thingName:PUMP1": "pump1",
    "thingName:pump*": "pump pump1 pump9 pump22",
    "thingName:pump?": "pump1 pump9",
    "thingName:p*1": "p1 pump1",
    "thingName:*east": "valve-east",
    "thingName:valve-east": "valve-east",
    r"thingName:valve\-east": "valve-east",
    "thingName:(pump* AND -pump9)": "pump pump1 pump22",
    'attributes.rev:(3 OR 4.0 OR x) OR shadow.reported.city:(a OR "jose san")': "pump1 pump9",
    "thingId:2": "pump1",
    "thingTypeName:valve": "valve-east",
    "thingGroupNames:(eu OR us)": "pump1 pump9",
    "thingGroupNames:EU": "pump1",
    "thingGroupNames:*": "pump1 pump9",
    "NOT thingGroupNames:eu": "pump pump9 pump22 p1 valve-east",
    "attributes.rev:3": "pump1",
    "attributes.rev>9": "pump22",
    "attributes.rev:>9": "pump22",
    "attributes.rev >= 4": "pump9 pump22",
    "attributes.rev<=2": "pump",
    "attributes.rev:[2 TO 4]": "pump pump1 pump9",
    "attributes.rev:{2 TO 4]": "pump1 pump9",
    "attributes.rev:[4 TO *]": "pump9 pump22",
    'attributes.lot:["ka" TO "kc"]': "pump pump1",
    "attributes.lot:ka attributes.rev<5": "pump",
    "attributes.lot:k* NOT attributes.rev>2": "pump",
    "attributes.lot : *": "pump pump1 pump9",
    "attributes.lot:ka OR attributes.lot:kc AND attributes.rev:4": "pump",
    "(attributes.lot:ka || attributes.lot:kc) && !attributes.rev:2": "pump1",
    'shadow.reported.city:"san jose"': "pump1",
    "shadow.reported.city:jose": "pump1 pump9",
    "shadow.reported.city:jo*": "pump1 pump9",
    "shadow.reported.power.level<20": "pump1 pump9",
    "shadow.reported.power.level:-5": "pump9",
    "shadow.reported.ports:80": "pump1",
    "shadow.reported.parts.id:*": "",
    "shadow.hasDelta:true": "pump9",
    "shadow.hasDelta:false": "pump1",
    "shadow.delta.v:3": "pump9",
    "shadow.metadata.reported.city.timestamp>0": "pump1 pump9",
    "shadow.name.fw.desired.url:*": "p1",
    r"shadow.name.fw.desired.url:http\://host/b": "p1",
    "shadow.name.fw.desired.url:http://host/b": "p1",
    "shadow.name.fw.hasDelta:true": "p1",
    "connectivity.connected:false": "pump1 pump9 pump22 p1 valve-east",
    "connectivity.timestamp > 1000": "pump",
    "shadow.reported.v:2.0 && NOT thingGroupNames:us": "pump1",
}


def test_every_form_of_term(any_rig):
    rig, fleet = any_rig, any_rig.fleet
    fleet.presence.report("pump", True)
    rig.add("pump", attributes={"rev": 2, "lot": "ka"})
    reported = {"city": "San  Jose", "power": {"level": 19}, "ports": [22, 80], "v": 2, "parts": [{"id": 1}]}
    one = rig.add("pump1", attributes={"rev": "3", "lot": "KC"}, shadow={"reported": reported})
    shadow = {"reported": {"city": "jose san", "power.level": -5, "v": "2.0"}, "desired": {"v": 3}}
    nine = rig.add("pump9", attributes={"rev": 4.0, "lot": "kd"}, shadow=shadow)
    rig.add("pump22", attributes={"rev": "10"})
    rig.add("p1")
    rig.add("valve-east", type="valve", attributes={"feeds": "main pump"})
    rig.run(fleet.shadows.update, "p1", {"desired": {"url": "http://host/b"}}, "fw")
    for name, parent, members in (("eu", None, []), ("berlin", "eu", one), ("us", None, nine)):
        rig.run(fleet.groups.create, NewGroup(name=name, parent=parent))
        rig.run(fleet.groups.add, name, members)

    found = {query: rig.select(query) for query in EXAMPLES}
    assert found == {query: set(names.split()) for query, names in EXAMPLES.items()}


def test_text_shaped_like_a_number_is_not_rounded(rig):
    rig.add("old", attributes={"firmware": "1.1", "serial": "840380235174088834", "big": 840380235174088834})
    rig.add("new", attributes={"firmware": "1.10", "serial": "840380235174088835", "big": 840380235174088835})
    rig.add("sheet", attributes={"rev": "3.0"})
    assert rig.select("attributes.rev:3") == {"sheet"}
    assert rig.select("attributes.firmware:1.10") == {"new"}
    assert rig.select("attributes.serial:840380235174088834") == {"old"}
    assert rig.select("attributes.big:840380235174088835") == {"new"}
    assert rig.select("attributes.serial:8403*5") == {"new"}


def test_versions_are_ordered_part_by_part(rig):
    for version in ("2.9.0", "2.10.0-rc1", "2.10", "v10.0.1", "unknown"):
        rig.add(version, attributes={"firmware": version})
    assert rig.select("attributes.firmware<2.10.0") == {"2.9.0", "2.10.0-rc1"}
    assert rig.select("attributes.firmware>=2.10.0") == {"2.10", "v10.0.1"}


@pytest.mark.parametrize(
    "name", ["a:b", 'say "hi"', "OR", "-7", "x*", "(Größe)", "a\\b", "a&&b", "[1]", "a=b"]
)
def test_a_quoted_name_finds_that_device_alone(rig, name):
    rig.add(name, "x1", "7", "b")
    assert rig.select(f"thingName:{quote(name)}") == {name}


@pytest.mark.parametrize(
    ("query", "position", "advice"),
    [
        ("thingGroupName:x", 0, "did you mean thingGroupNames?"),
        ("* AND thingname:x", 6, "did you mean thingName?"),
        ("attribute.site:x", 0, "did you mean attributes.site?"),
        ("site:x", 0, "did you mean attributes.site?"),
        ("type:pump", 0, "did you mean thingTypeName?"),
        ("shadow.firmware:1", 0, "did you mean shadow.reported.firmware?"),
        ("attributes.*:x", 0, "wildcards work only in values"),
        ("NOT thingGroupNames:hlod", 4, "did you mean hold?"),
        ("attributes.rev=3", 14, "write field:value"),
        ("attributes.rev != 3", 16, "NOT field:value"),
        ("a or b", 2, "write OR in capitals"),
        ("a AND", 5, "a value must follow"),
        ("OR a", 0, "a value must come before OR"),
        ("(a OR b", 7, "add a )"),
        ("a)", 1, "does not belong here"),
        ('attributes.a:"x', 13, "never closed"),
        ("attributes.a:'x y'", 13, "double quotes"),
        ("attributes.a:“x”", 13, "double quotes"),
        ("attributes.a:[1 to 2]", 16, "[low TO high]"),
        ("attributes.a:", 13, "a value must follow"),
        ("attributes.a: attributes.b:1", 14, "a value must come before"),
        ("NOT thingName:a,b", 14, "field:(a OR b)"),
        (">5", 0, "needs a field"),
        ("  ", 0, "write * for every device"),
    ],
)
def test_an_error_points_at_the_place_and_suggests_a_fix(rig, query, position, advice):
    rig.run(rig.fleet.groups.create, NewGroup(name="hold"))
    with pytest.raises(Invalid) as raised:
        rig.fleet.search.match(query)
    assert advice in raised.value.message
    assert raised.value.details["position"] == position


def test_thousands_of_terms_are_fine_and_endless_nesting_is_refused(rig):
    rig.add("d7", "other")
    assert rig.select(" OR ".join(f"thingName:d{number}" for number in range(3_000))) == {"d7"}
    for query in (
        "NOT " * 5_000 + "a",
        "(a " * 5_000 + ")" * 5_000,
        "a " * 200_000,
        "*a " * 300,
        "a" * 5_000,
    ):
        with pytest.raises(LimitExceeded):
            rig.fleet.search.match(query)


def test_many_wildcards_do_not_backtrack(rig):
    rig.add("d", attributes={"text": "a" * 5_000})
    assert rig.select("attributes.text:" + "*a" * 50 + "*b") == set()


def test_a_bare_word_is_found_among_thousands_of_fields(rig):
    rig.add(
        "wide",
        shadow={"reported": {f"key{number}": f"word{number} x" for number in range(1_000)} | {"n": 2.0}},
    )
    rig.add("other", shadow={"reported": {"n": "2.5"}})
    assert rig.select("word700") == rig.select("wor*9") == rig.select("2.0") == {"wide"}
    assert rig.select("false") == rig.select("word") == set()


def test_odd_values_leave_the_index_working(rig):
    odd = [
        "1e999",
        "-1e-999",
        "-0",
        10**400,
        1e308,
        5e-324,
        "\0",
        "a\nb",
        "\u2028",
        "İß",
        "nan",
        " 5 ",
        [[1]],
        {},
        "",
    ]
    for number, value in enumerate(odd):
        rig.add(f"d{number}", attributes={"x": value, "": value, "a\n\0": 1})
    assert rig.select("attributes.x>1e300") == {"d0", "d3", "d4"}
    assert rig.select('attributes.x:"a b" OR attributes.x:İSS OR attributes.x:""') == {
        "d7",
        "d9",
        "d8",
        "d14",
    }
    assert rig.fleet.search.statistics(rig.fleet.names.all(), "attributes.x").numbers.maximum == 5


def test_long_queries_do_not_pile_up_in_memory(monkeypatch):
    monkeypatch.setattr(syntax, "KEPT_CHARACTERS", 1_000)
    parsed = [weakref.ref(parse(f"{number:0300} OR b")) for number in range(20)]
    assert 1 <= sum(node() is not None for node in parsed) <= 4
