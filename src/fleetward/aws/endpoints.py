"""Tells AWS's clients where the server is."""

from typing import Literal
from urllib.parse import urlsplit

from fleetward.aws.shapes import Caller, Json


class Endpoints:
    def describe_endpoint(
        self,
        caller: Caller,
        endpoint_type: Literal[
            "iot:Data", "iot:Data-ATS", "iot:Jobs", "iot:CredentialProvider"
        ] = "iot:Data-ATS",
    ) -> Json:
        return {"endpointAddress": urlsplit(caller.base_url).netloc}
