"""AWS's own clients, pointed at a server on loopback."""

import json
from contextlib import contextmanager

import boto3
import pytest
from awscrt import mqtt
from botocore.config import Config
from botocore.exceptions import ClientError

from tests.support import KEY

SESSION = boto3.Session(region_name="eu-west-1")


def aws_client(server, service, key=KEY):
    """A boto3 client which also checks that each answer holds only members that AWS's model knows."""
    key_id, _, secret = key.partition(":")
    client = SESSION.client(
        service,
        endpoint_url=server.url,
        aws_access_key_id=key_id,
        aws_secret_access_key=secret,
        config=Config(retries={"total_max_attempts": 1}, proxies={}),
    )

    def check(http_response, model, **_):
        shape = model.output_shape
        if http_response.status_code < 300 and shape and "payload" not in shape.serialization:
            assert_fits(json.loads(http_response.content), shape)

    client.meta.events.register("after-call", check)
    return client


_TYPES = {"string": str, "boolean": bool, "integer": int, "long": int}


def assert_fits(value, shape):
    if shape.type_name == "structure":
        assert set(value) <= set(shape.members), shape.name
        for name, member in value.items():
            assert_fits(member, shape.members[name])
    elif shape.type_name in ("list", "map"):
        for item in value if shape.type_name == "list" else value.values():
            assert_fits(item, shape.member if shape.type_name == "list" else shape.value)
    else:
        assert isinstance(value, _TYPES.get(shape.type_name, int | float)), (shape.name, value)


@contextmanager
def fails_with(code, match=None):
    with pytest.raises(ClientError, match=match) as caught:
        yield
    assert caught.value.response["Error"]["Code"] == code


@contextmanager
def sdk_connection(server, client_id, key=KEY):
    """A connection of the AWS device SDK."""
    user, _, password = key.partition(":")
    connection = mqtt.Connection(
        mqtt.Client(), server.host, server.mqtt_port, client_id, username=user, password=password
    )
    connection.connect().result(30)
    try:
        yield connection
    finally:
        connection.disconnect().result(30)
