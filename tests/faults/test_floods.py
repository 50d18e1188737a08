"""Oversized, deeply nested and highly compressed input is refused, under a cap on memory and CPU time."""

import gzip
import io
import re
import socket
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import openpyxl
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.faults.forked import ForkedServer
from tests.mqtt.peers import bare, field, packet, puback, publish
from tests.support import until

MB = 2**20
#: Far above what a refusal takes, and far below what unpacking any of these would.
MOST_MEMORY, MOST_SECONDS = 600 * MB, 15
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ForkedServer(tmp_path_factory.mktemp("floods")) as running, running.client() as client:
        client.devices.add("p")
        yield running


@pytest.fixture(scope="module")
def http(server):
    with server.http() as connected:
        yield connected


@contextmanager
def capped(server):
    process, files = psutil.Process(server.process.pid), Path(f"/proc/{server.process.pid}")
    (files / "clear_refs").write_text("5")  # starts the peak afresh
    memory, seconds = process.memory_info().rss, sum(process.cpu_times()[:2])
    yield
    peak = int(re.search(r"VmHWM:\s*(\d+)", (files / "status").read_text())[1]) * 1024
    assert peak - memory < MOST_MEMORY
    assert sum(process.cpu_times()[:2]) - seconds < MOST_SECONDS


def refused(answer, cause=""):
    assert answer.status_code in (400, 413), answer.text[:300]
    assert re.search(cause, answer.text), answer.text[:300]


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


@pytest.mark.parametrize("depth", [300, 900, 100_000])
def test_deep_nesting(server, http, depth):
    deep, brackets = nested(depth), "(" * depth + "a" + ")" * depth
    block = '{"name":"m","blocks":{"b":{"type":"expression","expression":%s}}}'
    requests = [
        ("POST", "/telemetry", f'{{"device":"p","a":{deep}}}'),
        ("POST", "/events", f'{{"device":"p","type":"t","a":{deep}}}'),
        ("POST", "/devices", f'{{"name":"deep","attributes":{deep}}}'),
        ("PATCH", "/devices/p/shadow", f'{{"state":{{"desired":{deep}}}}}'),
        ("POST", "/commands", f'{{"name":"c","selection":"*","parameters":{deep}}}'),
        ("POST", "/rollouts", f'{{"name":"r","selection":"*","document":{deep}}}'),
        ("PUT", "/rollout-templates/t", f'{{"document":{deep}}}'),
        ("POST", "/selections/devices", f'{{"query":"{"NOT (" * depth}a{")" * depth}"}}'),
        ("POST", "/blocks/parse", f'{{"text":"{"[" * depth}"}}'),
        ("POST", "/blocks/import", f'{{"text":"{"[" * depth}"}}'),
        ("POST", "/blocks/format", block % deep),
        ("PUT", "/models/m", f'{{"document":{block % deep}}}'),
        ("PUT", "/models/m", '{"mode":"production","document":%s}' % (block % f'"{"-" * depth}{brackets}"')),
    ]
    with capped(server):
        answers = {
            f"{number} {path}": http.request(
                method, f"/api/v1{path}", content=body, headers=JSON | {"Connection": "close"}
            ).status_code
            for number, (method, path, body) in enumerate(requests)
        }
        assert {name: status for name, status in answers.items() if status not in (400, 413)} == {}
        line = f'{{"device":"p","ts":1780000000000,"a":{deep}}}\n'
        for kind in ("readings", "devices"):
            refused(http.post(f"/api/v1/imports/{kind}", files={"file": ("deep.jsonl", line)}))
        with bare(server, "p") as peer:
            peer.send(packet(0x82, b"\0\1" + field("$aws/things/p/shadow/update/rejected") + b"\0"))
            peer.read()
            peer.send(publish("$aws/things/p/shadow/update", f'{{"state":{{"desired":{deep}}}}}', 0))
            assert b"shadow/update/rejected" in peer.read()[1]


@pytest.mark.parametrize("path", ["/api/v1/telemetry", "/write", "/api/v1/devices", "/api/v1/auth/session"])
def test_a_body_without_a_length_is_cut_off(server, http, path):
    with capped(server):
        refused(http.post(path, content=(b" " * MB for _ in range(70)), headers=JSON), "_size")


def test_an_mqtt_packet_is_refused_by_its_stated_length(server):
    for name, header in ((None, b"\x10"), ("p", b"\x30")):
        with capped(server), bare(server, name) as peer:
            peer.send(header + b"\xff\xff\xff\x7f")
            assert peer.rest() == []


def test_gzip(server, http):
    bomb = gzip.compress(b"0" * 8 * MB) * 500
    with capped(server):
        for path in ("/api/v1/telemetry", "/write"):
            refused(http.post(path, content=bomb, headers={"Content-Encoding": "gzip"}), "ingest_body_size")
        for kind in ("readings", "devices", "names"):
            refused(http.post(f"/api/v1/imports/{kind}", files={"file": ("bomb.csv.gz", bomb)}))


def test_a_workbook_of_two_cells_far_apart(server, http):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(file)
    with capped(server):
        refused(http.post("/api/v1/imports/readings", files={"file": ("far.xlsx", file)}), "sheet_cells")


def test_a_workbook_that_unpacks_to_too_much(server, http):
    file = io.BytesIO()
    openpyxl.Workbook().save(file)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("xl/sharedStrings2.xml", "x")
        archive.getinfo("xl/sharedStrings2.xml").file_size = 2**31 - 2
    with capped(server):
        refused(http.post("/api/v1/imports/readings", files={"file": ("big.xlsx", file)}), "workbook_size")


def repeated_text(rows):
    """A megabyte of text, once in the file and once for each row in memory."""
    text = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), ["x" * MB])
    time = pa.array(1_780_000_000_000 + np.arange(rows), pa.timestamp("ms", "UTC"))
    return pa.table({"device": ["p"] * rows, "time": time, "note": text})


def test_parquet_that_repeats_a_long_text(server, http):
    file = io.BytesIO()
    pq.write_table(repeated_text(1_900), file, store_schema=False, dictionary_pagesize_limit=4 * MB)
    with capped(server):
        refused(http.post("/api/v1/imports/readings", files={"file": ("text.parquet", file)}), "parquet_text")


@pytest.mark.parametrize("compressed", [False, True])
def test_arrow_that_unpacks_to_too_much(server, http, compressed):
    table = pa.table({"v": np.zeros(100_000_000)}) if compressed else repeated_text(1_900)
    file = io.BytesIO()
    with pa.ipc.new_stream(file, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as stream:
        stream.write_table(table)
    with capped(server):
        refused(http.post("/api/v1/history", content=file.getvalue()))


def test_json_that_could_not_be_sent_back(http):
    def add(value):
        return http.post(
            "/api/v1/devices", content=b'{"name":"q","attributes":{"a":%s}}' % value, headers=JSON
        )

    for value, cause in ((rb'"\ud800"', "half"), (b'"\xed\xa0\x80"', "half"), (b"NaN", "NaN")):
        refused(add(value), cause)
    assert add(rb'"NaN \ud83d\ude00 \\ud800"').json()["attributes"] == {"a": "NaN \U0001f600 \\ud800"}


def test_a_runaway_device_does_not_starve_another(server):
    """The quiet device waits for each answer, and still ends long before the flood that began first."""
    messages, answered = 2_000_000, []
    burst = publish("devices/runaway/telemetry", '{"ts":1780000000000,"v":1}') * 10_000
    with bare(server, "runaway") as runaway, bare(server, "p") as quiet, ThreadPoolExecutor(2) as threads:

        def flood():
            for _ in range(messages // 10_000):
                runaway.send(burst)

        def count_answers():
            while data := runaway.socket.recv(1 << 20):
                answered.append(len(data) // 4)

        threads.submit(flood), threads.submit(count_answers)
        until(lambda: answered)
        for number in range(1, 6):
            quiet.send(publish("devices/p/telemetry", f'{{"v":{number}}}', number))
            assert quiet.read() == puback(number)
        still_flooding = sum(answered) < messages // 2
        runaway.socket.shutdown(socket.SHUT_RDWR)
    assert still_flooding
