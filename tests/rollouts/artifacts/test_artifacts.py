import base64
import hashlib
import subprocess

import pytest

from fleetward import signatures
from fleetward.errors import Conflict, Forbidden, Invalid, LimitExceeded, NotFound
from fleetward.rollouts.artifacts import ArtifactDetails, ArtifactEdit, Artifacts, service
from fleetward.settings import Settings
from fleetward.times import DAY, HOUR, now

PLACEHOLDER = "${aws:iot:s3-presigned-url:https://s3.eu-west-1.amazonaws.com/bucket/releases/fw%201.bin}"


def build(storage, **settings):
    return Artifacts(storage, Settings(data=storage.folder, **settings))


@pytest.fixture
def artifacts(storage):
    return build(storage)


def add(artifacts, content=b"one", filename="fw.bin", **details):
    return artifacts.add([content[:1], content[1:]], ArtifactDetails(filename=filename, **details))


def stored(storage):
    return len(list(storage.objects.list("artifacts")))


def token_in(url):
    return url.split("/")[-2]


def test_an_artifact_is_found_by_each_of_its_names_until_it_is_deleted(any_storage):
    artifacts = build(any_storage)
    artifact = add(artifacts, filename="pump-1.2.bin", device_types=("pump",))
    assert (artifact.sha256, artifact.size) == (hashlib.sha256(b"one").hexdigest(), 3)
    for reference in (artifact.sha256, artifact.sha256[:8].upper(), "firmware:1.2", "pump-1.2.bin"):
        assert artifacts.get(reference) == artifact
    assert [artifact.fits(kind) for kind in ("pump", "valve", None)] == [True, False, False]
    with artifacts.open(artifact) as file:
        assert file.read() == b"one"
    any_storage.state.run(lambda tx: artifacts.use(tx, "r", artifact.sha256, None))
    with pytest.raises(Conflict, match="rollout r uses"):
        artifacts.delete("pump-1.2.bin")
    any_storage.state.run(lambda tx: artifacts.release(tx, "r"))
    assert artifacts.get(artifact.sha256).used
    artifacts.delete("pump-1.2.bin")
    assert not stored(any_storage)
    for reference in (artifact.sha256, "nul\0"):
        with pytest.raises(NotFound):
            artifacts.get(reference)


def test_the_same_bytes_are_stored_once_and_cannot_be_relabelled_once_used(artifacts, storage):
    first = add(artifacts, version="1")
    assert add(artifacts, version="2").version == "2"
    storage.state.run(lambda tx: artifacts.use(tx, "r", first.sha256, None))
    assert add(artifacts, filename="copy.bin").filename == "fw.bin"
    with pytest.raises(Conflict, match="version cannot change"):
        add(artifacts, version="3")
    with pytest.raises(Conflict, match="device types cannot change"):
        storage.state.run(lambda tx: artifacts.edit(tx, "fw.bin", ArtifactEdit(device_types=("pump",))))
    assert stored(storage) == 1


def test_a_version_that_two_builds_share_must_be_told_apart_by_hash(artifacts):
    add(artifacts, b"for pumps", version="1")
    add(artifacts, b"for valves", version="1")
    with pytest.raises(Conflict, match="give the hash"):
        artifacts.get("firmware:1")


def test_newer_means_by_version_or_else_by_upload(artifacts):
    ten, nine = add(artifacts, b"ten", version="1.10"), add(artifacts, b"nine", version="1.9")
    nightly, maps = add(artifacts, b"nightly"), add(artifacts, b"maps", part="maps")
    assert ten.supersedes(nine) and not nine.supersedes(ten)
    assert nightly.supersedes(ten) and not ten.supersedes(ten)
    assert not maps.supersedes(nine)


@pytest.mark.parametrize(
    ("content", "details", "error"),
    [
        (b"", {}, "is empty"),
        (b"one", {"sha256": "0" * 64}, "another SHA-256"),
        (b"one", {"signature": "not base64"}, "trusted key"),
        (b"over the limit", {}, "artifact_size"),
    ],
)
def test_a_refused_upload_leaves_nothing(artifacts, storage, monkeypatch, content, details, error):
    monkeypatch.setitem(service.ARTIFACT_SIZE.__dict__, "value", 10)
    with pytest.raises((Invalid, LimitExceeded), match=error):
        add(artifacts, content, **details)
    assert (artifacts.all(), stored(storage)) == ([], 0)


def test_openssl_verifies_the_servers_signature_also_after_a_restart(artifacts, storage, tmp_path):
    (tmp_path / "key.pem").write_text(artifacts.keys.all()[0].public_key)
    (tmp_path / "file").write_bytes(b"one")
    (tmp_path / "sig").write_bytes(base64.b64decode(add(build(storage)).signature))
    command = "openssl dgst -sha256 -verify key.pem -signature sig file"
    assert subprocess.run(command.split(), cwd=tmp_path, capture_output=True).stdout == b"Verified OK\n"
    assert not any(b"PRIVATE KEY" in file.read_bytes() for file in storage.folder.glob("state.db*"))


def test_an_offline_signature_needs_a_trusted_key_and_the_right_file(artifacts):
    key = signatures.generate()
    signature = signatures.sign(key, hashlib.sha256(b"one").hexdigest())
    with pytest.raises(Invalid, match="trusted key"):
        add(artifacts, signature=signature)
    trusted = artifacts.keys.trust("vault", signatures.public_pem(key.public_key()))
    with pytest.raises(Invalid, match="trusted key"):
        add(artifacts, b"two", signature=signature)
    assert add(artifacts, signature=signature).key_id == trusted.id
    # Uploading it again unsigned, as `rollout create --artifact FILE` does, keeps that signature.
    assert add(artifacts).signature == signature


def test_a_link_is_for_one_device_and_expires(artifacts, clock):
    artifact = add(artifacts)
    document = artifacts.document(
        "r", {"note": "hello"}, artifact.sha256, 7, base_url="http://10.0.0.5:8080/"
    )
    assert (document["operation"], document["note"]) == ("install", "hello")
    assert document["artifact"]["url"].startswith("http://10.0.0.5:8080/downloads/")
    token = token_in(document["artifact"]["url"])
    link = artifacts.unseal(token)
    assert (link.rollout, link.device, artifacts.linked(link)) == ("r", 7, artifact)
    for altered in ("B" + token[1:], token[:20], "", "é"):
        with pytest.raises(Forbidden, match="not made by this server"):
            artifacts.unseal(altered)
    clock.advance(HOUR)
    with pytest.raises(Forbidden, match="expired"):
        artifacts.unseal(token)


def test_the_public_url_comes_before_the_address_that_was_reached(storage):
    artifacts = build(storage, public_url="https://fleet.example.com/")
    document = artifacts.document("r", None, add(artifacts).sha256, 7, base_url="http://10.0.0.5")
    assert document["artifact"]["url"].startswith("https://fleet.example.com/downloads/")


def test_a_placeholder_keeps_the_artifact_that_it_named_at_the_start(artifacts, storage):
    document = {"steps": [{"run": f"curl {PLACEHOLDER}"}]}
    with pytest.raises(Invalid, match=r"no artifact is named 'fw 1\.bin'"):
        storage.state.run(lambda tx: artifacts.use(tx, "r", None, document))
    first = add(artifacts, filename="fw 1.bin")
    storage.state.run(lambda tx: artifacts.use(tx, "r", None, document))
    add(artifacts, b"later", filename="fw 1.bin")
    command, url = artifacts.document("r", document, None, 7)["steps"][0]["run"].split()
    assert (command, artifacts.linked(artifacts.unseal(token_in(url))).sha256) == ("curl", first.sha256)


def test_a_file_that_a_crash_left_unlisted_is_swept_once_it_is_old(artifacts, storage, clock):
    add(artifacts)
    storage.objects.put("artifacts/left", [b"x"])
    clock.now = now()
    artifacts.sweep()
    assert stored(storage) == 2
    clock.advance(2 * DAY)
    artifacts.sweep()
    assert stored(storage) == 1
    artifacts.open(artifacts.get("fw.bin")).close()
