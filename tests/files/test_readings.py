import io
import threading
from datetime import UTC, date, datetime, time

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fleetward import files
from fleetward.errors import Invalid, LimitExceeded

T0, T1 = "2026-03-14 12:00:00", "2026-03-14 12:01:00"
EXPECTED = [("pump", "a", T0, 1.5), ("pump", "a", T1, 2.25), ("pump", "b", T0, 1000), ("pump", "b", T1, -4)]
CLEAN = f"time,a,b\n{T0},1.5,1000\n{T1},2.25,-4\n"

SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n").rstrip(),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "padded pipes": f"DeviceID | Datetime | a | b |\npump | {T0} | 1.5 | 1000 |\n pump|{T1}|2.25|-4|\n",
    "german": "sep=;\nZeit;a;b\n14.03.2026 12:00;1,5;1.000\n14.03.2026 12:01;2,25;-4\n;;\n",
    "thousands": f'time,a,b\n{T0},1.5,"1,000"\n{T1},2.25,\u22124\n',
    "all quoted": f'"time","a","b"\n"{T0}","1.5","1000"\n"{T1}","2.25","-4"\n',
    "title and units": "Report\nExported,2026-04-01\n\n" + CLEAN.replace("b\n", "b\n,°C,kWh\n"),
    "date in the title": "2026-04-01\n" + CLEAN,
    "types and flags": CLEAN.replace("b\n", "b\ndatetime,float,int\nT,,\n"),
    "logger": '"TOA5","site","1234"\n' + CLEAN.replace("b\n", "b\nTS,Volts,RN\n"),
    "groups above": ",motor,motor\n" + CLEAN,
    "unnamed time": CLEAN.replace("time", ""),
    "time last, in epochs": "a,b,when\n1.5,1000,1773489600\n2.25,-4,1773489660\n",
    "R": f'"date","a","b"\n"1","{T0}",1.5,1000\n"2","{T1}",2.25,-4\n',
    "R, trailing comma": f'"date","a","b",\n"1","{T0}",1.5,1000,\n"2","{T1}",2.25,-4,\n',
    "pandas": f",time,a,b\n0,{T0},1.5,1000\n1,{T1},2.25,-4\n",
    "date and clock": "DATE (MM/DD/YYYY),MST,a,b\n03/14/2026,12:00,1.5,1000\n03/14/2026,12:01,2.25,-4\n",
    "gaps": CLEAN + '\n  \n2026-03-14 12:02,,n/a\n2026-03-14 12:03,NaN,"NAN"\n',
    "long": "device,time,metric,value\n" + "".join(f"{d},{t},{m},{v}\n" for d, m, t, v in EXPECTED),
    "long with units": "Parameter;Value;Unit;Date\n"
    + "".join(f"{m};{v};kW;{t}\n" for _, m, t, v in EXPECTED),
    "JSON lines": f'{{"ts": 1773489600000, "a": 1.5, "b": 1000}}\n\n{{"b": -4, "a": 2.25, "ts": "{T1}Z"}}',
    "JSON array": '[\n{"ts": 1773489600.0, "a": 1.5, "b": 1000},\n{"ts": 1773489660.0, "a": 2.25, "b": -4}]',
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, name):
    assert read(SAVED[name]) == EXPECTED


def test_excel(read):
    book = openpyxl.Workbook()
    day = date(2026, 3, 14)
    for row in [
        ["Report"],
        [],
        ["Date", "Time", "a", "b"],
        [day, time(12), 1.5, 1000],
        [day, time(12, 1), "2.25", -4],
    ]:
        book.active.append([None, *row])
    book.save(saved := io.BytesIO())
    assert read(saved.getvalue()) == EXPECTED
    book.active.append([None, day, time(12, 2), "broken", 1])
    book.save(saved := io.BytesIO())
    with pytest.raises(Invalid, match="row 6: 'broken' for 'a' is not a number"):
        read(saved.getvalue())


def test_parquet_keeps_its_types(read):
    table = pa.table(
        {
            "at": pa.array([datetime(2026, 3, 14, 12, tzinfo=UTC)], pa.timestamp("ns", "Asia/Tokyo")),
            "device": pa.array(["007"]).dictionary_encode(),
            "motor": [{"on": True, "code": "12"}],
            "count": pa.array([2**63 + 1], pa.uint64()),
            "gap": [float("nan")],
        }
    )
    pq.write_table(table, saved := io.BytesIO())
    assert read(saved.getvalue(), timezone=None) == [
        ("007", "motor.on", T0, True),
        ("007", "motor.code", T0, "12"),
        ("007", "count", T0, 2**63 + 1),
    ]
    with pytest.raises(Invalid, match="Parquet file cannot be read"):
        read(saved.getvalue()[:-20])


def test_json_keeps_its_types_and_may_add_keys(read, small_pieces):
    lines = ['{"ts": 1773489600000, "a": 1}\n'] * 30
    lines += [
        f'{{"ts": 1773489600000, "m": {{"x": {x}}}}}\n' for x in ('"0123"', "true", "NaN", 1.5, 2**70 + 1)
    ]
    assert [row[1::2] for row in read("".join(lines))[30:]] == [
        ("m.x", x) for x in ("0123", True, 1.5, 2**70 + 1)
    ]


def test_each_column_keeps_its_kind(read):
    text = f"time,code,state,on,big\n{T0},0123,idle,TRUE,840380235174088834\n{T1},4567,None,false,1e-9\n"
    values = [row[3] for row in read(text)]
    assert repr(values) == repr(["0123", "4567", "idle", "None", True, False, 840380235174088834, 1e-9])


def test_rows_that_share_their_times_reveal_the_device(read):
    text = f"time,a,gym\n{T0},1,North\n{T0},2,South\n"
    assert read(text) == [("North", "a", T0, 1), ("South", "a", T0, 2)]
    with pytest.raises(Invalid, match="line 3: the column 'gym' names several devices"):
        read(text, device="one")


def test_a_device_that_changes_late_is_told_from_a_state_that_does(read, small_pieces):
    def text(second_starts):
        runs = ("North", 0), ("South", second_starts)
        return "ts,a,gym\n" + "".join(
            f"{1773489600 + at + s},1,{gym}\n" for gym, at in runs for s in range(50)
        )

    assert {row[:2] for row in read(text(3))} == {("North", "a"), ("South", "a")}
    assert {row[:2] for row in read(text(50))} == {("pump", "a"), ("pump", "gym")}


def test_the_device_option_names_or_renames_one_device(read):
    assert read(f"time,a\n{T0},1\n", device="x") == read(f"device,time,a\nold,{T0},1\n", device="x")
    with pytest.raises(Invalid, match="pass --device"):
        read(CLEAN, filename=None)


def test_what_was_skipped_or_assumed_is_reported():
    text = "Report\n" + CLEAN.replace("b\n", "b\n,°C,kWh\n") + f"{T1},n/a,5\n"
    readings = files.read_readings(text.encode(), "pump.csv", timezone="UTC")
    assert sum(map(len, readings)) == readings.count == 5 and readings.progress == 1
    assert readings.notes == [
        "Skipped line 1, above the header: 'Report'",
        "Skipped line 3, under the header: '°C kWh'",
        "Took times from 'time'",
        "No column names the device, so it is 'pump'; --device names another",
        "Left out 1 cell marked as missing, such as NaN or n/a",
        "At least 1 row has the time of an earlier one; the later values are kept",
    ]


@pytest.mark.parametrize("before", [0, 100])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        (f"p,{T0},about 3", "'about 3' for 'a' is not a number"),
        (f"p,{T0},#DIV/0!", "is not a number"),
        (f"p,{T0},inf", "is not a number"),
        (f"p,{T0},20 °C", "is not a number"),
        (f"p,{T0},45%", "is not a number"),
        (f'p,{T0},"1,5"', "does not use '.' as its decimal mark"),
        (f"p,{T0},1,5", "'5' is in column 4, which has no heading"),
        (f"p,{T0}", "this row has 2 of the header's 3 cells"),
        ("p,2026-02-30 12:00,1", "is not a date and time"),
        ("p,soon,1", "is not a date and time"),
        ("p,,1", "the time is missing"),
        (f",{T0},1", "the device name is missing"),
        (f"a/b,{T0},1", "is not a device name"),
    ],
)
def test_a_bad_row_names_its_line(read, small_pieces, before, row, message):
    good = f"p,{T0},1.5\n"
    with pytest.raises(Invalid, match=f"pump.csv line {before + 2}: .*{message}"):
        read(f"device,time,a\n{good * before}{row}\n{good * 5}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no readings"),
        ("time,a\n", "no readings"),
        (f"time,a\n{T0},\n", "no readings"),
        ("time,a\n0,1\n1,2\n", "no column holds dates or times"),
        (f"{T0},1\n{T1},2\n", "line 1: there is no header"),
        (f"time,a,a\n{T0},1,2\n", "two columns are headed 'a'"),
        (f'time,a\n{T0},"1,234"\n', "could have decimals or thousands"),
        (f"time,a\n{T0},1\ntime,b\n{T1},2\n", "line 3: 'time' is not a date"),
        ('{"ts": 1773489600000, "a": 1}\n5\n', "line 2: expected an object"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(read, text, message):
    with pytest.raises(Invalid, match=message):
        read(text)


@pytest.mark.parametrize("text", ["x" * 9_000_000, "x," * 20_000, '{"a":' * 40 + "1" + "}" * 40], ids=len)
def test_limits(read, text):
    with pytest.raises(LimitExceeded):
        read(text)


def test_a_bad_row_leaves_no_thread_behind():
    before = set(threading.enumerate())
    readings = files.read_readings(
        b"time,flow\n2026-03-04T12:00Z,1\n2026-03-04T13:00Z,2\n2026-03-04T14:00Z,x\n", "a.csv"
    )
    with pytest.raises(Invalid, match="line 4"):
        list(readings)
    assert not [each for each in set(threading.enumerate()) - before if each.name.startswith("read-ahead")]
