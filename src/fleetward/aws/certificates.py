"""AWS's operations on certificates. A certificate acts for the one thing that it is attached to."""

from typing import Literal, cast

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from fleetward.access import Access
from fleetward.access.certificates import Certificate, Status
from fleetward.aws.errors import AwsError
from fleetward.aws.shapes import MAX_PAGE, Json, PageSize, arn, parse_arn, seconds
from fleetward.errors import Invalid
from fleetward.fleet import Fleet
from fleetward.storage import Storage, Transaction

AwsStatus = Literal["ACTIVE", "INACTIVE", "REVOKED"]


def native_status(status: AwsStatus) -> Status:
    return cast(Status, status.lower())


class Certificates:
    def __init__(self, storage: Storage, access: Access, fleet: Fleet) -> None:
        self._state = storage.state
        self._certificates = access.certificates
        self._devices = fleet.devices

    def create_keys_and_certificate(self, set_as_active: bool = False) -> Json:
        certificate, private_key = self._issue(None, set_as_active)
        public_key = (
            _parse(certificate).public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        )
        pair = {"PublicKey": public_key.decode(), "PrivateKey": private_key}
        return _identity(certificate) | {"certificatePem": certificate.pem, "keyPair": pair}

    def create_certificate_from_csr(
        self, certificate_signing_request: str, set_as_active: bool = False
    ) -> Json:
        certificate, _ = self._issue(certificate_signing_request or " ", set_as_active)
        return _identity(certificate) | {"certificatePem": certificate.pem}

    def register_certificate_without_ca(self, certificate_pem: str, status: AwsStatus = "INACTIVE") -> Json:
        try:
            return _identity(
                self._state.run(
                    lambda tx: self._certificates.register(tx, certificate_pem, None, native_status(status))
                )
            )
        except Invalid as error:
            raise AwsError("CertificateValidationException", 400, error.message) from None

    def describe_certificate(self, certificate_id: str) -> Json:
        certificate = self._get(certificate_id)
        validity = {
            "notBefore": _parse(certificate).not_valid_before_utc.timestamp(),
            "notAfter": seconds(certificate.expires_at),
        }
        return {
            "certificateDescription": _summary(certificate)
            | {"certificatePem": certificate.pem, "validity": validity}
        }

    def update_certificate(self, certificate_id: str, new_status: AwsStatus) -> None:
        self._state.run(
            lambda tx: self._certificates.set_status(tx, certificate_id, native_status(new_status))
        )

    def delete_certificate(self, certificate_id: str, force_delete: bool = False) -> None:
        def delete(tx: Transaction) -> None:
            certificate = self._certificates.get(tx, certificate_id)
            if certificate.status == "active":
                raise AwsError(
                    "CertificateStateException", 406, "deactivate the certificate before deleting it"
                )
            if certificate.device:
                raise AwsError(
                    "DeleteConflictException",
                    409,
                    f"detach the certificate from {certificate.device!r} first",
                )
            self._certificates.delete(tx, certificate_id)

        self._state.run(delete)

    def list_certificates(
        self, page_size: PageSize = MAX_PAGE, marker: str = "", ascending_order: bool = False
    ) -> Json:
        found, marker_after = self._page(None, marker, page_size)
        return {"certificates": [_summary(certificate) for certificate in found], "nextMarker": marker_after}

    def attach_thing_principal(self, thing_name: str, principal: str, thing_principal_type: str = "") -> None:
        fingerprint = parse_arn(principal, "cert")[1]
        self._state.run(
            lambda tx: self._certificates.assign(tx, fingerprint, self._devices.get(thing_name, tx).name)
        )

    def detach_thing_principal(self, thing_name: str, principal: str) -> None:
        def detach(tx: Transaction) -> None:
            certificate = self._certificates.get(tx, parse_arn(principal, "cert")[1])
            if certificate.device == self._devices.get(thing_name, tx).name:
                self._certificates.assign(tx, certificate.id, None)

        self._state.run(detach)

    def list_thing_principals(
        self, thing_name: str, next_token: str = "", max_results: PageSize = MAX_PAGE
    ) -> Json:
        found, token = self._page(self._devices.get(thing_name).name, next_token, max_results)
        return {"principals": [arn("cert", certificate.id) for certificate in found], "nextToken": token}

    def list_principal_things(
        self, principal: str, next_token: str = "", max_results: PageSize = MAX_PAGE
    ) -> Json:
        device = self._get(parse_arn(principal, "cert")[1]).device
        return {"things": [device] if device else []}

    def _issue(self, request: str | None, active: bool) -> tuple[Certificate, str | None]:
        return self._state.run(
            lambda tx: self._certificates.issue(tx, None, request, "active" if active else "inactive")
        )

    def _get(self, fingerprint: str) -> Certificate:
        with self._state.read() as db:
            return self._certificates.get(db, fingerprint)

    def _page(self, device: str | None, after: str, size: int) -> tuple[list[Certificate], str | None]:
        with self._state.read() as db:
            found = self._certificates.find(db, device, after, size + 1)
        return found[:size], found[size - 1].id if len(found) > size else None


def _parse(certificate: Certificate) -> x509.Certificate:
    return x509.load_pem_x509_certificate(certificate.pem.encode())


def _identity(certificate: Certificate) -> Json:
    return {"certificateArn": arn("cert", certificate.id), "certificateId": certificate.id}


def _summary(certificate: Certificate) -> Json:
    return _identity(certificate) | {
        "status": certificate.status.upper(),
        "certificateMode": "DEFAULT" if certificate.built_in else "SNI_ONLY",
        "creationDate": seconds(certificate.created_at),
    }
