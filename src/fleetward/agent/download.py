"""Fetches an artifact, carrying on from whatever an earlier attempt left on the disk."""

import hashlib
import os
import ssl
import urllib.request
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from threading import Event

from fleetward.agent.config import Config
from fleetward.agent.link import Stopping

CHUNK = 64 * 1024


class Interrupted(Exception):
    """The network or the link failed. A later attempt, with a new link, goes on from here."""


def fetch(url: str, size: int, file: Path, config: Config, stopping: Event) -> None:
    """Never writes more than `size` bytes. Errors of the disk are left as `OSError`."""
    with file.open("ab") as out:
        if out.tell() < size:
            with _open(url, out.tell(), config) as response:
                if response.status != HTTPStatus.PARTIAL_CONTENT:
                    out.truncate(0)
                    out.seek(0)
                while out.tell() < size:
                    if stopping.is_set():
                        raise Stopping
                    try:
                        chunk = response.read1(min(CHUNK, size - out.tell()))
                    except (OSError, HTTPException) as error:
                        raise Interrupted(error) from None
                    if not chunk:
                        raise Interrupted("the connection closed early")
                    out.write(chunk)
        out.flush()
        os.fsync(out.fileno())


def _open(url: str, offset: int, config: Config) -> HTTPResponse:
    context = None
    if url.startswith("https:"):
        context = ssl.create_default_context()
        if config.ca:
            context.load_verify_locations(config.ca)
    request = urllib.request.Request(url, headers={"Range": f"bytes={offset}-"} if offset else {})
    try:
        response: HTTPResponse = urllib.request.urlopen(
            request, timeout=config.stall_timeout, context=context
        )
    except (OSError, HTTPException) as error:
        raise Interrupted(error) from None
    return response


def sha256_of(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
