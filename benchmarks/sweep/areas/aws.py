"""AWS IoT's API, through boto3."""

import json

from botocore.parsers import RestJSONParser

from benchmarks.sweep.areas.rollouts import released
from benchmarks.sweep.cases import scenario
from benchmarks.sweep.inputs import fields, fleet
from tests.aws.test_certificates import signing_request
from tests.support import until


def caller(rig, step, service="iot", suffix=""):
    """Each operation is a case, which writes a row or reads `rows`. The floor counts boto3's own parsing."""
    client = rig.aws(service)

    def call(operation, rows=1, **request):
        shape = client.meta.service_model.operation_model(client.meta.method_to_api_mapping[operation])
        looks, answers = operation.startswith(("get", "list", "describe", "search")), []

        def ask():
            answers.append(getattr(client, operation)(**request))
            return answers[0]

        def parse():
            if rows > 1 and looks:
                body = json.dumps(answers[0], default=lambda moment: moment.timestamp()).encode()
                RestJSONParser().parse({"body": body, "headers": {}, "status_code": 200}, shape.output_shape)

        floor = {"reads": rows} if looks else {"writes": rows}
        return step(shape.name + suffix, ask, plain=parse if rows > 1 else None, **floor)

    return call


@scenario("aws", 1, 30)
def things(rig, step, n):
    iot, data, name = caller(rig, step), caller(rig, step, "iot-data"), rig.name()
    thing, kind, group = {"thingName": name}, {"thingTypeName": name}, {"thingGroupName": name}
    attributes = {f"a{at}": f"v{at}" for at in range(n)}
    iot("create_thing_type", **kind)
    iot("create_thing", **thing, **kind, attributePayload={"attributes": attributes})
    assert iot("describe_thing", **thing)["attributes"] == attributes
    iot("update_thing", **thing, attributePayload={"attributes": {"b": "c"}, "merge": True})
    arn = iot("create_thing_group", **group)["thingGroupArn"]
    iot("update_thing_group", **group, thingGroupProperties={"thingGroupDescription": "All"})
    iot("add_thing_to_thing_group", **thing, **group)
    assert iot("list_thing_groups_for_thing", **thing)["thingGroups"]
    iot("remove_thing_from_thing_group", **thing, **group)
    iot("update_thing_groups_for_thing", **thing, thingGroupsToAdd=[name])
    iot("tag_resource", resourceArn=arn, tags=[{"Key": "a", "Value": "b"}])
    assert iot("list_tags_for_resource", resourceArn=arn)["tags"]
    iot("untag_resource", resourceArn=arn, tagKeys=["a"])
    state = {"reported": fields(n)}
    data("update_thing_shadow", **thing, payload=json.dumps({"state": state}))
    assert json.load(data("get_thing_shadow", **thing)["payload"])["state"] == state
    data("list_named_shadows_for_thing", **thing)
    data("delete_thing_shadow", **thing)
    data("publish", topic=f"devices/{name}/telemetry", qos=1, payload=json.dumps(fields(n)))
    iot("describe_thing_group", **group)
    iot("describe_thing_type", **kind)
    iot("update_thing_type", **kind, thingTypeProperties={})
    assert iot("list_thing_types")["thingTypes"] and iot("list_thing_groups")["thingGroups"]
    iot("delete_thing", **thing)
    iot("delete_thing_group", **group)
    iot("deprecate_thing_type", **kind)
    iot("delete_thing_type", **kind)


@scenario("aws")
def certificates(rig, step, _):
    iot, thing = caller(rig, step), {"thingName": rig.name()}
    rig.aws("iot").create_thing(**thing)
    made = rig.aws("iot").create_keys_and_certificate(setAsActive=True)
    held, certificate = {"principal": made["certificateArn"]}, {"certificateId": made["certificateId"]}
    iot("attach_thing_principal", **thing, **held)
    assert (
        iot("list_thing_principals", **thing)["principals"] and iot("list_principal_things", **held)["things"]
    )
    assert iot("describe_certificate", **certificate) and iot("list_certificates")["certificates"]
    iot("detach_thing_principal", **thing, **held)
    iot("update_certificate", **certificate, newStatus="INACTIVE")
    iot("delete_certificate", **certificate)
    iot("register_certificate_without_ca", certificatePem=made["certificatePem"])
    rig.aws("iot").delete_certificate(**certificate)
    for operation in ("get_indexing_configuration", "list_indices", "describe_event_configurations"):
        iot(operation)
    iot("describe_index", indexName="AWS_Things")
    iot(
        "update_indexing_configuration",
        thingIndexingConfiguration={"thingIndexingMode": "REGISTRY_AND_SHADOW"},
    )
    iot("update_event_configurations", eventConfigurations={"THING": {"Enabled": False}})


TEMPLATE = json.dumps(
    {
        "Resources": {
            "thing": {
                "Type": "AWS::IoT::Thing",
                "Properties": {"ThingName": {"Ref": "name"}, "AttributePayload": {"site": {"Ref": "site"}}},
            }
        }
    }
)


@scenario("aws")
def provisioning(rig, step, _):
    iot, (request, _) = caller(rig, step), signing_request()
    assert iot("create_certificate_from_csr", certificateSigningRequest=request)["certificatePem"]
    assert iot("register_thing", templateBody=TEMPLATE, parameters={"name": rig.name(), "site": "Lyon"})[
        "resourceArns"
    ]


@scenario("aws", 1, 200)
def bulk_registration(rig, step, n):
    iot, aws, key = caller(rig, step), rig.aws("iot"), rig.name()
    lines = [json.dumps({"name": rig.name(), "site": "Lyon"}) for _ in range(n)]
    (rig.bucket / key).write_text("\n".join(lines))
    source = {
        "inputFileBucket": rig.bucket.name,
        "inputFileKey": key,
        "roleArn": "arn:aws:iam::000000000000:role/any",
    }

    def register():
        task = {"taskId": aws.start_thing_registration_task(templateBody=TEMPLATE, **source)["taskId"]}
        until(lambda: aws.describe_thing_registration_task(**task)["status"] == "Completed", every=0.002)
        return task

    def parse():
        return [json.dumps(json.loads(line)) for line in lines]

    # The calls are the start, the server's reading of the file, and the last question.
    task = step("register n things from a file", register, calls=3, writes=2 * n, plain=parse)
    assert iot("describe_thing_registration_task", **task)["successCount"] == n
    assert iot("list_thing_registration_tasks")["taskIds"]
    assert iot("list_thing_registration_task_reports", **task, reportType="RESULTS")["resourceLinks"]
    iot("stop_thing_registration_task", **task)


@scenario("aws", 2, 2_000)
def jobs(rig, step, n):
    (query, names), name, page = fleet(rig, n), rig.name(), min(n, 250)
    iot, device = caller(rig, step, suffix=" among n"), caller(rig, step, "iot-jobs-data", " by a device")
    asked, group, job = {"queryString": query}, {"thingGroupName": name}, {"jobId": name}
    assert len(iot("search_index", page, **asked, maxResults=page)["things"]) == page
    assert (
        len(iot("list_things", page, thingTypeName=query.partition(":")[2], maxResults=page)["things"])
        == page
    )
    assert iot("get_statistics", n, **asked, aggregationField="attributes.load")["statistics"]["count"] == n
    assert iot("get_cardinality", n, **asked, aggregationField="attributes.serial")["cardinality"] == n
    iot("get_percentiles", n, **asked, aggregationField="attributes.load")
    terms = {"termsAggregation": {"maxBuckets": 10}}
    iot(
        "get_buckets_aggregation",
        n,
        **asked,
        aggregationField="attributes.site",
        bucketsAggregationType=terms,
    )
    arn = iot("create_dynamic_thing_group", **group, **asked)["thingGroupArn"]
    iot("update_dynamic_thing_group", **group, thingGroupProperties={}, **asked)
    assert len(iot("list_things_in_thing_group", page, **group, maxResults=page)["things"]) == page
    document = json.dumps(fields(50))
    iot("create_job", **job, targets=[arn], document=document, targetSelection="CONTINUOUS")
    rig.client.rollouts.change(name, rate={})  # lifts AWS's default pace
    released(rig, name, n)
    assert iot("describe_job", **job)["job"]["jobProcessDetails"]["numberOfQueuedThings"] == n
    assert iot("list_jobs")["jobs"] and iot("get_job_document", **job)["document"]
    iot("update_job", **job, description="Later")
    assert len(iot("list_job_executions_for_job", page, **job, maxResults=page)["executionSummaries"]) == page
    thing, other = ({"thingName": each} for each in names[:2])
    assert device("get_pending_job_executions", **thing)["queuedJobs"]
    assert device("start_next_pending_job_execution", **thing)["execution"]["jobId"] == name
    device("describe_job_execution", **thing, **job)
    device("update_job_execution", **thing, **job, status="SUCCEEDED")
    assert iot("describe_job_execution", **thing, **job)["execution"]["status"] == "SUCCEEDED"
    assert iot("list_job_executions_for_thing", **thing)["executionSummaries"]
    iot("cancel_job_execution", **other, **job)
    iot("delete_job_execution", **other, **job, executionNumber=1)
    iot(
        "associate_targets_with_job", **job, targets=[rig.aws("iot").create_thing(thingName=name)["thingArn"]]
    )
    iot("create_job_template", jobTemplateId=name, document=document, description="Kept")
    assert iot("describe_job_template", jobTemplateId=name) and iot("list_job_templates")["jobTemplates"]
    iot("delete_job_template", jobTemplateId=name)
    iot("cancel_job", n, **job)
    iot("delete_job", n, **job, force=True)
    until(lambda: name not in str(list(rig.client.rollouts.list())))
    iot("delete_dynamic_thing_group", **group)
