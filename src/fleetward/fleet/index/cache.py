"""Keeps the index of a large fleet in files, so that a restart need not read every device again.

The files are never synced and may be deleted at any time. One is used only if its checksum is right and
the database still holds the very change after which it was written; otherwise the index is built anew.
"""

import secrets
import zlib
from pathlib import Path
from weakref import WeakKeyDictionary

import msgspec
import numpy as np
import pyarrow as pa
from pyroaring import BitMap

from fleetward.fleet.index.edition import Edition, Layer
from fleetward.fleet.index.segment import Segment
from fleetward.fleet.journal import mark_of
from fleetward.fleet.sources import Source
from fleetward.storage import Reader

#: Raise this whenever what is indexed, or how it is laid out, changes.
FORMAT = 1
#: A smaller index is built in a moment.
SMALLEST_SAVED = 10_000

_MANIFEST = "manifest"


class _Manifest(msgspec.Struct):
    format: int
    revision: int
    mark: int
    #: The file of each segment, and its live devices.
    layers: list[tuple[str, bytes]]


class _Stored(msgspec.Struct):
    fields: list[str]
    terms: bytes
    starts: bytes
    ids: bytes


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: WeakKeyDictionary[Segment, str] = WeakKeyDictionary()
        self._saved: dict[Source, tuple[int, int]] = {}

    def load(self, source: Source, db: Reader) -> Edition | None:
        folder = self._folder / source.name
        try:
            manifest = msgspec.msgpack.decode(_read(folder / _MANIFEST), type=_Manifest)
            if manifest.format != FORMAT or manifest.mark != mark_of(db, manifest.revision):
                return None
            layers = [
                Layer(self._load_segment(folder / name), BitMap.deserialize(live))
                for name, live in manifest.layers
            ]
        except (OSError, ValueError, msgspec.DecodeError):
            return None
        self._saved[source] = manifest.revision, len(layers)
        return Edition(source, manifest.revision, tuple(layers))

    def save(self, edition: Edition, mark: int | None) -> None:
        """`mark` is that of the edition's revision."""
        source, folder = edition.source, self._folder / edition.source.name
        is_small = sum(len(live) for _, live in edition.layers) < SMALLEST_SAVED
        state = edition.revision, len(edition.layers)
        if mark is None or self._saved.get(source) == state or (is_small and not folder.exists()):
            return
        folder.mkdir(parents=True, exist_ok=True)
        layers = [(self._save_segment(folder, segment), live.serialize()) for segment, live in edition.layers]
        _write(folder / _MANIFEST, _Manifest(FORMAT, edition.revision, mark, layers))
        self._saved[source] = state
        needed = {_MANIFEST, *(name for name, _ in layers)}
        for file in folder.iterdir():
            if file.name not in needed:
                file.unlink()

    def _load_segment(self, file: Path) -> Segment:
        stored = msgspec.msgpack.decode(_read(file), type=_Stored)
        terms = pa.ipc.open_stream(stored.terms).read_all()
        segment = Segment(
            stored.fields, terms, np.frombuffer(stored.starts, np.intp), np.frombuffer(stored.ids, np.uint32)
        )
        self._files[segment] = file.name
        return segment

    def _save_segment(self, folder: Path, segment: Segment) -> str:
        name = self._files.setdefault(segment, secrets.token_hex(8))
        if not (folder / name).exists():
            fields, terms, starts, ids = segment.parts()
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, terms.schema) as writer:
                writer.write_table(terms)
            parts = {"terms": memoryview(sink.getvalue()), "starts": starts.data, "ids": ids.data}
            _write(folder / name, {"fields": fields, **parts})
        return name


def _write(file: Path, content: object) -> None:
    encoded = msgspec.msgpack.encode(content)
    unfinished = file.with_name("unfinished")
    with unfinished.open("wb") as output:
        output.writelines((zlib.crc32(encoded).to_bytes(4), encoded))
    unfinished.replace(file)


def _read(file: Path) -> memoryview:
    content = memoryview(file.read_bytes())
    if zlib.crc32(content[4:]).to_bytes(4) != content[:4]:
        raise ValueError(f"{file} is damaged")
    return content[4:]
