"""Files that could be read wrongly without a word."""

import io
import random
from dataclasses import replace
from datetime import datetime, timedelta

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fleetward import files, times
from fleetward.errors import Invalid, LimitExceeded
from fleetward.files import parquet
from fleetward.files.sheet_grids import sheet_grids
from fleetward.files.source import Source
from fleetward.files.workbooks import Workbook, cell_text
from fleetward.limits import LIMITS

START = datetime.fromisoformat("2026-03-14 12:00")


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def table(heading, cells, rows_at_once=1):
    lines = (f"{START + timedelta(minutes=n // rows_at_once)},{cell},{n}.5\n" for n, cell in enumerate(cells))
    return f"time,{heading},level\n{''.join(lines)}"


@pytest.mark.parametrize("others", [1.5, "#REF!"])
def test_a_failed_formula_is_an_error_in_a_workbook_and_in_its_csv(read, others):
    for content in (
        workbook(["time", "a"], [START, "#DIV/0!"], [START, others]),
        f"time,a\n{START},#DIV/0!\n{START},{others}",
    ):
        with pytest.raises(Invalid, match=r"(row|line) 2: '#DIV/0!' for 'a' is not a number"):
            read(content)


def test_a_value_that_is_not_available_is_counted():
    readings = files.read_readings(workbook(["time", "a", "b"], [START, "#N/A", 2]), "p.xlsx", timezone="UTC")
    assert sum(map(len, readings)) == 1 and "Left out 1 cell marked as missing" in readings.notes[-1]


def test_a_failed_formula_is_neither_a_name_nor_an_attribute():
    with pytest.raises(Invalid, match="row 2: '#REF!' is not a device name"):
        files.read_names(workbook(["a"], ["#REF!"], ["b"]))
    with pytest.raises(Invalid, match="row 2: a formula shows #N/A"):
        list(files.read_records(workbook(["name", "site"], ["a", "#N/A"])))


def test_columns_of_a_sheet_read_as_their_cells_do():
    pick = random.Random(1).choice
    kinds = [
        [1.0, -2.5, 1780000000000.0, 0.1, None],
        [START, START + timedelta(milliseconds=250), None],
        [" a ", "", None, "007"],
        [1e17, 3.0],
        [True, 1.0, "x", START, "#NUM!"],
    ]
    content = workbook(*([pick(kind) for kind in kinds] if n % 50 else [] for n in range(1, 450)))
    (grid,) = sheet_grids(Workbook(Source(content)))
    rows = enumerate(
        ([cell_text(cell).strip() for cell in row] for row in Workbook(Source(content)).cells()), 1
    )
    assert [(grid.lines[n], grid.row(n)) for n in range(len(grid))] == [row for row in rows if any(row[1])]


@pytest.mark.parametrize(
    ("content", "devices"),
    [
        (table("Freezer", ["fz-1", "fz-2", "fz-2", "fz-1"]), {"fz-1", "fz-2"}),
        (table("Freezer", ["fz-1"] * 3), {"fz-1"}),
        (table("Room", ["Attic", "Cellar", "Hall"] * 4), {"Attic", "Cellar", "Hall"}),
        (table("Turbine", [101, 102] * 4, rows_at_once=2), {"101", "102"}),
    ],
)
def test_a_column_that_could_name_devices_is_asked_about(read, content, devices):
    with pytest.raises(Invalid, match="could name devices or hold readings") as asked:
        read(content)
    column = asked.value.details["column"]
    assert {row[:2] for row in read(content, device_column=column)} == {(name, "level") for name in devices}
    assert {row[:2] for row in read(content, device="one")} == {("one", column), ("one", "level")}


@pytest.mark.parametrize(
    "content",
    [
        table("Pump", ["idle"] * 6 + ["running"] * 6),
        table("Error code", ["E1", "E2"] * 4),
        table("Gear", [1, 2] * 4),
    ],
)
def test_a_column_that_describes_one_device_is_a_metric(read, content):
    assert {row[0] for row in read(content)} == {"pump"}


def test_rows_that_would_replace_each_other_are_asked_about(read):
    content = table("state", ["idle", "running"] * 4, rows_at_once=2)
    with pytest.raises(Invalid, match="many rows share their time"):
        read(content)
    assert {row[0] for row in read(content, device="one")} == {"one"}


def test_a_code_among_words_is_text(read):
    assert [row[3] for row in read(workbook(["time", "state"], [START, "0123"], [START, "running"]))] == [
        "0123",
        "running",
    ]


def test_devices_are_not_named_after_their_site():
    for content in b"type,site\npump,Lyon\nfan,Oslo\n", b'{"site": "Lyon"}\n':
        with pytest.raises(Invalid, match=r"no column names the devices|name is missing"):
            list(files.read_records(content))


def test_a_device_column_that_is_not_there_is_refused(read):
    with pytest.raises(Invalid, match="no column is headed 'Room'; there are 'time', 'Gear', 'level'"):
        read(table("Gear", [1]), device_column="Room")


def test_a_stated_encoding_is_used_unless_the_file_marks_its_own(read, small_pieces):
    text = table("state", ["ok"] * 30 + ["überhitzt"])
    with pytest.raises(Invalid, match=r"line 32: the text is not UTF-8.*--encoding"):
        read(text.encode("cp1252"))
    for saved in ("cp1252", "utf-8-sig", "utf-16"):
        assert set(read(text.encode(saved), encoding="windows-1252")) == set(read(text))
    with pytest.raises(Invalid, match="'zlib' is not an encoding"):
        read(text, encoding="zlib")


@pytest.mark.parametrize(
    ("wrap", "options"),
    [
        (lambda texts: texts, {"use_dictionary": False, "column_encoding": {"note": "DELTA_BYTE_ARRAY"}}),
        (lambda texts: pa.StructArray.from_arrays([texts], ["inner"]), {}),
        (lambda texts: texts.cast(pa.binary(1000)), {}),
        (lambda texts: texts.cast(pa.large_string()), {}),
    ],
    ids=["shared prefixes", "nested", "fixed length", "large"],
)
def test_text_that_parquet_repeats_is_measured(read, monkeypatch, wrap, options):
    def saved(rows):
        columns = {"time": pa.array([START] * rows), "note": wrap(pa.array(["x" * 1000] * rows))}
        pq.write_table(pa.table(columns), file := io.BytesIO(), **options)
        return file.getvalue()

    monkeypatch.setitem(LIMITS, "parquet_text_size", parquet.PARQUET_TEXT)  # the smaller one takes its place
    monkeypatch.setattr(parquet, "PARQUET_TEXT", replace(parquet.PARQUET_TEXT, value=100_000))
    assert [row[3] for row in read(saved(50))] == ["x" * 1000] * 50
    with pytest.raises(LimitExceeded, match="parquet_text"):
        read(saved(5000))


@pytest.mark.parametrize(("name", "spelled"), [("UTC+10", "+10:00"), ("-0330", "-03:30"), ("utc", "UTC")])
def test_an_offset_is_a_zone_everywhere(name, spelled):
    assert str(times.parse_zone(name)) == spelled
