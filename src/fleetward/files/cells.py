"""Tells numbers, booleans and text apart.

A metric's first cells decide whether it holds numbers or text. Among numbers a stray word is then an
error rather than a reading, unless the file marks it as text.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fleetward.files import formulas
from fleetward.files.blocks import Blocks
from fleetward.files.columns import MISSING, Column, mask
from fleetward.files.source import Format, counted, shown
from fleetward.files.workbooks import FORMULA_ERROR

_EXACT = 2**53
_SAMPLE = 2000
_SPACES = r" '\x{2019}\x{a0}\x{202f}"
# Numbers by their decimal mark, with the other mark or a space between thousands.
_SPELLED = {
    mark: rf"^[-+\x{{2212}}]?((\d+|[1-9]\d{{0,2}}([{other}{_SPACES}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][-+]?\d+)?$"
    for mark, other in (".,", ",.")
}
# 45%, 20 °C, $5, (5) and 5- are refused rather than stored as text, which no chart would show.
_WITH_SYMBOL = (
    r"^[-(]?\p{Sc} ?-?\d[\d.,]*\)?$|^\(\d[\d.,]*\)$"
    r"|^-?\d[\d.,]*( ?([-%\p{Sc}]|°[CF]?)| [kmMh]?(Wh?|V|A|Hz|Pa|bar|rpm|ppm|g|m))$"
)
_NOT_TEXT = "|".join([*_SPELLED.values(), _WITH_SYMBOL, FORMULA_ERROR, "(?i)^([-+]?inf(inity)?|true|false)$"])


class Cells:
    def __init__(self, blocks: Blocks) -> None:
        self._source, self._separator = blocks.source, blocks.separator
        self._typed = self._source.format in (Format.JSON, Format.PARQUET)
        self._mark = "." if self._typed else None
        self._is_text: dict[str, bool] = {}
        self.missing = 0

    def notes(self) -> list[str]:
        texts = [shown(metric) for metric, is_text in self._is_text.items() if is_text]
        return [
            *["Read the comma as the decimal mark"] * (self._mark == ","),
            *[f"Read as text: {', '.join(texts[:10])}{', …' * (len(texts) > 10)}"] * bool(texts),
            *[f"Left out {counted(self.missing, 'cell', 'cells')} marked as missing, such as NaN or n/a"]
            * bool(self.missing),
        ]

    def find_decimal_mark(self, columns: Sequence[Column]) -> None:
        """Called with each block's columns of values. The first block with a mark in a number decides."""
        if self._mark:
            return
        cells = pa.concat_arrays([_unmarked(column) for column in columns])
        if not pc.match_substring(cells, ",").true_count:
            self._mark = "." if pc.match_substring(cells, ".").true_count else None
            return
        # Only cells with a mark have a say, and a few thousand of them are enough.
        cells = cells.filter(pc.or_(pc.match_substring(cells, ","), pc.match_substring(cells, ".")))
        cells = cells.take(np.arange(0, len(cells), len(cells) // _SAMPLE + 1))
        dot, comma = (mask(pc.match_substring_regex(cells, _SPELLED[mark])) for mark in ".,")
        if (dot != comma).any():
            self._mark = "." if (dot & ~comma).sum() >= (comma & ~dot).sum() else ","
        elif self._separator == ";" and not (dot & mask(pc.match_substring(cells, "."))).any():
            self._mark = ","

    def read(
        self, column: Column, metrics: pa.DictionaryArray, lines: NDArray[np.int64]
    ) -> dict[str, pa.Array]:
        """The columns `value`, `flag`, `text` and `integer`, as far as the cells need them."""
        cells = column.cells
        if pa.types.is_boolean(cells.type):
            return {"flag": cells}
        if pa.types.is_timestamp(cells.type):
            return {"text": column.text()}
        if column.literal is not None and column.literal.all():
            return {"text": self._unguarded(cells)}
        if pa.types.is_string(cells.type):
            found = self._read_strings(column, metrics, lines)
        else:
            found = {"value": cells.cast(pa.float64(), safe=False)}
        value = found["value"]
        size = np.abs(value.fill_null(0).to_numpy())
        if (size < _EXACT).all():
            return found
        if not pa.types.is_floating(cells.type):
            digits = pc.replace_substring_regex(cells.cast(pa.string()), r"^\+?(-?)0*", r"\1")
            whole = mask(pc.match_substring_regex(digits, r"^-?\d{1,300}$")) & (size >= _EXACT)
            whole &= ~mask(pc.is_in(digits, pa.array([str(_EXACT), str(-_EXACT)])))
            found["integer"], size = _only(digits, whole), np.where(whole, 0, size)
            value = _only(value, ~whole)
        if np.isinf(size).any():
            raise self._not_a_number(column, metrics, lines, int(np.argmax(np.isinf(size))))
        self.missing += int(np.isnan(size).sum())
        return {**found, "value": _only(value, ~np.isnan(size))}

    def _read_strings(
        self, column: Column, metrics: pa.DictionaryArray, lines: NDArray[np.int64]
    ) -> dict[str, pa.Array]:
        cells = _unmarked(column)
        is_text = self._text_metrics(cells, metrics)
        text = is_text[metrics.indices.to_numpy()] if is_text.any() else np.zeros(len(cells), np.bool_)
        if column.literal is not None:
            text |= column.literal
        found = {}
        if text.any():
            found["text"], cells = self._unguarded(_only(column.cells, text)), _only(cells, ~text)
        try:
            return {
                **found,
                "value": (_with_points(cells) if self._mark == "," else cells).cast(pa.float64()),
            }
        except pa.ArrowInvalid:
            pass  # Some cell is not a plain number.
        cells = pc.utf8_trim_whitespace(cells)
        mark = self._mark or "."
        numbers = mask(pc.match_substring_regex(cells, _SPELLED[mark]))
        if not self._mark:
            numbers &= ~mask(pc.match_substring(cells, ","))
        plain = _only(cells, numbers)
        for old, new in [
            *((sign, "") for sign in ".,'\u2019 \xa0\u202f" if sign != mark),
            ("\u2212", "-"),
            (",", "."),
        ]:
            if old.encode() in (plain.buffers()[2] or pa.py_buffer(b"")).to_pybytes():
                plain = pc.replace_substring(plain, old, new)
        words = pc.utf8_lower(_only(cells, ~numbers))
        flags = mask(pc.is_in(words, pa.array(["true", "false"])))
        missing = mask(pc.match_substring_regex(words, f"{MISSING}|^$"))
        if (bad := mask(words.is_valid()) & ~flags & ~missing).any():
            raise self._not_a_number(column, metrics, lines, int(np.argmax(bad)))
        self.missing += int(missing.sum())
        return {**found, "value": plain.cast(pa.float64()), "flag": _only(pc.equal(words, "true"), flags)}

    def _text_metrics(self, cells: pa.StringArray, metrics: pa.DictionaryArray) -> NDArray[np.bool_]:
        """Which of the dictionary's metrics hold text, deciding for those that show their first values."""
        names = metrics.dictionary.to_pylist()
        new = np.array([name not in self._is_text for name in names])
        if new.any() and not self._typed:
            codes = metrics.indices.to_numpy()
            rows = np.flatnonzero(new[codes] & mask(cells.is_valid()))
            rows = rows[np.argsort(codes[rows], kind="stable")]
            rows = rows[np.arange(len(rows)) - np.searchsorted(codes[rows], codes[rows]) < _SAMPLE]
            sample, codes = cells.take(rows), codes[rows]

            def count(pattern: str) -> NDArray[np.int64]:
                return np.bincount(
                    codes[mask(pc.match_substring_regex(sample, pattern))], minlength=len(names)
                )

            present = np.bincount(codes, minlength=len(names)) - count(MISSING)
            # Whole numbers that start with 0 are codes, such as 007.
            padded = count(r"^0\d+$")
            is_code = (padded > 0) & (count(r"^\d+$") == present)
            is_text = is_code | (2 * (count(_NOT_TEXT) - padded) < present - padded)
            self._is_text.update((names[code], bool(is_text[code])) for code in np.flatnonzero(present))
        return np.array([self._is_text.get(name, False) for name in names])

    def _unguarded(self, text: pa.StringArray) -> pa.StringArray:
        if self._typed or not pc.starts_with(text, "'").true_count:
            return text
        return pc.replace_substring_regex(text, formulas.GUARDED, formulas.UNGUARD)

    def _not_a_number(
        self, column: Column, metrics: pa.DictionaryArray, lines: NDArray[np.int64], row: int
    ) -> Exception:
        cell = column.cells[row : row + 1].cast(pa.string())
        problem = "is not a number; correct it, or leave the cell empty"
        if all(pc.match_substring_regex(cell, pattern).true_count for pattern in _SPELLED.values()):
            problem = (
                "could have decimals or thousands; save numbers without separators, and with a decimal point"
            )
        elif any(pc.match_substring_regex(cell, pattern).true_count for pattern in _SPELLED.values()):
            problem = f"does not use {shown(self._mark)} as its decimal mark, as the other numbers do"
        return self._source.invalid(
            f"{shown(cell[0].as_py())} for {shown(metrics[row].as_py())} {problem}", lines[row]
        )


def _with_points(cells: pa.StringArray) -> pa.StringArray:
    """Swaps commas and points, so that `1,5` parses and `1.500` does not."""
    valid, offsets, content = cells.buffers()
    swapped = pa.py_buffer(bytes(content or b"").translate(bytes.maketrans(b",.", b".,")))
    return pa.StringArray.from_buffers(len(cells), offsets, swapped, valid, offset=cells.offset)


def _unmarked(column: Column) -> pa.StringArray:
    """The cells that could be anything."""
    return column.cells if column.literal is None else _only(column.cells, ~column.literal)


def _only(cells: pa.Array, rows: NDArray[np.bool_]) -> pa.Array:
    """Null in the other rows."""
    return cells if rows.all() else pc.if_else(pa.array(rows), cells, pa.scalar(None, cells.type))
