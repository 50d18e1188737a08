import csv
import io
import random

import pytest

from fleetward.errors import Invalid
from fleetward.files.grids import text_grids
from fleetward.files.source import Source


@pytest.mark.parametrize("seed", range(20))
def test_rows_and_lines_agree_with_the_csv_module(seed, small_pieces):
    rng = random.Random(seed)
    separator = rng.choice(",;\t|")
    text = io.StringIO()
    for _ in range(200):
        cells = ["".join(rng.choices('ab1é😀",;|\n\r', k=rng.randrange(5))) for _ in range(rng.randrange(5))]
        csv.writer(
            text, delimiter=separator, quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
        ).writerow(cells)
    reader, expected, line = csv.reader(io.StringIO(text.getvalue(), newline=""), delimiter=separator), [], 1
    for cells in reader:
        if any(cells):
            expected.append((line, cells))
        line = reader.line_num + 1

    grids = text_grids(Source(text.getvalue().encode(rng.choice(["utf-8", "utf-16"]))), separator)
    assert expected == [
        (line, grid.cells.slice(start, width).to_pylist())
        for grid in grids
        for line, start, width in zip(grid.lines, grid.starts, grid.widths, strict=True)
    ]


@pytest.mark.parametrize("row", [b'a,"b', b'a,"b"c\nd,e\n', b'a,"b\nc,"d"\n'])
def test_a_stray_quote_names_the_line_where_its_row_starts(row):
    with pytest.raises(Invalid, match="line 3: a quote is not closed"):
        list(text_grids(Source(b"x,y\n\n" + row), ","))
