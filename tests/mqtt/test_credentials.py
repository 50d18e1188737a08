"""The gateway's side of certificates and revocation."""

import asyncio
import socket
import ssl
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from fleetward.access import Access, Principal, Role
from fleetward.mqtt import Gateway
from tests.mqtt.peers import PATIENCE, Bare, Paho, connect, key_for, puback, publish, values
from tests.support import ServerThread, until


def test_a_certificate_stands_in_for_a_password(server, tmp_path, monkeypatch):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    valid = datetime(2020, 1, 1, tzinfo=UTC), datetime(2120, 1, 1, tzinfo=UTC)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, *valid).sign(key, hashes.SHA256())
    pem = tmp_path / "both.pem"
    pem.write_bytes(
        certificate.public_bytes(Encoding.PEM)
        + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    )
    serving, calling = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for context in (serving, calling):
        context.load_cert_chain(pem)
        context.load_verify_locations(pem)
        context.check_hostname, context.verify_mode = False, ssl.CERT_REQUIRED
    key_for(server, Role.DEVICE, "p")
    holders = {certificate.public_bytes(Encoding.DER): Principal("p", Role.DEVICE, "certificate", "p")}
    monkeypatch.setattr(server[Access], "authenticate_certificate", holders.get)
    listener = socket.create_server((server.host, 0))
    asyncio.run_coroutine_threadsafe(server[Gateway].listen(listener, serving), server.loop).result()

    with calling.wrap_socket(socket.create_connection(listener.getsockname(), PATIENCE)) as connection:
        peer = Bare(connection)
        peer.send(connect("p", "?SDK=PythonV2:"))
        for number in (1, 2):
            peer.send(publish("devices/p/telemetry", f'{{"v":{number}}}', number))
        assert [peer.read() for _ in range(3)] == [(0x20, b"\0\0"), puback(1), puback(2)]
        peer.send(publish("devices/q/telemetry", '{"v":1}'))
        assert peer.rest() == []
    assert values(server, "p", "v") == [1, 2]


def test_a_revoked_credential_loses_its_connections_sessions_and_will(tmp_path, monkeypatch):
    listeners = []
    monkeypatch.setattr(Access, "on_revoke", lambda _, listener: listeners.append(listener))
    with ServerThread(tmp_path) as server:
        key, watcher = key_for(server, Role.DEVICE, "p"), Paho(server)
        watcher.subscribe("devices/p/status")
        online = Paho(server, "p", key, 5, keep=True, will={"topic": "devices/p/status", "payload": "will"})
        offline = Paho(server, "second", key, keep=True)
        for peer in (online, offline):
            peer.subscribe("devices/p/inbox")
        offline.close()
        for listener in listeners:
            listener(key.partition(":")[0])
        online.wait_until_closed()
        until(lambda: not server[Gateway].has_subscriber("devices/p/inbox"))
        watcher.publish("devices/p/status", "marker")
        assert watcher.payloads(1) == [b"marker"]
        watcher.close()
