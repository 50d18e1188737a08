"""The built-in certificate authority, which signs the server's certificate and devices'."""

import ipaddress
from collections.abc import Iterable

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from sqlalchemy import insert, select

from fleetward.access.tables import authorities
from fleetward.storage import Storage, Transaction
from fleetward.times import DAY, to_datetime

#: Devices outlive their makers' plans, and are revoked by fingerprint, so their certificates last.
LONG_LIFE = 30 * 365 * DAY
#: Browsers refuse a server's certificate that lasts much longer.
SERVER_LIFE = 365 * DAY


def new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def private_pem(key: ec.EllipticCurvePrivateKey) -> str:
    plain = serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, plain).decode()


def certificate_pem(certificate: x509.Certificate) -> str:
    return certificate.public_bytes(serialization.Encoding.PEM).decode()


class Authority:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self.pem, encrypted = storage.state.run(self._open)
        key = serialization.load_pem_private_key(storage.secrets.decrypt(encrypted).encode(), None)
        assert isinstance(key, ec.EllipticCurvePrivateKey)
        self._key = key
        self._name = x509.load_pem_x509_certificate(self.pem.encode()).subject

    def sign_device(self, public_key: CertificatePublicKeyTypes, label: str) -> str:
        """The subject is only a label: a certificate's rights come from its fingerprint."""
        draft = self._draft(_name(label), public_key, LONG_LIFE)
        return self._sign(draft, ExtendedKeyUsageOID.CLIENT_AUTH)

    def sign_server(self, public_key: CertificatePublicKeyTypes, hosts: Iterable[str]) -> str:
        names = x509.SubjectAlternativeName([_host(host) for host in hosts])
        draft = self._draft(_name("Fleetward server"), public_key, SERVER_LIFE).add_extension(names, False)
        return self._sign(draft, ExtendedKeyUsageOID.SERVER_AUTH)

    def _open(self, tx: Transaction) -> tuple[str, str]:
        for pem, encrypted in tx.execute(select(authorities.c.certificate, authorities.c.private_key)).all():
            return pem, encrypted
        key = new_key()
        name = _name(f"Fleetward authority {x509.random_serial_number() % 16**8:08x}")
        usage = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        certificate = (
            self._draft(name, key.public_key(), LONG_LIFE)
            .issuer_name(name)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), True)
            .add_extension(usage, True)
            .sign(key, hashes.SHA256())
        )
        pem, encrypted = certificate_pem(certificate), self._storage.secrets.encrypt(private_pem(key))
        tx.execute(insert(authorities).values(id=1, certificate=pem, private_key=encrypted))
        return pem, encrypted

    def _draft(
        self, subject: x509.Name, key: CertificatePublicKeyTypes, life: int
    ) -> x509.CertificateBuilder:
        now = self._storage.clock()
        return (
            x509.CertificateBuilder(
                subject_name=subject,
                public_key=key,
                serial_number=x509.random_serial_number(),
            )
            .not_valid_before(to_datetime(now - DAY))
            .not_valid_after(to_datetime(now + life))
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), False)
        )

    def _sign(self, draft: x509.CertificateBuilder, purpose: x509.ObjectIdentifier) -> str:
        signed = (
            draft.issuer_name(self._name)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), True)
            .add_extension(x509.ExtendedKeyUsage([purpose]), False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), False)
            .sign(self._key, hashes.SHA256())
        )
        return certificate_pem(signed)


def _name(label: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, label.encode()[:64].decode(errors="ignore"))])


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())
