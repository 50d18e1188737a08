"""The commands against moto, a model of AWS that others wrote. It has no dynamic groups."""

import json
from types import SimpleNamespace

import pytest
from moto.server import ThreadedMotoServer

from tests.aws.clients import SESSION


@pytest.fixture
def moto(quick, local_cli):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"

    def client(service):
        return SESSION.client(
            service, endpoint_url=url, aws_access_key_id="dummy", aws_secret_access_key="dummy"
        )

    def run(*arguments, code=0):
        done = local_cli("aws", *arguments, "--endpoint-url", url, "--json")
        assert done.code == code, done
        return json.loads(done.out) if done.out else done.err

    yield SimpleNamespace(iot=client("iot"), data=client("iot-data"), s3=client("s3"), run=run)
    server.stop()


def test_seed_a_snapshot_with_a_list_from_s3_import_and_cleanup(moto, cli, client):
    assert moto.run("seed", "demo-", 4) == {"count": 4}
    assert moto.run("seed", "demo-", 5) == {"count": 1}
    moto.iot.create_thing(thingName="demo-99")
    moto.s3.create_bucket(Bucket="lists", CreateBucketConfiguration={"LocationConstraint": "eu-west-1"})
    moto.s3.put_object(Bucket="lists", Key="2027/hold.csv", Body=b"thingName\r\ndemo-1\r\ndemo-99\r\n")
    role = "arn:aws:iam::123456789012:role/links"
    rollout = (
        "rollout",
        "fw",
        "--artifact",
        "s3://firmware/2.bin",
        "--role-arn",
        role,
        "--query",
        "*",
        "--snapshot",
    )
    assert "NoSuchKey" in moto.run(*rollout, "--exclude", "s3://lists/nope.csv", code=1)
    assert moto.run(*rollout, "--exclude", "s3://lists/2027/hold.csv")["admitted"] == 4
    members = moto.iot.list_things_in_thing_group(thingGroupName="fleetward-fw")["things"]
    assert sorted(members) == ["demo-0", "demo-2", "demo-3", "demo-4"]
    link = "${aws:iot:s3-presigned-url:https://s3.eu-west-1.amazonaws.com/firmware/2.bin}"
    assert json.loads(moto.iot.get_job_document(jobId="fw")["document"]) == {"url": link}
    assert moto.run("status", "fw")["group"] == "fleetward-fw"

    moto.data.update_thing_shadow(thingName="demo-0", payload=b'{"state": {"desired": {"on": true}}}')
    own, shared = (moto.iot.create_keys_and_certificate(setAsActive=True) for _ in range(2))
    for thing, certificate in (("demo-99", own), ("demo-2", shared), ("demo-3", shared)):
        moto.iot.attach_thing_principal(thingName=thing, principal=certificate["certificateArn"])
    imported = moto.run("import", code=1)
    assert [imported["changed"][kind] for kind in ("things", "groups", "shadows", "certificates")] == [
        6,
        0,
        1,
        1,
    ]
    [problem] = imported["problems"]
    assert "2 things share it" in problem
    assert client.shadows.get("demo-0")["desired"] == {"on": True}

    moto.run("cleanup", "fw", "--force", "--yes")
    for thing in ("demo-2", "demo-3"):
        moto.iot.detach_thing_principal(thingName=thing, principal=shared["certificateArn"])
    assert moto.run("seed", "demo-", "--delete", "--yes") == {"count": 5}
    assert [thing["thingName"] for thing in moto.iot.list_things()["things"]] == ["demo-99"]
    assert moto.iot.list_thing_groups()["thingGroups"] == moto.iot.list_jobs()["jobs"] == []
