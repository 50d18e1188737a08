"""boto3's clients for an account, with their failures as ours."""

import asyncio
import os
import shutil
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from fleetward.aws.s3 import parse_location
from fleetward.aws_account.account import CALLS_AT_ONCE, Json, Refused
from fleetward.errors import Invalid

#: Room for finding things and watching the job while every marking call is in flight.
_THREADS = 2 * CALLS_AT_ONCE + 2


class Connection:
    def __init__(self, profile: str | None, region: str | None, endpoint_url: str | None) -> None:
        try:
            import boto3
            from botocore.config import Config
        except ImportError:
            raise Invalid("this needs the `aws` extra; install fleetward[aws]") from None
        # `Account` retries, since it must know of throttling to slow down.
        self._config = Config(
            retries={"total_max_attempts": 1},
            max_pool_connections=_THREADS,
            connect_timeout=10,
            read_timeout=30,
        )
        self._endpoint_url = endpoint_url
        with _failures("Connecting"):
            self._session = boto3.Session(
                profile_name=profile, region_name=region or os.environ.get("AWS_REGION")
            )
            self.region: str = self._session.region_name or ("us-east-1" if endpoint_url else "")
            if not self.region:
                raise Invalid("say which AWS region, with --region, AWS_REGION or the profile")
            self._control = self._client("iot", endpoint_url)
        self._data: Any = None
        self._lock = threading.Lock()
        self._threads = ThreadPoolExecutor(_THREADS)

    async def send(self, operation: str, parameters: Json) -> Json:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._threads, self._call, operation, parameters)

    def data_endpoint(self) -> str:
        """Where the shadows are. On AWS no two accounts or regions share it."""
        with _failures("DescribeEndpoint"):
            return str(self._data_client().meta.endpoint_url)

    def download(self, location: str, folder: Path) -> Path:
        """The copy keeps the object's name, which says what format it has."""
        bucket, key = parse_location(location)
        file = folder / (Path(key).name.lstrip(".") or "list")
        with _failures(f"Reading {location}"):
            s3 = self._client("s3", os.environ.get("AWS_ENDPOINT_URL_S3") or self._endpoint_url)
            body = s3.get_object(Bucket=bucket, Key=key)["Body"]
            with file.open("wb") as copy:
                shutil.copyfileobj(body, copy)
        return file

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        for client in filter(None, (self._control, self._data)):
            client.close()

    def _call(self, operation: str, parameters: Json) -> Json:
        from botocore import xform_name

        with _failures(operation):
            client = self._data_client() if "Shadow" in operation else self._control
            answer: Json = getattr(client, xform_name(operation))(**parameters)
            if "payload" in answer:
                answer["payload"] = answer["payload"].read()
            return answer

    def _client(self, service: str, endpoint_url: str | None) -> Any:
        try:
            return self._session.client(service, self.region, endpoint_url=endpoint_url, config=self._config)
        except ValueError as error:
            raise Invalid(f"{error}; an endpoint looks like https://host:port") from None

    def _data_client(self) -> Any:
        with self._lock:
            if self._data is None:
                url = self._control.meta.endpoint_url
                if (urlsplit(url).hostname or "").endswith(
                    (".amazonaws.com", ".amazonaws.com.cn", ".api.aws")
                ):
                    found = self._control.describe_endpoint(endpointType="iot:Data-ATS")
                    url = f"https://{found['endpointAddress']}"
                self._data = self._client(
                    "iot-data", os.environ.get("AWS_ENDPOINT_URL_IOT_DATA_PLANE") or url
                )
            return self._data


@contextmanager
def _failures(operation: str) -> Iterator[None]:
    from botocore import exceptions

    try:
        yield
    except exceptions.ClientError as error:
        found, status = error.response["Error"], error.response["ResponseMetadata"]["HTTPStatusCode"]
        raise Refused(operation, found.get("Code", ""), status, found.get("Message", "")) from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        raise Refused(operation, "no answer", 0, str(error)) from None
    except exceptions.NoCredentialsError:
        raise Invalid(
            "no AWS credentials; pass --profile, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        ) from None
    except exceptions.BotoCoreError as error:
        raise Invalid(f"{operation} failed: {error}") from None
