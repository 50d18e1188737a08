"""A file to read: its format, its text, and errors that say where in it they are."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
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


class Format(StrEnum):
    CSV = "CSV"
    EXCEL = "Excel"
    JSON = "JSON"
    PARQUET = "Parquet"


class Source:
    """May be read again, even in the middle of a reading. A `str` is a path."""

    def __init__(self, given: Readable, filename: str | None = None) -> None:
        self.filename = filename or (os.path.basename(given) if isinstance(given, Path | str) else "")
        self.name = self.filename or "the file"
        self.progress = 0.0
        self._given = io.BytesIO(given) if isinstance(given, bytes) else given
        with self.open() as file:
            if not file.seekable():
                self._given = file = io.BytesIO(file.read())
            start = file.read(4096)
            self.size = file.seek(0, os.SEEK_END)
        wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        self._encoding = "utf-16" if wide else "utf-8-sig"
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

    def pieces(self) -> Iterator[tuple[int, bytes]]:
        """The text as UTF-8, in pieces of whole lines, each with the number of its first line."""
        decoder = codecs.getincrementaldecoder(self._encoding)("surrogateescape")
        line, rest = 1, ""
        with self.open() as file:
            for start in range(0, self.size, PIECE_SIZE):
                file.seek(start)
                raw = file.read(PIECE_SIZE)
                finished = start + PIECE_SIZE >= self.size
                self.progress = (start + len(raw)) / self.size
                try:
                    text = rest + decoder.decode(raw, finished)
                    # A final CR may be half of a CRLF.
                    end = len(text) if finished else max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
                    piece, rest = text[:end].encode(), text[end:]
                except UnicodeError as error:
                    if isinstance(error, UnicodeEncodeError):
                        line += _line_ends(error.object[: error.start].encode())
                    raise self.invalid("the text is not UTF-8; save the file as CSV UTF-8", line) from None
                ROW_SIZE.check(len(rest))
                if piece:
                    yield line, piece
                    line += _line_ends(piece)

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


def _line_ends(text: bytes) -> int:
    return text.count(b"\n") + (text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0)
