"""AWS's fleet indexing. The index is always on and current, whatever is configured."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Final, Literal

from pydantic import Field
from pyroaring import BitMap

from fleetward.aws import configuration
from fleetward.aws.attributes import as_text
from fleetward.aws.errors import AwsError
from fleetward.aws.shapes import MAX_PAGE, Json, PageSize, Shape, compact, page_by_name, page_of_ids
from fleetward.errors import Invalid, NotFound
from fleetward.fleet import Connection, Fleet, Shadow
from fleetward.storage import Storage

THINGS: Final = "AWS_Things"
GROUPS: Final = "AWS_ThingGroups"
QUERY_VERSION = "2017-09-30"

ThingIndex = Literal["AWS_Things"]

_ALWAYS_ON = {
    "thingIndexingConfiguration": {
        "thingIndexingMode": "REGISTRY_AND_SHADOW",
        "thingConnectivityIndexingMode": "STATUS",
        "deviceDefenderIndexingMode": "OFF",
        "namedShadowIndexingMode": "ON",
    },
    "thingGroupIndexingConfiguration": {"thingGroupIndexingMode": "ON"},
}
_SCHEMAS = {
    THINGS: "MULTI_INDEXING_MODE",
    GROUPS: "THING_GROUP_NAME_AND_DESCRIPTION_AND_ATTRIBUTES",
}


class Terms(Shape):
    max_buckets: int = Field(10, ge=1, le=10_000)


class BucketsType(Shape):
    terms_aggregation: Terms = Terms()


@contextmanager
def query_errors() -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise AwsError("InvalidQueryException", 400, error.message) from None


class Index:
    def __init__(self, storage: Storage, fleet: Fleet) -> None:
        self._state = storage.state
        self._fleet = fleet

    def get_indexing_configuration(self) -> Json:
        with self._state.read() as db:
            return _ALWAYS_ON | configuration.load(db, "indexing")

    async def update_indexing_configuration(
        self,
        thing_indexing_configuration: Json | None = None,
        thing_group_indexing_configuration: Json | None = None,
    ) -> None:
        given = dict(
            zip(_ALWAYS_ON, (thing_indexing_configuration, thing_group_indexing_configuration), strict=True)
        )
        await self._state.write(lambda tx: configuration.merge(tx, "indexing", compact(given)))

    def list_indices(self, next_token: str | None = None, max_results: PageSize = MAX_PAGE) -> Json:
        names, token = page_by_name(sorted(_SCHEMAS), str, next_token, max_results)
        return {"indexNames": names, "nextToken": token}

    def describe_index(self, index_name: str) -> Json:
        if index_name not in _SCHEMAS:
            raise NotFound(f"no index is named {index_name!r}; there are {THINGS} and {GROUPS}")
        return {"indexName": index_name, "indexStatus": "ACTIVE", "schema": _SCHEMAS[index_name]}

    def search_index(
        self,
        query_string: str,
        index_name: str = THINGS,
        next_token: str | None = None,
        max_results: Annotated[int, Field(ge=1, le=500)] = 100,
        query_version: str = QUERY_VERSION,
    ) -> Json:
        self.describe_index(index_name)
        if index_name == GROUPS:
            return self._search_groups(query_string, next_token, max_results)
        ids, token = page_of_ids(self._match(query_string), next_token, max_results)
        with self._state.read() as db:
            groups = self._fleet.groups.of_devices(ids, tx=db)
            connections = self._fleet.presence.get(ids, db)
            devices = self._fleet.devices.read(ids, db)
            shadows = self._fleet.shadows.of_devices([device.name for device in devices], db)
            things = [
                {
                    "thingName": device.name,
                    "thingId": str(device.id),
                    "thingTypeName": device.type,
                    "thingGroupNames": groups[device.id] or None,
                    "attributes": as_text(device.attributes) or None,
                    "shadow": _shadows(shadows[device.name]),
                    "connectivity": _connectivity(connections[device.id]),
                }
                for device in devices
            ]
        return {"things": [compact(thing) for thing in things], "nextToken": token}

    def get_statistics(
        self,
        query_string: str,
        index_name: ThingIndex = THINGS,
        aggregation_field: str | None = None,
        query_version: str = QUERY_VERSION,
    ) -> Json:
        devices = self._match(query_string)
        if aggregation_field is None:
            return {"statistics": {"count": len(devices)}}
        found = self._fleet.search.statistics(devices, aggregation_field)
        if found.numbers is None:
            return {"statistics": {"count": found.count}}
        same = found.numbers.model_dump(include={"count", "average", "sum", "minimum", "maximum", "variance"})
        renamed = {
            "sumOfSquares": found.numbers.sum_of_squares,
            "stdDeviation": found.numbers.standard_deviation,
        }
        return {"statistics": same | renamed}

    def get_cardinality(
        self,
        query_string: str,
        index_name: ThingIndex = THINGS,
        aggregation_field: str | None = None,
        query_version: str = QUERY_VERSION,
    ) -> Json:
        devices = self._match(query_string)
        if aggregation_field is None:
            return {"cardinality": len(devices)}
        return {"cardinality": self._fleet.search.facets(devices, aggregation_field, 1).distinct}

    def get_percentiles(
        self,
        query_string: str,
        aggregation_field: str,
        index_name: ThingIndex = THINGS,
        query_version: str = QUERY_VERSION,
        percents: tuple[float, ...] = (1, 5, 25, 50, 75, 95, 99),
    ) -> Json:
        numbers = self._fleet.search.statistics(
            self._match(query_string), aggregation_field, percents
        ).numbers
        return {"percentiles": [point.model_dump() for point in numbers.percentiles] if numbers else []}

    def get_buckets_aggregation(
        self,
        query_string: str,
        aggregation_field: str,
        buckets_aggregation_type: BucketsType,
        index_name: ThingIndex = THINGS,
        query_version: str = QUERY_VERSION,
    ) -> Json:
        devices = self._match(query_string)
        most = buckets_aggregation_type.terms_aggregation.max_buckets
        buckets = self._fleet.search.facets(devices, aggregation_field, most).buckets
        return {
            "totalCount": len(devices),
            "buckets": [{"keyValue": bucket.value, "count": bucket.count} for bucket in buckets],
        }

    def _match(self, query: str) -> BitMap:
        with query_errors():
            return self._fleet.search.match(query, strict=False)

    def _search_groups(self, query: str, token: str | None, size: int) -> Json:
        with query_errors():
            groups = sorted(self._fleet.groups.search(query), key=lambda group: group.name)
        listed, token = page_by_name(groups, lambda group: group.name, token, size)
        tree = self._fleet.groups.tree()
        documents = [
            {
                "thingGroupName": group.name,
                "thingGroupId": str(group.id),
                "thingGroupDescription": group.description or None,
                "attributes": as_text(group.attributes) or None,
                "parentGroupNames": tree.ancestors(group.name) if group.parent else None,
            }
            for group in listed
        ]
        return {"thingGroups": [compact(document) for document in documents], "nextToken": token}


def _shadows(shadows: dict[str, Shadow]) -> str | None:
    named = {name: _shadow(shadow) for name, shadow in shadows.items()}
    document = named.pop("", {}) | compact({"name": named or None})
    return json.dumps(document) if document else None


def _shadow(shadow: Shadow) -> Json:
    delta = shadow.delta
    extra = {
        "delta": delta or None,
        "metadata": shadow.metadata,
        "hasDelta": bool(delta),
        "version": shadow.version,
    }
    return shadow.state | compact(extra)


def _connectivity(connection: Connection) -> Json:
    timestamp = (connection.at or 0) // 1000
    return compact(
        {"connected": connection.connected, "timestamp": timestamp, "disconnectReason": connection.reason}
    )
