"""Checks AWS Signature Version 4 in the Authorization header."""

import hashlib
import hmac
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import parse_qsl, quote

from starlette.requests import Request

from fleetward import times
from fleetward.access import Access, Principal
from fleetward.aws.errors import AwsError
from fleetward.errors import Unauthenticated

ALGORITHM = "AWS4-HMAC-SHA256"
MAX_SKEW = 15 * times.MINUTE

_HEADER = re.compile(
    ALGORITHM
    + r" Credential=(.+)/(\d{8}/[^/]+/([^/]+)/aws4_request),\s*SignedHeaders=([^,\s]+),\s*Signature=(\w+)",
    re.ASCII,
)


@dataclass(frozen=True)
class Signature:
    key: str
    scope: str
    service: str
    headers: str
    value: str


def parse(request: Request) -> Signature:
    match = _HEADER.fullmatch(request.headers["authorization"])
    if not match or "host" not in match[4].split(";"):
        raise AwsError("IncompleteSignatureException", 403, "the Authorization header is not valid SigV4")
    return Signature(*match.groups())


def verify(request: Request, body: bytes, signature: Signature, access: Access, now: int) -> Principal:
    stamp = request.headers.get("x-amz-date", "")
    try:
        signed_at = times.from_datetime(datetime.strptime(stamp, "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC))
    except ValueError:
        raise AwsError("IncompleteSignatureException", 403, "X-Amz-Date is missing or malformed") from None
    if abs(now - signed_at) > MAX_SKEW:
        raise AwsError(
            "InvalidSignatureException",
            403,
            f"Signature expired: it is dated {stamp}, and the server's time is {times.format_instant(now)}",
        )
    digest = hashlib.sha256(_canonical(request, body, signature.headers).encode()).hexdigest()

    def sign(secret: str) -> str:
        key = f"AWS4{secret}".encode()
        for part in (*signature.scope.split("/"), f"{ALGORITHM}\n{stamp}\n{signature.scope}\n{digest}"):
            key = hmac.digest(key, part.encode(), "sha256")
        return key.hex()

    try:
        return access.check_key(signature.key, signature.value, sign)
    except Unauthenticated as error:
        if "key" not in error.details:
            raise
        raise AwsError(
            "InvalidSignatureException", 403, "the signature does not match; check the secret key"
        ) from None


def _canonical(request: Request, body: bytes, signed: str) -> str:
    pairs = parse_qsl(request.scope["query_string"].decode("latin-1"), keep_blank_values=True)
    query = sorted((quote(name, safe=""), quote(value, safe="")) for name, value in pairs)
    headers = [
        f"{name}:{','.join(' '.join(value.split()) for value in request.headers.getlist(name))}\n"
        for name in signed.split(";")
    ]
    return "\n".join(
        [
            request.method,
            quote(request.scope["raw_path"]),  # encoded a second time, as the algorithm has it
            "&".join(f"{name}={value}" for name, value in query),
            "".join(headers),
            signed,
            hashlib.sha256(body).hexdigest(),
        ]
    )
