import pytest

from fleetward import files
from fleetward.errors import Invalid


def test_records_are_text_with_their_lines():
    text = b'Fleet\n\nDevice ID ; name ; floor\n007 ; "two\nlines" ; 01\n\nb;;2;\n'
    assert list(files.read_records(text)) == [
        (4, {"name": "007", "label": "two\nlines", "floor": "01"}),
        (7, {"name": "b", "floor": "2"}),
    ]


def test_json_lines_keep_their_types():
    text = b'{"thingName": "a", "attributes": {"floor": 1}}\n\n{"name": "b"}\n'
    assert list(files.read_records(text)) == [
        (1, {"name": "a", "attributes": {"floor": 1}}),
        (3, {"name": "b"}),
    ]


@pytest.mark.parametrize("text", [b"a\nb\n", b"name\na\nb\n", b",name\n0,a\n1,b\n"])
def test_a_plain_list_makes_no_device_of_its_header(text):
    assert [record.fields for record in files.read_records(text)] == [{"name": "a"}, {"name": "b"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"name,site\na,x\nb,y,z\n", "line 3: a cell has no heading"),
        (b"name,site\na,x\n,y\n", "line 3: the device name is missing"),
        (b"name,site,site\na,x,y\n", "line 1: two columns are headed 'site'"),
        (b"colour,floor\nred,1\n", "no column names the devices"),
        (b"name,floor\na,1\nTotal,1\n", "line 3: this is a row of totals"),
        (b'{"name": "a", "site": "x"}\n{"site": "y"}\n', "line 2: the device name is missing"),
        (b'{"serial": "7"}\n{"name": "b", "serial": "8"}\n', "line 1: the device name is missing"),
        (b'{"name": "a"}\n{"name": \n', "line 2: this is not JSON"),
        (b'{"name": "a"}\n{"name": "\\ud800"}\n', "line 2: .* broken character"),
        (b'{"name": ' + b"[" * 100_000, "line 1: this JSON nests too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_row_names_its_line(text, message):
    with pytest.raises(Invalid, match=message):
        list(files.read_records(text))


def test_written_records_hold_no_formula_and_read_back():
    notes = ["=1+1", "'=1", "@a", '="007"', 'say "hi" , then; go', "'quoted'", "a\nb"]
    written = b"".join(files.write_records(["name", "note"], [["-a", note] for note in notes]))
    assert b"\n'-a,'=1+1\r\n" in written
    assert [record.fields for record in files.read_records(written)] == [
        {"name": "-a", "note": n} for n in notes
    ]
