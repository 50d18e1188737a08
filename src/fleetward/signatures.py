"""ECDSA P-256 over a file's SHA-256, as `openssl dgst -sha256 -sign` makes it.

The command line and the agent use this too, so it imports nothing of the server.
"""

import base64
import hashlib

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from fleetward.errors import Invalid

_ALGORITHM = ec.ECDSA(utils.Prehashed(hashes.SHA256()))
_PEM = serialization.Encoding.PEM
_PUBLIC = serialization.PublicFormat.SubjectPublicKeyInfo

PrivateKey = ec.EllipticCurvePrivateKey
PublicKey = ec.EllipticCurvePublicKey


def generate() -> PrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def private_pem(key: PrivateKey) -> bytes:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def public_pem(key: PublicKey) -> str:
    return key.public_bytes(_PEM, _PUBLIC).decode()


def key_id(key: PublicKey) -> str:
    return hashlib.sha256(key.public_bytes(serialization.Encoding.DER, _PUBLIC)).hexdigest()[:16]


def load_private(pem: bytes, password: str | None = None) -> PrivateKey:
    try:
        key = serialization.load_pem_private_key(pem, password.encode() if password else None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise Invalid("not a private key in PEM form, or its password is missing or wrong") from None
    if not isinstance(key, PrivateKey) or not isinstance(key.curve, ec.SECP256R1):
        raise Invalid("not an ECDSA P-256 key; make one with `fleetward artifacts keygen`")
    return key


def load_public(pem: bytes) -> PublicKey:
    try:
        key = serialization.load_pem_public_key(pem)
    except (ValueError, UnsupportedAlgorithm):
        raise Invalid("not a public key in PEM form, which starts -----BEGIN PUBLIC KEY-----") from None
    if not isinstance(key, PublicKey) or not isinstance(key.curve, ec.SECP256R1):
        raise Invalid("not an ECDSA P-256 key; make one with `fleetward artifacts keygen`")
    return key


def sign(key: PrivateKey, sha256: str) -> str:
    return base64.b64encode(key.sign(bytes.fromhex(sha256), _ALGORITHM)).decode()


def is_valid(key: PublicKey, sha256: str, signature: str) -> bool:
    try:
        key.verify(base64.b64decode(signature, validate=True), bytes.fromhex(sha256), _ALGORITHM)
    except (InvalidSignature, ValueError):
        return False
    return True
