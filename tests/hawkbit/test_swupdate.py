"""Debian's SWUpdate, unchanged, installs a signed image into a temporary folder."""

import hashlib
import os
import signal
import subprocess
from contextlib import contextmanager

from tests.support import ServerThread, until

DESCRIPTION = """software = {{
    version = "1.1.0";
    hardware-compatibility = ["1.0"];
    bootloader_transaction_marker = false;
    bootloader_state_marker = false;
    files = ({{ filename = "payload"; path = "{target}"; sha256 = "{sha256}"; }});
}};
"""


def build_image(folder, payload):
    def run(command, **options):
        return subprocess.run(command.split(), cwd=folder, check=True, capture_output=True, **options).stdout

    (folder / "payload").write_bytes(payload)
    description = DESCRIPTION.format(target=folder / "installed", sha256=hashlib.sha256(payload).hexdigest())
    (folder / "sw-description").write_text(description)
    run(
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem -subj /CN=test"
        " -addext keyUsage=digitalSignature -addext extendedKeyUsage=emailProtection"
    )
    run(
        "openssl cms -sign -in sw-description -out sw-description.sig -signer certificate.pem -inkey key.pem"
        " -outform DER -nosmimecap -binary"
    )
    image = folder / "pump-1.1.0.swu"
    image.write_bytes(run("cpio -o -H crc", input=b"sw-description\nsw-description.sig\npayload\n"))
    return image


@contextmanager
def swupdate(folder, polling):
    command = ["swupdate", "-H", "board:1.0", "-k", folder / "certificate.pem", "-u", polling]
    # Its sockets go in TMPDIR, and it forks a process for hawkBit.
    process = subprocess.Popen(command, env=os.environ | {"TMPDIR": str(folder)}, start_new_session=True)
    try:
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_swupdate_fetches_installs_and_confirms_after_its_restart(tmp_path_factory):
    folder, payload = tmp_path_factory.mktemp("swu"), os.urandom(300_000)
    with ServerThread(folder / "server", hawkbit_poll=1) as server, server.client() as client:
        token = client.devices.add("pump-1")["token"]
        artifact = client.artifacts.upload(build_image(folder, payload))
        client.rollouts.create("update", selection={"device": "pump-1"}, artifact=artifact["sha256"])

        def execution():
            return next(client.rollouts.executions_of("pump-1"), {"details": {}})

        polling = f"-t default -u {server.url} -i pump-1 -k {token}"
        with swupdate(folder, polling):
            until(lambda: "All Chunks Installed" in execution()["details"].get("message", ""), every=0.1)
        assert (folder / "installed").read_bytes() == payload
        assert execution()["status"] == "in_progress"
        with swupdate(folder, f"{polling} -c 2"):
            until(lambda: execution()["status"] == "succeeded", every=0.1)
