"""The items of a JSON file: one on each line, or all in one array."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from fleetward.files.source import Source
from fleetward.limits import Limit

DOCUMENT_SIZE = Limit("json_file_size", 2**28, "bytes in a JSON file that is not one item on each line")

_BATCH = 50_000
_DECODER = msgspec.json.Decoder()


def read_items(source: Source) -> Iterator[tuple[Sequence[int], list[Any]]]:
    """Batches of items, each with its line numbers."""
    line = 1
    for piece in source.pieces():
        if line == 1 and _is_document(piece):
            yield from _document_items(source)
            return
        lines = piece.splitlines()
        first, line = line, line + len(lines)
        numbers: Sequence[int] = range(first, first + len(lines))
        if not all(map(bytes.strip, lines)):
            numbers = [number for number in numbers if lines[number - first].strip()]
            lines = [lines[number - first] for number in numbers]
        try:
            items = [_DECODER.decode(text) for text in lines]  # map() would keep the GIL for the whole piece
        except (msgspec.MsgspecError, RecursionError):
            items = [_decode(source, text, number) for number, text in zip(numbers, lines, strict=True)]
        if items:
            yield numbers, items


def _is_document(start: bytes) -> bool:
    """Whether the file opens an array, an object around an array, or an indented object."""
    return bool(
        re.match(rb"\s*(\[|\{\s*[\r\n])", start)
        or re.fullmatch(rb'\s*\{\s*"\w+"\s*:\s*\[[^\n]*\]\s*\}\s*', start)
    )


def _document_items(source: Source) -> Iterator[tuple[Sequence[int], list[Any]]]:
    DOCUMENT_SIZE.check(source.size)
    items = _decode(source, b"".join(source.pieces()), 1)
    if isinstance(items, dict):
        # `{"things": […]}`, as the AWS CLI prints lists.
        inner = next(iter(items.values()), None)
        items = inner if len(items) == 1 and isinstance(inner, list) else [items]
    source.row_word = "item"
    for start in range(0, len(items), _BATCH):
        batch = items[start : start + _BATCH]
        source.progress = (start + len(batch)) / len(items)
        yield range(start + 1, start + 1 + len(batch)), batch


def _decode(source: Source, text: bytes, line: int) -> Any:
    """Slower than msgspec, but it gives the place of a mistake and takes the NaN that Python writes."""
    try:
        item = json.loads(text)
        json.dumps(item, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        problem = f"this is not JSON ({error.msg}, column {error.colno})"
        raise source.invalid(problem, line + error.lineno - 1) from None
    except (RecursionError, ValueError):
        raise source.invalid(
            "this JSON nests too deeply, or holds a broken character or number", line
        ) from None
    return item
