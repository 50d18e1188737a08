"""JSON objects as blocks. Nested keys join with dots."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from fleetward.files.columns import CELLS_IN_BLOCK, Block, Column
from fleetward.files.objects import read_items
from fleetward.files.source import COLUMNS, Source, shown
from fleetward.limits import Limit

NESTING = Limit("file_nesting", 32, "levels of objects in a row of a file")


def json_blocks(source: Source) -> Iterator[Block]:
    for lines, items in read_items(source):
        if set(map(type, items)) != {dict}:
            line = next(line for line, item in zip(lines, items, strict=True) if not isinstance(item, dict))
            raise source.invalid(
                'expected an object, such as {"ts": 1780000000000, "rotations": 23.66}', line
            )
        # Rows with few keys in common make wide blocks, so those get fewer rows.
        step = max(CELLS_IN_BLOCK // max(len(set().union(*items)), 1), 1)
        for start in range(0, len(items), step):
            columns: dict[str, Column] = {}
            _add_objects(source, columns, "", items[start : start + step], 1)
            yield Block(np.fromiter(lines[start : start + step], np.int64), columns)


def _add_objects(
    source: Source, columns: dict[str, Column], prefix: str, items: list[Any], depth: int
) -> None:
    NESTING.check(depth)
    first_has_all = len(items[0]) == len(set().union(*items))
    for key in items[0] if first_has_all else dict.fromkeys(chain.from_iterable(items)):
        name = prefix + key.strip()
        values = [item.get(key) for item in items]
        kinds = set(map(type, values)) - {type(None)}
        if dict in kinds:
            _add_objects(
                source, columns, name + ".", [v if type(v) is dict else {} for v in values], depth + 1
            )
            values = [None if type(value) is dict else value for value in values]
            kinds.remove(dict)
        if kinds:
            if name in columns:
                raise source.invalid(f"the key {shown(name)} is spelled in two ways; keep to one")
            columns[name] = _json_column(values, kinds)
            COLUMNS.check(len(columns))


def _json_column(values: list[Any], kinds: set[type]) -> Column:
    if kinds == {str}:
        return Column(pa.array(values, pa.string()), np.ones(len(values), np.bool_))
    if kinds <= {int, float} or kinds == {bool}:
        try:
            return Column(pa.array(values))
        except (pa.ArrowInvalid, OverflowError):
            pass  # A whole number that neither type holds exactly keeps its digits below.
    texts = [v if v is None or type(v) is str else msgspec.json.encode(v).decode() for v in values]
    return Column(pa.array(texts, pa.string()), np.array([type(value) in (str, list) for value in values]))
