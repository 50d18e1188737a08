"""The gateway's side of certificates and revocation."""

import socket
import ssl

import pytest

from fleetward.access import Access, Role
from fleetward.mqtt import Gateway
from tests.access.test_tls import foreign_certificate
from tests.mqtt.peers import PATIENCE, Bare, Paho, connect, key_for, puback, publish, values
from tests.support import ServerThread, until


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_certificate_stands_in_for_a_password(server, client, tmp_path, version):
    certificate, key = foreign_certificate()
    (tmp_path / "both.pem").write_text(certificate + key)
    calling = ssl.create_default_context(cafile=server.folder / "authority.pem")
    calling.load_cert_chain(tmp_path / "both.pem")
    calling.maximum_version = version
    peers = []
    server[Gateway].on_connect(peers.append)

    def call(**options):
        plain = socket.create_connection((server.host, server.settings.mqtts_port), PATIENCE)
        return calling.wrap_socket(plain, server_hostname="localhost", **options)

    with call() as connection:
        connection.sendall(connect("p", ":"))
        assert Bare(connection).rest() == [(0x20, b"\0\4")]
    client.devices.add("p", token=False)
    client.credentials.register("p", certificate)
    with call() as connection:
        peer = Bare(connection)
        peer.send(connect("p", "?SDK=PythonV2:"))
        for number in (1, 2):
            peer.send(publish("devices/p/telemetry", f'{{"v":{number}}}', number))
        assert [peer.read() for _ in range(3)] == [(0x20, b"\0\0"), puback(1), puback(2)]
        peer.send(publish("devices/q/telemetry", '{"v":1}'))
        session = connection.session
        assert peer.rest() == []
    assert values(server, "p", "v") == [1, 2]
    with call(session=session) as connection:
        connection.sendall(connect("p", ":"))
        assert (Bare(connection).read(), connection.session_reused) == ((0x20, b"\0\0"), True)
    until(lambda: [(each.device, each.local_address) for each in peers] == [("p", "localhost")] * 2)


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
