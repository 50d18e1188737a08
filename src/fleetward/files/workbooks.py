"""Excel workbooks as rows of cells."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from fleetward.files.source import Source
from fleetward.limits import Limit

# A workbook is read whole, with room for every cell up to the last one used, so both are checked first.
UNPACKED_SIZE = Limit("workbook_size", 2**30, "bytes in an Excel workbook once unpacked")
SHEET_CELLS = Limit("sheet_cells", 30_000_000, "cells in an Excel sheet, up to its last used row and column")

#: Excel keeps 15 digits, so a longer number is not passed off as exact.
EXACT_DIGITS = 1e15
#: What a cell shows when its formula has failed, but for #N/A, which means no value.
#: The pattern suits both `re` and Arrow.
FORMULA_ERROR = r"^#([A-Z][A-Z/0_]+[!?]|GETTING_DATA|##+)$"

_NOTES = re.compile(r"read ?me|notes?|info|about|cover|instructions|legend", re.IGNORECASE)
# A sheet with no cell past column Z or row 999,999 is within the limit.
_FAR_CELL = re.compile(rb"""r=(?<=\Wr=)["'](?:[A-Z]{2}|[A-Z]\d{7})""")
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

    def cells(self) -> Iterator[list[Any]]:
        """The rows of the longest sheet, from its first, with None for an empty cell."""
        for sheet in self._longest:
            for number, row in enumerate(sheet.iter_rows(preserve_errors=True, empty_as_none=True), 1):
                self._source.progress = number / (sheet.total_height + 1)
                yield row

    def _check_size(self, archive: zipfile.ZipFile) -> None:
        if "xl/workbook.xml" not in archive.namelist():
            raise self._source.invalid("this is not an Excel workbook; unpack it, or save it as .xlsx or CSV")
        UNPACKED_SIZE.check(sum(part.file_size for part in archive.infolist()))
        if not any(map(_FAR_CELL.search, _pieces(archive))):
            return
        for entry in archive.infolist():
            width = height = 0
            for piece in _pieces(archive, entry):
                if cells := _FILLED_CELL.findall(piece):
                    width = max(width, *map(_column_number, {column for column, _ in cells}))
                    height = max(height, *map(int, {row for _, row in cells}))
                    SHEET_CELLS.check(width * height)


def _pieces(archive: zipfile.ZipFile, *entries: zipfile.ZipInfo) -> Iterator[bytes]:
    """Of these entries, or of all. They overlap, so that each cell's tag is whole in one."""
    for entry in entries or archive.infolist():
        rest = b""
        with archive.open(entry) as part:
            while piece := part.read(2**20):
                yield rest + piece
                rest = piece[-200:]


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def cell_text(cell: Any) -> str:
    """A cell that shows an error, such as #DIV/0!, is that text, as it is in the sheet's CSV."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < EXACT_DIGITS else repr(cell)
    if isinstance(cell, timedelta):
        return "24:00:00" if cell == timedelta(days=1) else str(cell)
    if isinstance(cell, bool):
        return str(cell).lower()
    return "" if cell is None else str(getattr(cell, "value", cell))
