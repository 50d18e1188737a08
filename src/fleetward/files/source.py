"""A file to read: its format, its text, and errors that say where in it they are."""

import codecs
import io
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from typing import Any, BinaryIO

from fleetward.errors import Invalid
from fleetward.limits import Limit

Readable = Path | str | bytes | BinaryIO

ROW_SIZE = Limit("file_row_size", 4 * 2**20, "characters in one row of a file")
COLUMNS = Limit("file_columns", 16_384, "columns in a file")
PIECE_SIZE = 2**21

# `[unit 1] log` is a title and `{0A1B-…}` is a name, so an opening bracket is not enough.
_JSON = re.compile(r"""\s*((#|//|```).*\n)?(\{\s*["'}]|\[\s*([{"\]]|\d+\s*,))""")

# Python's codecs also unpack and unescape. These are the ones that only turn bytes into characters.
_ENCODINGS = re.compile(r"ascii|(utf-(8|16-|32-)|cp\d|iso8859|mac-|gb|big5|euc_|shift_jis|koi8|tis-).*")


class Format(StrEnum):
    CSV = "CSV"
    EXCEL = "Excel"
    JSON = "JSON"
    PARQUET = "Parquet"


class Source:
    """May be read again, even in the middle of a reading. A `str` is a path.

    Text is UTF-8 unless `encoding` says otherwise. A byte order mark wins over both.
    """

    def __init__(self, given: Readable, filename: str | None = None, encoding: str | None = None) -> None:
        self.filename = filename or (os.path.basename(given) if isinstance(given, Path | str) else "")
        self.name = self.filename or "the file"
        self.progress = 0.0
        self._reading = threading.Lock()
        self._given = io.BytesIO(given) if isinstance(given, bytes) else given
        with self.open() as file:
            if not file.seekable():
                self._given = file = io.BytesIO(file.read())
            start = file.read(4096)
            self.size = file.seek(0, os.SEEK_END)
        wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        stated = _codec(encoding) if encoding and not start.startswith(codecs.BOM_UTF8) else "utf-8-sig"
        self._encoding = "utf-16" if wide else stated
        text = start.decode(self._encoding, "replace")
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            self.format = Format.EXCEL
        elif start.startswith(b"PAR1\x15"):
            self.format = Format.PARQUET
        elif "\0" in text[:64]:
            raise self.invalid("this is not CSV, Excel, JSON lines or Parquet; if it is packed, unpack it")
        else:
            self.format = Format.JSON if _JSON.match(text) else Format.CSV
        self.row_word = "line" if self.format in (Format.CSV, Format.JSON) else "row"

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        if not isinstance(self._given, Path | str):
            self._given.seek(0)
            yield self._given
            return
        try:
            file = Path(self._given).open("rb")  # noqa: SIM115
        except OSError as error:
            raise Invalid(f"cannot read {self._given}: {error.strerror}") from None
        with file:
            yield file

    def pieces(self) -> Iterator[bytes]:
        """The text as UTF-8, in pieces of whole lines."""
        decoder, rest = codecs.getincrementaldecoder(self._encoding)(), ""
        for start in range(0, self.size, PIECE_SIZE):
            with self._reading, self.open() as file:
                file.seek(start)
                raw = file.read(PIECE_SIZE)
            finished = start + PIECE_SIZE >= self.size
            self.progress = (start + len(raw)) / self.size
            try:
                text = rest + decoder.decode(raw, finished)
            except UnicodeError:
                raise self._wrong_encoding() from None
            # A final CR may be half of a CRLF.
            end = len(text) if finished else text.rfind("\n") + 1
            end = max(end, text.rfind("\r", end, -1) + 1)
            ROW_SIZE.check(len(rest := text[end:]))
            if end:
                yield text[:end].encode()

    def _wrong_encoding(self) -> Invalid:
        line = 1
        with self._reading, self.open() as file:
            text = io.TextIOWrapper(file, self._encoding, "replace")
            with suppress(UnicodeError):
                while (piece := text.read(PIECE_SIZE)) and "\ufffd" not in piece:
                    line += piece.count("\n")
                line += piece.partition("\ufffd")[0].count("\n")
            text.detach()
        if self._encoding != "utf-8-sig":
            return self.invalid(f"the text is not {self._encoding}", line, needs="encoding")
        return self.invalid(
            "the text is not UTF-8; save the file as CSV UTF-8, or pass --encoding "
            "(Excel's plain CSV is windows-1252 in Western Europe and the Americas)",
            line,
            needs="encoding",
        )

    def invalid(self, problem: str, line: int | None = None, **details: Any) -> Invalid:
        if line is None:
            return Invalid(f"{self.name}: {problem}", **details)
        return Invalid(f"{self.name} {self.row_word} {line}: {problem}", line=int(line), **details)


def shown(cell: object) -> str:
    """A cell as a message quotes it."""
    text = "" if cell is None else str(cell)
    return repr(text if len(text) <= 60 else text[:60] + "…")


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def _codec(name: str) -> str:
    with suppress(LookupError, ValueError):
        if _ENCODINGS.fullmatch(found := codecs.lookup(name).name):
            return found
    raise Invalid(f"{shown(name)} is not an encoding, such as windows-1252 or shift-jis", needs="encoding")
