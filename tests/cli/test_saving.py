import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleetward.client.saving import save
from fleetward.errors import Conflict, Unavailable


def test_a_download_that_breaks_off_leaves_the_file_as_it_was(tmp_path):
    def broken():
        yield b"half"
        raise Unavailable("no answer")

    (file := tmp_path / "devices.csv").write_text("whole")
    with pytest.raises(Unavailable):
        save(broken(), file)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["whole"]


def test_a_download_keeps_links_permissions_and_pipes(tmp_path):
    (file := tmp_path / "private").touch(0o600)
    (link := tmp_path / "link").symlink_to(file)
    save([b"new"], link)
    assert link.is_symlink() and file.read_text() == "new" and stat.S_IMODE(file.stat().st_mode) == 0o600
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        read = pool.submit(pipe.read_text)
        save([b"piped"], pipe)
    assert read.result() == "piped" and pipe.is_fifo()


def test_changing_one_tier_does_not_put_back_what_someone_has_changed_in_another(client, monkeypatch):
    stale = client.telemetry.set_retention(raw="30d")
    client.telemetry.set_retention(raw=None)
    with monkeypatch.context() as patch, pytest.raises(Conflict):
        patch.setattr(client.telemetry, "retention", lambda: stale)
        client.telemetry.set_retention(minute="90d")
    assert client.telemetry.retention()["raw"] is None
