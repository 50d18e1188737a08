import json
import os
import re
from pathlib import Path

import pytest

from fleetward import signatures
from tests.support import until

SIZE = 400_000
KEEP = 'cp "$1" installed'


@pytest.fixture
def firmware():
    return b"!" + os.urandom(SIZE - 1)


def installed(device):
    return (device.folder / "installed").read_bytes()


def test_an_update_is_installed_checked_and_reported(device, firmware):
    device.hook("install", f'{KEEP}; echo "$FLEETWARD_VERSION ${{1##*/}} $FLEETWARD_AGENT_TOKEN" > told')
    device.hook("check")
    with device.running():
        device.offer(firmware)
        assert device.outcome() == ("succeeded", None)
        until(lambda: not (device.folder / "state/downloads").exists())
    assert (device.ran, installed(device)) == (["install", "check"], firmware)
    assert (device.folder / "told").read_text().split() == ["2.0", "fw-2.0.bin"]


def test_a_download_that_stalls_is_cut_or_is_refused_goes_on_from_the_same_byte(device, network, firmware):
    network.faults = ["stall", "refuse", "cut"]
    device.hook("install", KEEP)
    device.offer(firmware)
    with device.running(stall_timeout=2):
        assert device.outcome() == ("succeeded", None)
    assert installed(device) == firmware
    assert network.ranges[0] is None
    assert network.ranges[-1] == f"bytes={SIZE * 3 // 4}-"


def test_a_power_cut_in_mid_download_is_survived_by_a_small_agent(device, network, firmware):
    network.faults = ["stall"]
    device.hook("install", KEEP)
    device.offer(firmware)
    with device.powered():
        until(lambda: device.downloaded > SIZE // 4)
    kept = device.downloaded
    with device.powered() as process:
        assert device.outcome() == ("succeeded", None)
        status, loaded = (Path(f"/proc/{process.pid}/{name}").read_text() for name in ("status", "maps"))
    assert (installed(device), network.ranges) == (firmware, [None, f"bytes={kept}-"])
    assert int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024 < 40e6
    assert not re.search("numpy|pyarrow|pydantic|sqlalchemy", loaded)


def test_rubbish_left_by_a_power_cut_is_never_installed(device, network, firmware):
    network.faults = ["stall"]
    device.hook("install", KEEP)
    device.offer(firmware)
    with device.powered():
        until(lambda: device.downloaded > SIZE // 4)
    [partial] = device.folder.glob("state/downloads/*/*")
    partial.write_bytes(partial.read_bytes()[:-4096] + bytes(4096))
    with device.running():
        assert device.outcome() == ("succeeded", None)
    assert (installed(device), device.ran, network.ranges[-1]) == (firmware, ["install"], None)


def test_a_corrupted_file_is_never_installed(device, network, firmware):
    network.faults = ["corrupt", "corrupt"]
    device.hook("install")
    device.offer(firmware)
    with device.running():
        assert device.outcome() == ("failed", "the downloaded file does not match its SHA-256")
    assert device.ran == []


@pytest.mark.parametrize("trusted", ["another key", "no key"])
def test_an_artifact_with_the_wrong_signature_is_not_even_downloaded(device, network, firmware, trusted):
    (device.folder / "key.pem").write_text(signatures.public_pem(signatures.generate().public_key()))
    if trusted == "no key":
        (device.folder / "key.pem").unlink()
    device.hook("install")
    device.offer(firmware)
    with device.running():
        status, reason = device.outcome()
    assert (status, device.ran, network.ranges) == ("rejected", [], [])
    assert "trusts" in reason


def test_an_update_is_finished_after_the_reboot_and_not_before(device, firmware):
    device.hook("install", "exit 100")
    device.hook("reboot")
    device.hook("check")
    device.offer(firmware)
    for restarts in (1, 2):
        with device.running():
            until(lambda: device.ran.count("reboot") == restarts)  # noqa: B023
    assert device.ran == ["install", "reboot", "reboot"]
    (device.folder / "boot").write_text("second")
    with device.running():
        assert device.outcome() == ("succeeded", None)
    assert device.ran[3:] == ["check"]


def test_a_release_that_cannot_reach_the_server_is_still_checked_and_rolled_back(device, firmware):
    device.hook("install", "exit 100")
    device.hook("reboot")
    device.hook("check", "echo no network >&2; exit 3")
    device.hook("roll-back")
    device.offer(firmware)
    with device.running():
        until(lambda: "reboot" in device.ran)
    (device.folder / "boot").write_text("second")
    with device.running(token="wrong:token"):
        until(lambda: "roll-back" in device.ran)
    with device.running():
        assert device.outcome() == ("failed", "the check hook ended with status 3: no network")
    assert device.ran == ["install", "reboot", "check", "roll-back"]


def test_an_install_that_hangs_is_killed_and_rolled_back(device, firmware):
    device.hook("install", "sleep 60")
    device.hook("roll-back")
    device.offer(firmware)
    with device.running(hook_timeout=2):
        assert device.outcome() == ("failed", "the install hook took longer than 2 s")
    assert device.ran == ["install", "roll-back"]


def test_an_install_that_keeps_taking_the_device_down_is_given_up(device, firmware):
    device.hook("roll-back")
    device.offer(firmware)
    for attempt in (1, 2, 3):
        device.hook(
            "install", f"touch attempt{attempt}; while kill -0 $PPID 2>/dev/null; do sleep 0.05; done"
        )
        with device.powered():
            until((device.folder / f"attempt{attempt}").exists)
    with device.running():
        assert device.outcome() == ("failed", "the install was cut short 3 times")
    assert device.ran == ["install"] * 3 + ["roll-back"]


def test_an_update_canceled_during_its_download_is_not_installed(device, client, network, firmware):
    network.faults = ["stall"]
    device.hook("install")
    device.offer(firmware)
    with device.running():
        until(lambda: device.downloaded)
        client.rollouts.cancel(device.name, force=True)
        network.released.set()
        until(lambda: not (device.folder / "state/downloads").exists())
    assert (device.outcome()[0], device.ran) == ("canceled", [])


def test_a_document_reaches_the_job_hook_as_data(device):
    document = {"operation": "$(touch escaped)", "lines": ["a'; touch escaped", "é"]}
    device.hook("job", "cat > document")
    device.offer(document=document)
    with device.running():
        assert device.outcome() == ("succeeded", None)
    assert json.loads((device.folder / "document").read_text()) == document
    assert not (device.folder / "escaped").exists()


def test_a_job_without_a_hook_is_rejected(device):
    device.offer(document={"operation": "dance"})
    with device.running():
        assert device.outcome() == ("rejected", "this device has no job hook")


def test_a_roll_back_installs_the_earlier_artifact_or_else_runs_the_hook(device, client):
    device.hook("install", 'echo "$FLEETWARD_OPERATION $(cat "$1")" >> told')
    device.hook("roll-back", "echo undone >> told")

    def finish(rollout):
        assert client.rollouts.wait(rollout["name"], timeout=60)["counts"]["succeeded"] == 1

    def install(name):
        (device.folder / name).write_text(name)
        artifact = client.artifacts.upload(device.folder / name, part=device.name)["sha256"]
        finish(client.rollouts.create(name, {"device": device.name}, artifact=artifact, all_at_once=True))

    with device.running():
        install("first")
        finish(client.rollouts.roll_back("first"))
        install("second")
        install("third")
        finish(client.rollouts.roll_back("third"))
    told = (device.folder / "told").read_text().splitlines()
    assert told == ["install first", "undone", "install second", "install third", "roll_back second"]
