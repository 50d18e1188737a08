"""Devices' own credentials: issued by an operator, brought from another issuer, or provisioned."""

from typing import Literal
from urllib.parse import urlsplit

from fastapi import APIRouter, Request
from pydantic import Field

from fleetward.access import Access
from fleetward.access.certificates import Certificate
from fleetward.access.keys import Key
from fleetward.api.auth import Operator, Provisioner
from fleetward.errors import NotFound
from fleetward.fleet import Fleet
from fleetward.settings import Settings
from fleetward.storage import Storage, Transaction
from fleetward.values import Value


class Credentials(Value):
    tokens: list[Key]
    certificates: list[Certificate]


class Wanted(Value):
    kind: Literal["certificate", "token"] = "certificate"
    request: str | None = Field(
        None, description="A signing request in PEM, so that the key stays on the device."
    )


class Claim(Wanted):
    device: str


class Bundle(Value):
    """All that a device needs to connect. `token` and `private_key` are never shown again."""

    device: str
    host: str
    mqtts_port: int | None
    authority: str | None = Field(
        description="What signed the server's certificate, if it is the built-in one."
    )
    token: str | None = None
    certificate: str | None = None
    private_key: str | None = None


class Brought(Value):
    pem: str


def router(storage: Storage, access: Access, fleet: Fleet, settings: Settings) -> APIRouter:
    routes = APIRouter()

    def issue(tx: Transaction, device: str, wanted: Wanted, request: Request) -> Bundle:
        bundle = Bundle(
            device=device,
            host=urlsplit(settings.public_url or str(request.base_url)).hostname or settings.local_host,
            mqtts_port=settings.mqtts_port,
            authority=None if settings.tls_certificate else access.authority.pem,
        )
        if wanted.kind == "token":
            return bundle.model_copy(update={"token": access.issue_device_token(tx, device)})
        certificate, private_key = access.certificates.issue(tx, device, wanted.request)
        return bundle.model_copy(update={"certificate": certificate.pem, "private_key": private_key})

    @routes.get("/devices/{device}/credentials")
    def list_credentials(_: Operator, device: str) -> Credentials:
        with storage.state.read() as db:
            name = fleet.devices.get(device, db).name
            return Credentials(
                tokens=access.keys.find(db, name), certificates=access.certificates.find(db, name)
            )

    @routes.post("/devices/{device}/credentials", status_code=201)
    def issue_credential(_: Operator, device: str, wanted: Wanted, request: Request) -> Bundle:
        return storage.state.run(lambda tx: issue(tx, fleet.devices.get(device, tx).name, wanted, request))

    @routes.post("/devices/{device}/certificates", status_code=201)
    def register_certificate(_: Operator, device: str, brought: Brought) -> Certificate:
        """Lets the device connect with a certificate that it has already, from AWS or any other issuer."""
        return storage.state.run(
            lambda tx: access.certificates.register(tx, brought.pem, fleet.devices.get(device, tx).name)
        )

    @routes.delete("/devices/{device}/credentials", status_code=204)
    def revoke_credentials(_: Operator, device: str, id: str | None = None) -> None:
        """Revokes the token or certificate with this `id`, or all that the device has."""

        def revoke(tx: Transaction) -> None:
            name = fleet.devices.get(device, tx).name
            if id is None:
                access.revoke_devices(tx, [name])
            elif any(key.id == id for key in access.keys.find(tx, name)):
                access.keys.revoke(tx, id)
            elif any(certificate.id == id for certificate in access.certificates.find(tx, name)):
                access.certificates.delete(tx, id)
            else:
                raise NotFound(f"{name!r} has no credential with the id {id!r}")

        storage.state.run(revoke)

    @routes.post("/provision", status_code=201)
    def provision(principal: Provisioner, claim: Claim, request: Request) -> Bundle:
        """Gives a new device its own credential, for one use of a provisioning token."""

        def grant(tx: Transaction) -> Bundle:
            access.claim_device(tx, principal, claim.device)
            return issue(tx, claim.device, claim, request)

        return storage.state.run(grant)

    return routes
