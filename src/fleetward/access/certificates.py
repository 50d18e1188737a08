"""Devices' certificates, from any issuer. Each is known by its SHA-256 fingerprint, and is one device's."""

from contextlib import suppress
from typing import Literal

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from sqlalchemy import ColumnElement, bindparam, delete, insert, select, update

from fleetward.access.authority import Authority, certificate_pem, new_key, private_pem
from fleetward.access.holders import Holder, Holders
from fleetward.access.principal import Principal, Role
from fleetward.access.tables import certificates
from fleetward.errors import AlreadyExists, Conflict, Invalid, NotFound, Unauthenticated
from fleetward.fleet import Lookup
from fleetward.limits import Limit
from fleetward.storage import Prepared, Reader, Storage, Transaction
from fleetward.times import from_datetime
from fleetward.values import Instant, Value

PEM_SIZE = Limit("certificate_size", 65_536, "characters in a certificate or a signing request")
PREFIX = "certificate:"

Status = Literal["active", "inactive", "revoked"]


class Certificate(Value):
    id: str
    device: str | None
    status: Status
    built_in: bool
    pem: str
    created_at: Instant
    expires_at: Instant


class Certificates:
    def __init__(self, storage: Storage, holders: Holders, authority: Authority) -> None:
        self._storage = storage
        self._holders = holders
        self._authority = authority

    def holder(self, fingerprint: str) -> Holder:
        try:
            return self._holders.find(PREFIX + fingerprint, _read)
        except Unauthenticated:
            raise Unauthenticated(f"the certificate {fingerprint} is not an active one of a device") from None

    def issue(
        self, tx: Transaction, device: str | None, request: str | None = None, status: Status = "active"
    ) -> tuple[Certificate, str | None]:
        """Signs a PEM request. Without one it makes the key too, and returns it: it is not stored."""
        key = None if request else new_key()
        public_key = key.public_key() if key else _read_request(request or "").public_key()
        pem = self._authority.sign_device(public_key, device or "Fleetward device")
        return self.register(tx, pem, device, status, built_in=True), private_pem(key) if key else None

    def register(
        self, tx: Transaction, pem: str, device: str | None, status: Status = "active", built_in: bool = False
    ) -> Certificate:
        """Takes the first certificate in `pem`, and nothing else that it holds."""
        PEM_SIZE.check(len(pem))
        try:
            parsed = x509.load_pem_x509_certificate(pem.encode())
        except (ValueError, x509.InvalidVersion):
            raise Invalid(
                "that is not a certificate in PEM, which begins -----BEGIN CERTIFICATE-----"
            ) from None
        certificate = Certificate(
            id=parsed.fingerprint(hashes.SHA256()).hex(),
            device=device,
            status=status,
            built_in=built_in,
            pem=certificate_pem(parsed),
            created_at=tx.now,
            expires_at=from_datetime(parsed.not_valid_after_utc),
        )
        if certificate.expires_at <= tx.now:
            raise Invalid(f"the certificate expired on {parsed.not_valid_after_utc:%Y-%m-%d}")
        if self._select(tx, certificates.c.id == certificate.id):
            raise AlreadyExists(f"the certificate {certificate.id} is registered already", id=certificate.id)
        tx.execute(insert(certificates), certificate.model_dump())
        return certificate

    def get(self, db: Reader, fingerprint: str) -> Certificate:
        for found in self._select(db, certificates.c.id == fingerprint):
            return found
        raise NotFound(f"no certificate has the id {fingerprint!r}")

    def find(
        self, db: Reader, device: str | None = None, after: str = "", limit: int = 1000
    ) -> list[Certificate]:
        """A device's, or without a device all of them, by id."""
        return self._select(
            db, (certificates.c.id > after) & (certificates.c.device == device if device else True), limit
        )

    def assign(self, tx: Transaction, fingerprint: str, device: str | None) -> None:
        holder = self.get(tx, fingerprint).device
        if device and holder not in (None, device):
            raise Conflict(f"the certificate is {holder!r}'s, and one credential acts for one device")
        if holder != device:
            self._set(tx, fingerprint, device=device)

    def set_status(self, tx: Transaction, fingerprint: str, status: Status) -> None:
        old = self.get(tx, fingerprint).status
        if old == "revoked" != status:
            raise Conflict("a revoked certificate stays revoked")
        if old != status:
            self._set(tx, fingerprint, status=status)

    def delete(self, tx: Transaction, fingerprint: str) -> None:
        tx.execute(delete(certificates).where(certificates.c.id == self.get(tx, fingerprint).id))
        self._holders.revoke(tx, [PREFIX + fingerprint])

    def revoke_devices(self, tx: Transaction, names: list[str]) -> None:
        self._holders.revoke(tx, [PREFIX + fingerprint for (fingerprint,) in _DELETE_OF_DEVICES(tx, names)])

    def _set(self, tx: Transaction, fingerprint: str, **columns: object) -> None:
        tx.execute(update(certificates).where(certificates.c.id == fingerprint).values(columns))
        self._holders.revoke(tx, [PREFIX + fingerprint])

    def _select(self, db: Reader, which: ColumnElement[bool], limit: int = 1) -> list[Certificate]:
        rows = db.execute(select(certificates).where(which).order_by(certificates.c.id).limit(limit))
        return [Certificate.model_validate(dict(row)) for row in rows.mappings()]


def _read_request(pem: str) -> x509.CertificateSigningRequest:
    PEM_SIZE.check(len(pem))
    with suppress(ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        if (request := x509.load_pem_x509_csr(pem.encode())).is_signature_valid:
            return request
    raise Invalid("that is not a validly signed certificate request in PEM")


_DELETE_OF_DEVICES = Lookup(delete(certificates).returning(certificates.c.id), certificates.c.device)
_HOLDER = Prepared(
    select(certificates.c.device, certificates.c.expires_at).where(
        certificates.c.id == bindparam("id"),
        certificates.c.status == "active",
        certificates.c.device.is_not(None),
    )
)


def _read(db: Reader, credential: str) -> Holder | None:
    for device, expires_at in db.execute(_HOLDER, {"id": credential.removeprefix(PREFIX)}).fetchall():
        return Holder(Principal(device, Role.DEVICE, credential, device), expires_at=expires_at)
    return None
