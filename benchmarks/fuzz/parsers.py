"""`python -m benchmarks.fuzz.parsers TARGET SECONDS CORPUS [libFuzzer's options]`, as `__main__` runs it.

A target may refuse its input in the parser's own way. Anything else that it raises is a fault.
"""

import json
import os
import signal
import sys
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path

import atheris

TARGET, SECONDS, CORPUS = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])
EXAMPLES = Path(__file__).parents[2] / "examples" / "models"


def mqtt():
    from fleetward.mqtt import frames, packets, wire
    from tests.ingest.reading import NOW, read_json
    from tests.mqtt.peers import connect, field, packet, publish

    def read(header, body, version):
        match header >> 4:
            case 1:
                cursor = wire.Cursor(body)
                if will := packets.read_connect(cursor, packets.read_version(cursor)).will:
                    packets.publish(version, will.to_message(NOW), NOW)
            case 3:
                message, packet_id = packets.read_publish(header, body, version, NOW)
                packets.publish(version, message, NOW, packet_id)
                return message
            case 8:
                packets.read_subscribe(body, version)
            case 10:
                packets.read_unsubscribe(body, version)
            case 14:
                packets.read_disconnect(body, version)
        return None

    def target(data):
        for version in (wire.V3, wire.V5):
            found = frames.split([bytearray(data)], [version])
            for at, header in enumerate(found.header.tolist()):
                body, topic, payload = (
                    spans.data[spans.starts[at] : spans.ends[at]]
                    for spans in (found.bodies, found.topics, found.payloads)
                )
                with suppress(wire.ProtocolError):
                    packets.measure(data, packets.PACKET_SIZE)
                    if (message := read(header, body, version)) and topic:
                        assert (message.topic.encode(), message.payload) == (topic, payload)
                if payload and version == wire.V3:
                    read_json(payload)

    properties = b"\x26" + field("a") + field("b") + b"\x02\0\0\0\x09\x08" + field("reply")
    return target, [
        *(connect("pump", "id:secret", version) for version in (4, 5)),
        packet(0x10, field("MQTT") + b"\5\x2e\0\0\0" + field("c") + b"\0" + field("will") + field("gone")),
        publish("devices/p/telemetry", '{"ts":1780000000000,"a":-1.5e3,"b":{"c":[true,null,"\\u00e9"]}}') * 2,
        publish("t", '[{"ts":"2026-06-01T12:00:00.5+02:00","n":12345678901234567890}]'),
        packet(0x32, field("t") + b"\0\1" + bytes([len(properties)]) + properties + b"x"),
        packet(0x82, b"\0\1\0" + field("a/+/#") + b"\1"),
        packet(0xA2, b"\0\1\0" + field("a/#")),
        packet(0xE0, b"\4\5\x11\0\0\0\1"),
    ]


def lines():
    from tests.ingest.reading import read_lines

    def target(data):
        read_lines(data[1:], ("ns", "us", "ms", "s", "m", "h")[sum(data[:1]) % 6])

    return target, [
        b'0cpu,device=a,core=0 usage=1.5e3,n=-9223372036854775808i,u=7u,ok=t,s="a\\"b" 1780000000000000000\n',
        b"3# note\r\nm\\ x,device=p\\,1 f\\==False 1780000000\r\nm,device=q v=.5\n",
    ]


def queries():
    from fleetward.errors import Invalid, LimitExceeded
    from fleetward.fleet.query import parse, terms

    def target(data):
        with suppress(Invalid, LimitExceeded):
            for term in terms(parse(data.decode(errors="replace"))):
                for value, is_number in (("1.2.3-rc1", False), ("a b", False), ("2.5", True)):
                    term.condition.accepts(value, is_number)

    return target, [
        b'thingName:pump-?* AND NOT (attributes.site:"a \\" b" OR group:north) -type:x',
        b"shadow.reported.version<1.10.2 && attributes.n:[1 TO 5.5e3} || attributes.m:(a OR b) !name:a\\:b",
        b"connectivity.connected:true connectivity.timestamp>=2026-01-01 shadow.name.a.desired.b:* a.x:a",
    ]


def expressions():
    from fleetward.models.expressions import interpreter, machine
    from fleetward.models.expressions.program import translate
    from fleetward.models.wires import ANY, BOOLEAN, FLOAT, PULSE, STRING
    from tests.models.test_expressions import NUMERIC

    inputs = {"x": FLOAT, "n": FLOAT, "yes": BOOLEAN, "word": STRING, "p": PULSE, "a": ANY}

    def target(data):
        try:
            program = translate(data.decode(errors="replace"), inputs)
        except ValueError:
            return
        # The compiled machine checks no index.
        assert len(program.code) <= machine.MAX_STEPS and len(program.registers) <= machine.REGISTERS
        with suppress(ValueError, ArithmeticError):  # a device's failure; Numba gives inf or NaN instead
            interpreter.run(program, [7.5, 6.0, True, " Pump ", {}, "3"], [True] * 6)

    texts = ['word.toUpper() + "a\\n" = a ? x.toString() : word.replaceAll("u", "")', "p and a > 1"]
    return target, [text.encode() for text in [*NUMERIC, *texts]]


def documents():
    from fleetward import models
    from fleetward.errors import Invalid, LimitExceeded

    def target(data):
        with suppress(Invalid, LimitExceeded):
            document = models.parse(data)
            models.Validation(document, {})
            models.to_yaml(document)

    def sample(block):
        entry = {"type": block.type, **{each.name: each.default or 1 for each in block.parameters}}
        entry["inputs"] = {port.name: "m" for port in block.inputs}
        return json.dumps({"name": "a", "blocks": {"m": {"type": "measurement", "metric": "v"}, "b": entry}})

    seeds = [file.read_bytes() for file in sorted(EXAMPLES.glob("*.yaml"))]
    seeds += [b"name: !!str a\nlayout: {a: {x: !!float 1, y: !!int 2}}\ndescription: !!bool true\n"]
    return target, seeds + [sample(block).encode() for block in models.catalogue()]


def stop_at(cpu_seconds):
    """libFuzzer's own limit counts the time that a busy machine gives to others."""
    while time.process_time() < cpu_seconds:
        time.sleep(1)
    os.kill(os.getpid(), signal.SIGUSR1)


def main():
    warnings.simplefilter("ignore", RuntimeWarning)  # whole numbers wrap, as they do when compiled
    watched = {
        "mqtt": ("mqtt.frames", "mqtt.packets", "mqtt.wire", "ingest."),
        "lines": ("ingest.",),
        "queries": ("fleet.query.",),
        "expressions": ("models.expressions.",),
        "documents": ("models.",),
    }[TARGET]
    root = Path(__file__).parents[2] / "src" / "fleetward"
    files = {".".join(file.relative_to(root).with_suffix("").parts): file for file in root.rglob("*.py")}
    # Numba cannot compile instrumented code.
    others = [
        f"fleetward.{name}".removesuffix(".__init__")
        for name, file in files.items()
        if not name.startswith(watched) or "@kernel" in file.read_text()
    ]
    others.remove("fleetward")
    with atheris.instrument_imports(include=["fleetward"], exclude=others):
        target, seeds = globals()[TARGET]()
    for number, seed in enumerate(seeds):
        (CORPUS / f"seed-{number}").write_bytes(seed)
        target(seed)  # compiles before the clock starts
    atheris.Setup([sys.argv[0], *sys.argv[3:]], target)
    threading.Thread(target=stop_at, args=[time.process_time() + SECONDS], daemon=True).start()
    atheris.Fuzz()


main()
