import json

import pytest

from tests.aws.clients import fails_with


def pages(iot, operation, key, **members):
    paginator = iot.get_paginator(operation)
    return [
        item for page in paginator.paginate(**members, PaginationConfig={"PageSize": 2}) for item in page[key]
    ]


def test_a_things_life(iot):
    made = iot.create_thing(thingName="a:1", attributePayload={"attributes": {"x": "1", "y": "2"}})
    again = iot.create_thing(thingName="a:1", attributePayload={"attributes": {"y": "2", "x": "1"}})
    assert made["thingId"] == again["thingId"]
    with fails_with("ResourceAlreadyExistsException"):
        iot.create_thing(thingName="a:1")
    with fails_with("InvalidRequestException", "thingName"):
        iot.create_thing(thingName="a b")
    iot.update_thing(thingName="a:1", attributePayload={"attributes": {"x": "", "z": "3"}, "merge": True})
    assert iot.describe_thing(thingName="a:1")["attributes"] == {"y": "2", "z": "3"}
    iot.update_thing(thingName="a:1", attributePayload={"attributes": {"w": "4"}}, expectedVersion=2)
    assert iot.describe_thing(thingName="a:1")["attributes"] == {"w": "4"}
    with fails_with("VersionConflictException"):
        iot.delete_thing(thingName="a:1", expectedVersion=1)
    for _ in range(2):
        iot.delete_thing(thingName="a:1")
    with fails_with("ResourceNotFoundException"):
        iot.describe_thing(thingName="a:1")


def test_listing_things_filters_exactly_and_pages(iot):
    for number, site in enumerate(["north", "North", "north", "northeast", "north", "north pole"]):
        iot.create_thing(thingName=f"t{number}", attributePayload={"attributes": {"site": site}})

    def names(**filters):
        return [thing["thingName"] for thing in pages(iot, "list_things", "things", **filters)]

    assert len(names()) == 6
    assert names(attributeName="site", attributeValue="north") == ["t0", "t2", "t4"]
    assert len(names(attributeName="site", attributeValue="north", usePrefixAttributeValue=True)) == 5
    assert names(attributeName="nothing") == []


def test_a_types_life(iot):
    with fails_with("ResourceNotFoundException"):
        iot.create_thing(thingName="a", thingTypeName="pump")
    properties = {"thingTypeDescription": "Pumps", "searchableAttributes": ["site"]}
    tags = [{"Key": "team", "Value": "x"}]
    arn = iot.create_thing_type(thingTypeName="pump", thingTypeProperties=properties, tags=tags)[
        "thingTypeArn"
    ]
    iot.create_thing(thingName="a", thingTypeName="pump")
    assert iot.describe_thing_type(thingTypeName="pump")["thingTypeProperties"] == properties
    iot.update_thing_type(thingTypeName="pump", thingTypeProperties={"thingTypeDescription": "New"})
    assert iot.list_thing_types()["thingTypes"][0]["thingTypeProperties"]["searchableAttributes"] == ["site"]
    iot.tag_resource(resourceArn=arn, tags=[{"Key": "a", "Value": "1"}, {"Key": "b", "Value": "2"}])
    iot.untag_resource(resourceArn=arn, tagKeys=["a", "b"])
    assert iot.list_tags_for_resource(resourceArn=arn)["tags"] == tags
    iot.deprecate_thing_type(thingTypeName="pump")
    with fails_with("InvalidRequestException", "deprecated"):
        iot.create_thing(thingName="b", thingTypeName="pump")
    iot.update_thing(thingName="a", removeThingType=True)
    iot.delete_thing_type(thingTypeName="pump")
    iot.create_thing_type(thingTypeName="pump")
    assert iot.list_tags_for_resource(resourceArn=arn)["tags"] == []


def test_static_groups_nest(iot):
    thing = iot.create_thing(thingName="a")["thingArn"]
    for name, parent in [
        ("eu", {}),
        ("de", {"parentGroupName": "eu"}),
        ("berlin", {"parentGroupName": "de"}),
    ]:
        group = iot.create_thing_group(thingGroupName=name, **parent)["thingGroupArn"]
    iot.add_thing_to_thing_group(thingGroupArn=group, thingArn=thing)
    above = iot.describe_thing_group(thingGroupName="berlin")["thingGroupMetadata"]["rootToParentThingGroups"]
    assert [group["groupName"] for group in above] == ["eu", "de"]
    assert iot.list_things_in_thing_group(thingGroupName="eu")["things"] == []
    assert iot.list_things_in_thing_group(thingGroupName="eu", recursive=True)["things"] == ["a"]
    assert [group["groupName"] for group in pages(iot, "list_thing_groups", "thingGroups")] == [
        "berlin",
        "de",
        "eu",
    ]
    assert len(iot.list_thing_groups(parentGroup="eu", recursive=False)["thingGroups"]) == 1
    with fails_with("InvalidRequestException", "child"):
        iot.delete_thing_group(thingGroupName="de")
    iot.update_thing_groups_for_thing(thingName="a", thingGroupsToAdd=["de"], thingGroupsToRemove=["berlin"])
    assert [
        group["groupName"] for group in iot.list_thing_groups_for_thing(thingName="a")["thingGroups"]
    ] == ["de"]
    described = {"thingGroupDescription": "Germany"}
    assert iot.update_thing_group(thingGroupName="de", thingGroupProperties=described)["version"] == 2
    found = iot.search_index(indexName="AWS_ThingGroups", queryString="description:germany")["thingGroups"]
    assert [(group["thingGroupName"], group["parentGroupNames"]) for group in found] == [("de", ["eu"])]


def test_a_dynamic_group_is_active_at_once(iot):
    iot.create_thing(thingName="pump1")
    iot.create_dynamic_thing_group(thingGroupName="pumps", queryString="thingName:pump*")
    iot.create_thing(thingName="pump2")
    assert iot.describe_thing_group(thingGroupName="pumps")["status"] == "ACTIVE"
    assert iot.list_things_in_thing_group(thingGroupName="pumps")["things"] == ["pump1", "pump2"]
    iot.update_dynamic_thing_group(
        thingGroupName="pumps", thingGroupProperties={}, queryString="thingName:*2"
    )
    assert iot.list_things_in_thing_group(thingGroupName="pumps")["things"] == ["pump2"]
    with fails_with("InvalidQueryException", "thingGroupNames"):
        iot.create_dynamic_thing_group(thingGroupName="bad", queryString="thingGroupName:x")
    iot.delete_dynamic_thing_group(thingGroupName="pumps")
    assert iot.list_thing_groups()["thingGroups"] == []


def test_search_and_aggregates(iot, iot_data):
    iot.update_indexing_configuration(thingIndexingConfiguration={"thingIndexingMode": "OFF"})
    assert iot.get_indexing_configuration()["thingIndexingConfiguration"] == {"thingIndexingMode": "OFF"}
    assert iot.describe_index(indexName=iot.list_indices()["indexNames"][0])["indexStatus"] == "ACTIVE"
    for number, revision in enumerate("1223"):
        iot.create_thing(thingName=f"t{number}", attributePayload={"attributes": {"rev": revision}})
    iot_data.update_thing_shadow(thingName="t3", payload='{"state": {"desired": {"v": 2}}}')
    iot_data.update_thing_shadow(thingName="t3", shadowName="fw", payload='{"state": {"reported": {"v": 1}}}')
    first = iot.search_index(queryString="attributes.rev>1", maxResults=2)
    (last,) = iot.search_index(queryString="attributes.rev>1", nextToken=first["nextToken"])["things"]
    shadow = json.loads(last["shadow"])
    assert (shadow["hasDelta"], shadow["name"]["fw"]["reported"]) == (True, {"v": 1})
    asked = {"queryString": "*", "aggregationField": "attributes.rev"}
    statistics = iot.get_statistics(**asked)["statistics"]
    assert (statistics["count"], statistics["average"], statistics["variance"]) == (4, 2, pytest.approx(0.5))
    assert iot.get_cardinality(**asked)["cardinality"] == 3
    assert iot.get_percentiles(**asked, percents=[50])["percentiles"] == [{"percent": 50, "value": 2}]
    buckets = iot.get_buckets_aggregation(
        **asked, bucketsAggregationType={"termsAggregation": {"maxBuckets": 1}}
    )
    assert (buckets["totalCount"], buckets["buckets"]) == (4, [{"keyValue": "2", "count": 2}])


def test_the_endpoint_is_the_address_that_was_called(server, iot):
    assert f"http://{iot.describe_endpoint(endpointType='iot:Data-ATS')['endpointAddress']}" == server.url
