"""The items of a JSON file: one on each line, or all in one array."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from fleetward.files.source import Source
from fleetward.limits import Limit

DOCUMENT_SIZE = Limit("json_file_size", 2**28, "bytes in a JSON file that is not one item on each line")

_BATCH = 50_000
_DECODER = msgspec.json.Decoder()


def read_items(source: Source, most: int = _BATCH) -> Iterator[tuple[Sequence[int], list[Any]]]:
    """Batches of up to `most` items, each with its line numbers."""
    line = 1
    for piece in source.pieces():
        if line == 1 and _is_document(piece):
            yield from _document_items(source, most)
            return
        lines = piece.splitlines()
        for start in range(0, len(lines), most):
            numbers, items = _line_items(source, lines[start : start + most], line + start)
            if items:
                yield numbers, items
        line += len(lines)


def _line_items(source: Source, lines: list[bytes], first: int) -> tuple[Sequence[int], list[Any]]:
    decode = _DECODER.decode
    with suppress(msgspec.MsgspecError, RecursionError):
        return range(first, first + len(lines)), [decode(text) for text in lines]  # map() would keep the GIL
    filled = {number: text for number, text in enumerate(lines, first) if text.strip()}
    return list(filled), [_decode(source, text, number) for number, text in filled.items()]


def _is_document(start: bytes) -> bool:
    """Whether the file opens an array, an object around an array, or an indented object."""
    return bool(
        re.match(rb"\s*(\[|\{\s*[\r\n])", start)
        or re.fullmatch(rb'\s*\{\s*"\w+"\s*:\s*\[[^\n]*\]\s*\}\s*', start)
    )


def _document_items(source: Source, most: int) -> Iterator[tuple[Sequence[int], list[Any]]]:
    DOCUMENT_SIZE.check(source.size)
    items = _decode(source, b"".join(source.pieces()), 1)
    if isinstance(items, dict):
        # `{"things": […]}`, as the AWS CLI prints lists.
        inner = next(iter(items.values()), None)
        items = inner if len(items) == 1 and isinstance(inner, list) else [items]
    source.row_word = "item"
    for start in range(0, len(items), most):
        batch = items[start : start + most]
        source.progress = (start + len(batch)) / len(items)
        yield range(start + 1, start + 1 + len(batch)), batch


def _decode(source: Source, text: bytes, line: int) -> Any:
    with suppress(msgspec.MsgspecError, RecursionError):
        return _DECODER.decode(text)
    # Slower, but it gives the place of a mistake, and takes the NaN that Python writes.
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
