import io
import subprocess
import sys

import openpyxl
import pytest

from fleetward import files
from fleetward.errors import Invalid, LimitExceeded

NAMES = ["007", "pump 1", "Ärger"]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "007\npump 1\nÄrger\n",
        "007\r\npump 1\r\nÄrger",
        "007\rpump 1\rÄrger\r",
        '\n 007 \n\n"pump 1" \nÄrger\xa0\n007\n',
        '# on hold\n="007"\npump 1\nÄrger\n',
        "007,,\npump 1,,\nÄrger,,\n,,\n",
        "007,pump 1,Ärger",
        "Site/device\n007\npump 1\nÄrger\n",
        "Held back, March\n\nsite;Device ID\nx;007\nx;pump 1\ny;Ärger\n",
        "sep=;\nid;thingName\n1;007\n2;pump 1\n3;Ärger\n",
        "name\treason\n007\tlost, stolen\npump 1\t\nÄrger\tasked\n",
        "007,gateway\npump 1,gateway\nÄrger,gateway\n",
        '["007", "pump 1", "Ärger"]',
        '{"things": [{"thingName": "007"}, {"thingName": "pump 1"}, {"thingName": "Ärger"}]}',
    ],
)
def test_a_list_gives_the_same_names_however_it_was_saved(text, encoding):
    assert files.read_names(text.encode(encoding)) == NAMES


def test_a_first_row_that_could_be_a_name_is_kept():
    assert files.read_names(b"device\npump\n") == ["device", "pump"]
    assert files.is_name_header("Device ID") and not files.is_name_header("pump")


def test_a_type_beside_the_first_name_is_no_heading():
    assert files.read_names(b"a1,sensor\na2,big pump\n") == ["a1", "a2"]


def test_an_empty_file_has_no_names():
    assert files.read_names(b"") == files.read_names(b"\xef\xbb\xbf\r\n") == []


def test_a_workbook_keeps_text_and_whole_numbers():
    rows = [["Held back"], [], ["site", "Serial number"], ["x", "007"], ["x", 123456789012]]
    assert files.read_names(workbook(Notes=[["See list"]], List=rows)) == ["007", "123456789012"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\nb/c\n", "list line 2: 'b/c' is not a device name"),
        (b"a\n8.4038E+17\n", "line 2: .* a spreadsheet has rounded"),
        (b"a\nb\n\xc4rger\n", "line 3: the text is not UTF-8"),
        (b'a\n"b\nc\n', "line 2: a quote is not closed"),
        (b"a,b\nc,d\n", "not clear which column"),
        (b"a\nb,c\nd\n", "line 2: the rows have different numbers of cells"),
        (b"name,site\na,x\n,y\n", "line 3: column 1, which holds the names, is empty"),
        (b"PK\x03\x04 cut short", "damaged"),
        (b"\x1f\x8b\x08\x00\x00", "unpack it"),
        (workbook(North=[["a"]], South=[["b"]]), "several sheets"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_list_that_could_lose_a_name_is_refused(content, message):
    with pytest.raises(Invalid, match=message):
        files.read_names(content, "list")


def test_a_stray_cell_in_the_far_corner_is_refused_before_room_is_made_for_it():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "a"
    book.save(saved := io.BytesIO())
    with pytest.raises(LimitExceeded, match="sheet_cells"):
        files.read_names(saved.getvalue())


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(Invalid, match=r"cannot read .*gone\.txt: No such file"):
        files.read_names(tmp_path / "gone.txt")


def test_reading_names_loads_neither_arrow_nor_numba():
    code = "import sys; from fleetward import files; files.read_names(b'a'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "fleetward.files.names" in loaded and not {"pyarrow", "numba", "numpy"} & set(loaded)
