"""Download links. A link carries its own proof, so any node can check it without a look-up."""

import base64
import hmac
import struct
from dataclasses import dataclass

from fleetward.errors import Forbidden
from fleetward.times import SECOND

_CLAIM = struct.Struct(">IIQ")
_PROOF_BYTES = 20


@dataclass(frozen=True, slots=True)
class Link:
    artifact: int  # its number, which is never reused
    rollout: str
    device: int
    expires_at: int


def seal(link: Link, key: bytes) -> str:
    claim = _CLAIM.pack(link.artifact, link.device, -(-link.expires_at // SECOND)) + link.rollout.encode()
    return base64.urlsafe_b64encode(claim + _proof(claim, key)).decode().rstrip("=")


def unseal(token: str, key: bytes, now: int) -> Link:
    try:
        sealed = base64.urlsafe_b64decode(token + "==")
    except ValueError:
        sealed = b""
    claim, proof = sealed[:-_PROOF_BYTES], sealed[-_PROOF_BYTES:]
    if not hmac.compare_digest(proof, _proof(claim, key)):
        raise Forbidden("this download link was not made by this server")
    artifact, device, expires = _CLAIM.unpack_from(claim)
    if now >= expires * SECOND:
        raise Forbidden("this download link has expired; ask for the job again to get a new one")
    return Link(artifact, claim[_CLAIM.size :].decode(), device, expires * SECOND)


def _proof(claim: bytes, key: bytes) -> bytes:
    return hmac.digest(key, claim, "sha256")[:_PROOF_BYTES]
