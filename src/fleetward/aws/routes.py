"""AWS IoT's HTTP operations that the server answers: each one's service, method and path."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

CONTROL, DATA, JOBS_DATA = "iot", "iotdata", "iot-jobs-data"

_TABLE = {
    CONTROL: """
        CreateThing POST /things/{thingName}
        DescribeThing GET /things/{thingName}
        UpdateThing PATCH /things/{thingName}
        DeleteThing DELETE /things/{thingName}
        ListThings GET /things
        CreateThingType POST /thing-types/{thingTypeName}
        DescribeThingType GET /thing-types/{thingTypeName}
        UpdateThingType PATCH /thing-types/{thingTypeName}
        DeprecateThingType POST /thing-types/{thingTypeName}/deprecate
        DeleteThingType DELETE /thing-types/{thingTypeName}
        ListThingTypes GET /thing-types
        CreateThingGroup POST /thing-groups/{thingGroupName}
        DescribeThingGroup GET /thing-groups/{thingGroupName}
        UpdateThingGroup PATCH /thing-groups/{thingGroupName}
        DeleteThingGroup DELETE /thing-groups/{thingGroupName}
        ListThingGroups GET /thing-groups
        AddThingToThingGroup PUT /thing-groups/addThingToThingGroup
        RemoveThingFromThingGroup PUT /thing-groups/removeThingFromThingGroup
        ListThingGroupsForThing GET /things/{thingName}/thing-groups
        UpdateThingGroupsForThing PUT /thing-groups/updateThingGroupsForThing
        ListThingsInThingGroup GET /thing-groups/{thingGroupName}/things
        CreateDynamicThingGroup POST /dynamic-thing-groups/{thingGroupName}
        UpdateDynamicThingGroup PATCH /dynamic-thing-groups/{thingGroupName}
        DeleteDynamicThingGroup DELETE /dynamic-thing-groups/{thingGroupName}
        GetIndexingConfiguration GET /indexing/config
        UpdateIndexingConfiguration POST /indexing/config
        DescribeIndex GET /indices/{indexName}
        ListIndices GET /indices
        SearchIndex POST /indices/search
        GetStatistics POST /indices/statistics
        GetCardinality POST /indices/cardinality
        GetPercentiles POST /indices/percentiles
        GetBucketsAggregation POST /indices/buckets
        CreateJob PUT /jobs/{jobId}
        DescribeJob GET /jobs/{jobId}
        UpdateJob PATCH /jobs/{jobId}
        CancelJob PUT /jobs/{jobId}/cancel
        DeleteJob DELETE /jobs/{jobId}
        ListJobs GET /jobs
        GetJobDocument GET /jobs/{jobId}/job-document
        AssociateTargetsWithJob POST /jobs/{jobId}/targets
        CreateJobTemplate PUT /job-templates/{jobTemplateId}
        DescribeJobTemplate GET /job-templates/{jobTemplateId}
        DeleteJobTemplate DELETE /job-templates/{jobTemplateId}
        ListJobTemplates GET /job-templates
        DescribeJobExecution GET /things/{thingName}/jobs/{jobId}
        CancelJobExecution PUT /things/{thingName}/jobs/{jobId}/cancel
        DeleteJobExecution DELETE /things/{thingName}/jobs/{jobId}/executionNumber/{executionNumber}
        ListJobExecutionsForJob GET /jobs/{jobId}/things
        ListJobExecutionsForThing GET /things/{thingName}/jobs
        RegisterThing POST /things
        StartThingRegistrationTask POST /thing-registration-tasks
        StopThingRegistrationTask PUT /thing-registration-tasks/{taskId}/cancel
        DescribeThingRegistrationTask GET /thing-registration-tasks/{taskId}
        ListThingRegistrationTasks GET /thing-registration-tasks
        ListThingRegistrationTaskReports GET /thing-registration-tasks/{taskId}/reports
        CreateKeysAndCertificate POST /keys-and-certificate
        CreateCertificateFromCsr POST /certificates
        RegisterCertificateWithoutCA POST /certificate/register-no-ca
        DescribeCertificate GET /certificates/{certificateId}
        UpdateCertificate PUT /certificates/{certificateId}
        DeleteCertificate DELETE /certificates/{certificateId}
        ListCertificates GET /certificates
        AttachThingPrincipal PUT /things/{thingName}/principals
        DetachThingPrincipal DELETE /things/{thingName}/principals
        ListThingPrincipals GET /things/{thingName}/principals
        ListPrincipalThings GET /principals/things
        DescribeEndpoint GET /endpoint
        TagResource POST /tags
        UntagResource POST /untag
        ListTagsForResource GET /tags
        DescribeEventConfigurations GET /event-configurations
        UpdateEventConfigurations PATCH /event-configurations
    """,
    DATA: """
        GetThingShadow GET /things/{thingName}/shadow
        UpdateThingShadow POST /things/{thingName}/shadow
        DeleteThingShadow DELETE /things/{thingName}/shadow
        ListNamedShadowsForThing GET /api/things/shadow/ListNamedShadowsForThing/{thingName}
        Publish POST /topics/{topic}
    """,
    JOBS_DATA: """
        GetPendingJobExecutions GET /things/{thingName}/jobs
        StartNextPendingJobExecution PUT /things/{thingName}/jobs/$next
        DescribeJobExecution GET /things/{thingName}/jobs/{jobId}
        UpdateJobExecution POST /things/{thingName}/jobs/{jobId}
    """,
}

#: Members whose name in the query string or the headers is not their own.
QUERY_NAMES = {"name": "shadowName", "isAscendingOrder": "ascendingOrder"}
HEADER_NAMES = {"x-amzn-principal": "principal"}


@dataclass(frozen=True)
class Route:
    service: str
    operation: str
    method: str
    path: str

    @property
    def handler_name(self) -> str:
        return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", self.operation).lower()


ROUTES = [
    Route(service, *line.split()) for service, lines in _TABLE.items() for line in lines.strip().splitlines()
]
_PATTERNS = [
    (route, re.compile(re.sub(r"\\{(\w+)\\}", r"(?P<\1>[^/]+)", re.escape(route.path)) + "/?"))
    for route in sorted(ROUTES, key=lambda route: route.path.count("{"))
]


def find(service: str, method: str, raw_path: str) -> tuple[Route, dict[str, str]] | None:
    """The route and its path's members. Services share paths, so the signature's service decides."""
    for route, pattern in _PATTERNS:
        if route.method == method and route.service == service and (match := pattern.fullmatch(raw_path)):
            return route, {name: unquote(value) for name, value in match.groupdict().items()}
    return None
