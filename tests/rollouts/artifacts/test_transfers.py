import json
import os
import subprocess

import httpx
import pytest

from fleetward.api import file_transfer
from fleetward.errors import Invalid
from tests.support import ServerThread, until

CONTENT = os.urandom(3_000_000)
SIZE = len(CONTENT)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ServerThread(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / 'bild "ü" 1.0.bin'
    path.write_bytes(CONTENT)
    return path


def offer(client, file, name):
    client.devices.add(name)
    client.rollouts.create(name, {"device": name}, artifact=client.artifacts.upload(file)["sha256"])
    return until(lambda: client.rollouts.next_update(name))["document"]["artifact"]


@pytest.fixture(scope="module")
def artifact(server, file):
    with server.client() as client:
        return offer(client, file, "pump")


@pytest.mark.parametrize(
    ("headers", "status", "part"),
    [
        ({}, 200, slice(None)),
        ({"Range": "bytes=1000000-"}, 206, slice(1_000_000, None)),
        ({"Range": "bytes=5-9"}, 206, slice(5, 10)),
        ({"Range": "bytes=-7"}, 206, slice(-7, None)),
        ({"Range": f"bytes=10-{2 * SIZE}"}, 206, slice(10, None)),
        ({"Range": f"bytes={SIZE}-"}, 416, slice(0)),
        ({"Range": "bytes=0-1,5-6"}, 200, slice(None)),
        ({"Range": "bytes=5-9", "If-Range": '"other"'}, 200, slice(None)),
        ({"If-Match": '"other"'}, 412, slice(0)),
    ],
)
def test_ranges(artifact, headers, status, part):
    answer = httpx.get(artifact["url"], headers=headers, verify=False)
    assert (answer.status_code, answer.content == CONTENT[part]) == (status, True)
    if status == 206:
        first, end, _ = part.indices(SIZE)
        assert answer.headers["content-range"] == f"bytes {first}-{end - 1}/{SIZE}"


def test_head_gives_the_size_and_a_tag_to_resume_with(artifact):
    head = httpx.head(artifact["url"], verify=False)
    assert (head.headers["content-length"], head.content) == (str(SIZE), b"")
    resumed = httpx.get(
        artifact["url"], headers={"Range": "bytes=1-", "If-Range": head.headers["etag"]}, verify=False
    )
    assert resumed.status_code == 206


@pytest.mark.parametrize("by_sendfile", [True, False])
def test_downloads_that_run_together_or_are_abandoned_do_not_disturb_each_other(
    artifact, by_sendfile, monkeypatch
):
    if not by_sendfile:  # as over TLS
        monkeypatch.setattr(file_transfer, "SEND_FILE", "absent")
    with httpx.Client(verify=False) as http:
        answers = [http.send(http.build_request("GET", artifact["url"]), stream=True) for _ in range(20)]
        for abandoned in answers[::2]:
            abandoned.close()
        assert all(answer.read() == CONTENT for answer in answers[1::2])
        assert http.get(artifact["url"]).content == CONTENT  # on a connection that was used before


def test_without_tls_the_kernel_sends_the_file(artifact, monkeypatch):
    monkeypatch.setattr(file_transfer, "_read_cached", None)
    assert httpx.get(artifact["url"]).content == CONTENT


def test_a_link_stops_working_when_its_device_is_excluded_or_its_rollout_paused(client, file):
    url = offer(client, file, "valve")["url"]
    client.rollouts.pause("valve")
    assert httpx.head(url, verify=False).status_code == 403
    client.rollouts.resume("valve")
    assert httpx.head(url, verify=False).status_code == 200
    client.rollouts.exclude("valve", ["valve"])
    assert httpx.get(url, verify=False).status_code == 403


@pytest.mark.parametrize("filename", ["../up.bin", "a\nb", "", "x" * 300])
def test_a_name_that_is_not_a_file_name_is_refused(client, filename):
    with pytest.raises(Invalid, match="filename"):
        client.connection.call("POST", "/artifacts", {"filename": filename}, content=b"x")


def test_a_form_is_not_taken_for_the_file(client):
    with pytest.raises(Invalid, match="not as a form"):
        client.connection.call("POST", "/artifacts", {"filename": "a"}, files={"file": b"x"})


def test_the_command_line_signs_offline_by_itself_or_with_openssl(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "vault.pub").write_text(cli("artifacts", "keygen", "vault.pem").out)
    assert "never overwritten" in cli("artifacts", "keygen", "vault.pem").err
    assert "not a public key" in cli("artifacts", "trust", "vault", "vault.pem").err
    key = json.loads(cli("artifacts", "trust", "vault", "vault.pub", "--json").out)
    for name in ("a.bin", "b.bin"):
        (tmp_path / name).write_text(name)
    subprocess.run(["openssl", "dgst", "-sha256", "-sign", "vault.pem", "-out", "b.sig", "b.bin"], check=True)
    for arguments in (["a.bin", "--sign-with", "vault.pem"], ["b.bin", "--signature", "b.sig"]):
        assert json.loads(cli("artifacts", "upload", *arguments, "--json").out)["key_id"] == key["id"]

    assert cli("artifacts", "edit", "a.bin", "--type", "pump").code == 0
    assert "pump" in cli("artifacts", "list").out
    assert cli("artifacts", "download", "a.bin", "copy").code == 0
    assert (tmp_path / "copy").read_text() == "a.bin"
    assert "--yes" in cli("artifacts", "delete", "a.bin").err
    assert cli("artifacts", "delete", "a.bin", "--yes").code == 0
    assert "no artifact" in cli("artifacts", "show", "a.bin").err
