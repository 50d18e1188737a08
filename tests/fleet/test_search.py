import statistics

import pytest

from fleetward.errors import Invalid
from fleetward.fleet import DeviceEdit, NewGroup, page


@pytest.fixture
def stocked(rig):
    for number, site in enumerate(["lyon", "San Jose", "lyon", "lyon"]):
        rig.add(f"d{number}", type="pump", attributes={"site": site, "level": number * number})
    rig.add("bare", attributes={"level": "n/a"})
    rig.run(rig.fleet.groups.create, NewGroup(name="french", query="attributes.site:lyon"))
    return rig


def test_facets_follow_edits(stocked):
    fleet = stocked.fleet
    assert fleet.search.facets(fleet.names.all(), "attributes.site").buckets[0].count == 3
    stocked.run(fleet.devices.update, "d0", DeviceEdit(attributes={"site": "San Jose"}))
    facet = fleet.search.facets(fleet.search.match("NOT thingName:d3"), "attributes.site")
    assert [(bucket.value, bucket.count) for bucket in facet.buckets] == [("San Jose", 2), ("lyon", 1)]
    assert (facet.distinct, facet.missing) == (2, 1)
    assert fleet.search.facets(fleet.names.all(), "group").buckets[0].count == 2
    assert fleet.search.facets(fleet.names.all(), "attributes.none").missing == 5


def test_statistics_skip_what_is_not_a_number(stocked):
    fleet = stocked.fleet
    found = fleet.search.statistics(fleet.names.all(), "attributes.level", [50])
    assert (found.count, found.distinct, found.numbers.count, found.numbers.sum) == (5, 5, 4, 14)
    assert found.numbers.variance == statistics.pvariance([0, 1, 4, 9])
    assert found.numbers.percentiles[0].value == 2.5
    assert fleet.search.statistics(fleet.names.all(), "type").numbers is None


def test_a_split_loses_no_device(stocked):
    def split(by):
        sets = stocked.fleet.selections.split(stocked.fleet.names.all(), by)
        return {value: stocked.named(ids) for value, ids in sets.items()}

    assert split("attributes.site") == {"": {"bare"}, "San Jose": {"d1"}, "lyon": {"d0", "d2", "d3"}}
    assert split("type") == {"": {"bare"}, "pump": {"d0", "d1", "d2", "d3"}}
    assert split("group") == {"": {"bare", "d1"}, "french": {"d0", "d2", "d3"}}
    with pytest.raises(Invalid, match=r"attributes\.site"):
        split("site")


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("sit", "attributes.site:"),
        ("a AND -grou", "a AND -thingGroupNames:"),
        ("attributes.site:", "attributes.site:lyon"),
        ("attributes.site:s", 'attributes.site:"San Jose"'),
        ('attributes.site:(lyon OR "san j', 'attributes.site:(lyon OR "San Jose"'),
        ("attributes.site:(lyon) attributes.l", "attributes.site:(lyon) attributes.level:"),
        ("thingGroupNames:", "thingGroupNames:french"),
    ],
)
def test_completion(stocked, typed, completed):
    found = stocked.fleet.search.complete(typed)
    assert typed[: found.start] + found.suggestions[0].text == completed


def test_paging_by_offset_and_by_cursor(stocked):
    everyone = stocked.fleet.names.all()
    assert page(everyone, 2, offset=1) == page(everyone, 2, after=1) == [2, 3]
    assert page(everyone, 2, offset=4) == [5]
    assert page(everyone, 2, after=5) == page(everyone, 0) == []
