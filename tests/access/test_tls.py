import json
import random
import socket
import ssl
import subprocess
import threading
from concurrent.futures import Future
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from awscrt import mqtt, mqtt5
from awscrt.exceptions import AwsCrtError
from awsiot import mqtt5_client_builder, mqtt_connection_builder
from cryptography import x509
from cryptography.hazmat.primitives import hashes

from fleetward import Client
from fleetward.access.authority import certificate_pem, new_key, private_pem
from fleetward.errors import Unavailable
from fleetward.settings import Settings
from tests.mqtt import peers
from tests.support import ServerThread, until


def foreign_certificate(name="AWS IoT Certificate"):
    """One whose issuer the server has never heard of, and its key."""
    key, now = new_key(), datetime.now(UTC)
    certificate = x509.CertificateBuilder(
        issuer_name=x509.Name.from_rfc4514_string("CN=Some other issuer"),
        subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=(now - timedelta(1)).replace(tzinfo=None),
        not_valid_after=(now + timedelta(1)).replace(tzinfo=None),
    ).sign(new_key(), hashes.SHA256())
    return certificate_pem(certificate), private_pem(key)


def sdk_options(server, name, certificate, key):
    return {
        "endpoint": server.host,
        "port": server.settings.mqtts_port,
        "cert_bytes": certificate.encode(),
        "pri_key_bytes": key.encode(),
        "ca_filepath": str(server.folder / "authority.pem"),
        "client_id": name,
    }


def connect(server, name, certificate, key, **options):
    connection = mqtt_connection_builder.mtls_from_bytes(
        **sdk_options(server, name, certificate, key), **options
    )
    connection.connect().result(60)
    return connection


def values(client, device):
    return [
        value
        for series in client.telemetry.series("v", device=device, every="raw")
        for value in series["value"]
    ]


def test_a_bundle_is_ready_to_use(server, client, cli, tmp_path):
    folder = tmp_path / "bundle"
    assert cli("devices", "add", "pump", "--bundle", folder).code == 0
    where = json.loads((folder / "connection.json").read_text())
    command = ["mosquitto_pub", "-h", where["host"], "-p", str(where["mqtts_port"]), "-q", "1"]
    command += ["--cafile", "authority.pem", "--cert", "certificate.pem", "--key", "private.key"]
    subprocess.run([*command, "-t", "devices/pump/telemetry", "-m", '{"v": 1}'], cwd=folder, check=True)
    assert values(client, "pump") == [1]
    assert (folder / "private.key").stat().st_mode & 0o077 == 0
    assert "empty folder" in cli("credentials", "issue", "pump", "--bundle", folder).err


def test_the_sdk_keeps_its_certificate_from_elsewhere_until_it_is_revoked(server, client):
    certificate, key = foreign_certificate()
    client.devices.add("pump", token=False)
    with pytest.raises(AwsCrtError):
        connect(server, "pump", certificate, key)
    client.credentials.register("pump", certificate)
    connect(server, "pump", certificate, key).disconnect().result(60)
    server.restart()
    with pytest.raises(AwsCrtError):
        connect(server, "pump", *foreign_certificate())
    cut = threading.Event()
    connection = connect(server, "pump", certificate, key, on_connection_interrupted=lambda **_: cut.set())
    connection.publish("devices/pump/telemetry", '{"v": 1}', mqtt.QoS.AT_LEAST_ONCE)[0].result(60)
    client.credentials.revoke("pump")
    assert cut.wait(60)
    connection.disconnect()
    with pytest.raises(AwsCrtError):
        connect(server, "pump", certificate, key)
    assert values(client, "pump") == [1]


def test_the_sdk_connects_on_mqtt_5_and_acts_for_its_device_alone(server, client):
    client.devices.add("pump", token=False)
    bundle, connected = client.credentials.issue("pump"), Future()
    device = mqtt5_client_builder.mtls_from_bytes(
        **sdk_options(server, "pump", bundle["certificate"], bundle["private_key"]),
        on_lifecycle_connection_success=connected.set_result,
    )
    device.start()
    connected.result(60)
    reasons = [
        device.publish(
            mqtt5.PublishPacket(
                topic=f"devices/{name}/telemetry", payload='{"v": 5}', qos=mqtt5.QoS.AT_LEAST_ONCE
            )
        )
        .result(60)
        .puback.reason_code
        for name in ("pump", "other")
    ]
    device.stop()
    assert reasons == [mqtt5.PubackReasonCode.SUCCESS, mqtt5.PubackReasonCode.NOT_AUTHORIZED]


def test_https_with_the_built_in_authority(tmp_path, monkeypatch):
    with ServerThread(tmp_path, https=True) as server:
        url = server.url.replace("http:", "https:")
        with pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
            Client(url, server.key).selections.count("*")
        monkeypatch.setenv("FLEETWARD_CA", str(tmp_path / "authority.pem"))
        assert Client(url, server.key).keys.sign_in_link().startswith(url)


def test_an_operators_certificate_is_reloaded_and_a_broken_one_is_not(tmp_path, caplog):
    file = tmp_path / "own.pem"

    def served(port):
        return ssl.get_server_certificate(("127.0.0.1", port))

    first, second = foreign_certificate("one"), foreign_certificate("two")
    file.write_text("".join(first))
    with ServerThread(tmp_path / "data", https=True, tls_certificate=file) as server:
        assert served(server.http_port) == first[0]
        file.write_text(second[0] + first[1])
        until(lambda: "previous certificate stays" in caplog.text)
        assert served(server.http_port) == first[0]
        file.write_text("".join(second))
        until(lambda: served(server.http_port) == served(server.settings.mqtts_port) == second[0])


def test_beyond_loopback_nothing_is_plain_unless_allowed():
    assert [
        Settings(host=host).serves_plain
        for host in ("127.0.0.1", "::1", "localhost", "0.0.0.0", "fleet.example")
    ] == [True] * 3 + [False] * 2
    assert Settings(host="0.0.0.0").base_url == "https://127.0.0.1:8080"
    assert Settings(host="0.0.0.0", allow_plain=True).base_url == "http://127.0.0.1:8080"


def test_a_port_in_use_is_named(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(Unavailable, match=r"in use.*--mqtts-port"),
    ):
        ServerThread(tmp_path, mqtts_port=taken.getsockname()[1]).start()


@contextmanager
def secure(server, version=None):
    context = ssl.create_default_context(cafile=server.folder / "authority.pem")
    if version:
        context.maximum_version = version
    with (
        socket.create_connection((server.host, server.settings.mqtts_port), 60) as plain,
        context.wrap_socket(plain, server_hostname="localhost") as connection,
    ):
        yield peers.Bare(connection)


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_tls_carries_packets_of_any_size_both_ways(server, version):
    payload = random.Random(1).randbytes(900_000)
    with secure(server, version) as peer:
        wanted = peers.packet(0x82, b"\0\1" + peers.field("echo") + b"\0")
        peer.send(peers.connect("big", server.key) + wanted + peers.publish("echo", payload, 0) * 3)
        assert [peer.read()[0] for _ in range(2)] == [0x20, 0x90]
        assert all(peer.read()[1].endswith(payload) for _ in range(3))


def test_a_device_that_hangs_up_at_once_still_has_its_reading_stored(server, client):
    with secure(server) as peer:
        peer.send(peers.connect("brief", server.key) + peers.publish("devices/brief/telemetry", '{"v":7}', 0))
        socket.socket.shutdown(peer.socket, socket.SHUT_WR)
        assert until(lambda: peers.values(server, "brief", "v")) == [7]


def test_a_handshake_that_fails_or_stalls_ends_only_its_own_connection(server, monkeypatch, caplog):
    address = server.host, server.settings.mqtts_port
    with socket.create_connection(address, 60) as plain:
        plain.sendall(peers.connect("mistaken", server.key))
        peers.Bare(plain).rest()
    assert "the TLS handshake with 127.0.0.1 failed" in caplog.text
    with monkeypatch.context() as patch:
        patch.setattr("fleetward.mqtt.tls.HANDSHAKE_SECONDS", SimpleNamespace(value=0.1))
        with socket.create_connection(address, 60) as silent:
            assert peers.Bare(silent).rest() == []
    with secure(server) as peer:
        peer.send(peers.connect("sound", server.key))
        assert peer.read() == (0x20, b"\0\0")
