"""Reads an S3 location that a request names, from the endpoint that the operator has configured."""

import re
from functools import cache
from typing import Any
from urllib.parse import unquote

from fleetward.errors import Invalid
from fleetward.limits import Limit
from fleetward.settings import Settings

_FORMS = (
    r"s3://([^/]+)/(.+)",
    r"https://s3[\w.-]*\.amazonaws\.com/([^/]+)/([^?]+)",
    r"https://([^/]+?)\.s3[\w.-]*\.amazonaws\.com/([^?]+)",
)


def parse_location(url: str) -> tuple[str, str]:
    """The bucket and the key. The URL's own host is never called."""
    for form in _FORMS:
        if match := re.fullmatch(form, url):
            return match[1], match[2] if url.startswith("s3:") else unquote(match[2])
    raise Invalid(f"{url!r} is not an S3 location, such as https://s3.amazonaws.com/bucket/key")


@cache
def _client(endpoint: str) -> Any:
    """Making one takes many times as long as reading a small object."""
    import boto3

    return boto3.Session().client("s3", endpoint_url=endpoint)


def read_object(settings: Settings, bucket: str, key: str, size: Limit) -> bytes:
    """Blocks. The credentials come from the server's own `AWS_*` variables or profile."""
    if not settings.s3_endpoint:
        raise Invalid(f"cannot read s3://{bucket}/{key}: the server has no FLEETWARD_S3_ENDPOINT")
    try:
        from botocore.exceptions import BotoCoreError, ClientError
    except ImportError:
        raise Invalid("reading from S3 needs the `aws` extra on the server; install fleetward[aws]") from None
    try:
        found = _client(settings.s3_endpoint).get_object(Bucket=bucket, Key=key)
        with found["Body"] as body:
            size.check(found["ContentLength"])
            return bytes(body.read())
    except (BotoCoreError, ClientError) as error:
        raise Invalid(f"cannot read s3://{bucket}/{key}: {error}") from None
