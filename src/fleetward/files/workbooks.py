"""Excel workbooks as rows of text."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import timedelta

from fleetward.files.source import Source
from fleetward.limits import Limit

# A workbook is read whole, with room for every cell up to the last one used, so both are checked first.
UNPACKED_SIZE = Limit("workbook_size", 2**30, "bytes in an Excel workbook once unpacked")
SHEET_CELLS = Limit("sheet_cells", 30_000_000, "cells in an Excel sheet, up to its last used row and column")

_NOTES = re.compile(r"read ?me|notes?|info|about|cover|instructions|legend", re.IGNORECASE)
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,9})(\d{1,12})["'][^<>]*(?<!/)>""")


class Workbook:
    def __init__(self, source: Source) -> None:
        from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

        self._source = source
        try:
            with source.open() as file:
                if zipfile.is_zipfile(file):
                    self._check_size(zipfile.ZipFile(file))
                file.seek(0)
                book = CalamineWorkbook.from_filelike(file)
            visible = [
                sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible
            ]
            visible = [name for name in visible if not _NOTES.fullmatch(name)] or visible
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in visible]
        except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
            raise source.invalid(f"this workbook is damaged or needs a password ({error})") from None
        sheets = sorted((sheet for sheet in sheets if sheet.height), key=lambda sheet: -sheet.height)
        #: The names of the visible sheets that hold more than notes, longest first.
        self.sheets = [sheet.name for sheet in sheets]
        self._longest = sheets[:1]

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows of the longest sheet, with their numbers."""
        for sheet in self._longest:
            for number, row in enumerate(sheet.iter_rows(), 1):
                self._source.progress = number / (sheet.total_height + 1)
                yield number, list(map(_text, row))

    def _check_size(self, archive: zipfile.ZipFile) -> None:
        if "xl/workbook.xml" not in archive.namelist():
            raise self._source.invalid("this is not an Excel workbook; unpack it, or save it as .xlsx or CSV")
        UNPACKED_SIZE.check(sum(part.file_size for part in archive.infolist()))
        for entry in archive.infolist():
            width, height, rest = 0, 0, b""
            with archive.open(entry) as part:
                while piece := part.read(2**20):
                    if cells := _FILLED_CELL.findall(rest + piece):
                        columns, rows = zip(*cells, strict=True)
                        width = max(width, *map(_column_number, set(columns)))
                        height = max(height, *map(int, set(rows)))
                        SHEET_CELLS.check(width * height)
                    rest = piece[-200:]


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _text(cell: object) -> str:
    if isinstance(cell, float):
        # Excel keeps 15 digits, so a longer number is not passed off as exact.
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e15 else repr(cell)
    if isinstance(cell, timedelta):
        return "24:00:00" if cell == timedelta(days=1) else str(cell)
    return str(cell).lower() if isinstance(cell, bool) else str(cell)
