import json
import random

import pytest

from fleetward.errors import Invalid, LimitExceeded
from fleetward.models import Document, build, check, parse, to_yaml
from fleetward.models.document import read_data, write_data
from fleetward.times import MINUTE, SECOND

TEXT = """\
name: überhitzt 🔥
devices: {group: pumps}
blocks:
  temperature: {type: measurement, metric: temperature}
  smooth: {type: average, window: 5m, inputs: {value: temperature}}
  hot: {type: threshold, value: 1e2, duration: 30, inputs: {value: smooth}}
  off: {type: selector, values: [on, no, 007], otherwise: "1e3", inputs: {input1: hot}}
"""


def faults(blocks, arguments=None, **rest):
    return [
        str(fault) for fault in check(Document(name="m", blocks=read_data(blocks, ""), **rest), arguments)
    ]


def test_a_model_knows_what_it_needs():
    model = build(parse(TEXT))
    assert [channel.name for channel in model.reads] == ["temperature"]
    assert (model.selections, model.warm_up) == ({"": {"group": "pumps"}}, 5 * MINUTE + 30 * SECOND)


def test_words_stay_text():
    assert parse(TEXT).blocks["off"].values == ["on", "no", "007"]


@pytest.mark.parametrize(
    "saved",
    [
        to_yaml(parse(TEXT)),
        json.dumps(parse(TEXT).model_dump(), indent="\t"),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
    ],
    ids=["written", "json with tabs", "from notepad", "utf-16"],
)
def test_every_way_of_saving_gives_the_same_document(saved):
    assert parse(saved) == parse(TEXT)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "m.yaml is not a model"),
        ("name: a\nblocks:\n  x: {type: and}\n  x: {type: or}", "line 4: 'x' appears twice"),
        ("name: a\nblocks:\n\tx: 1", "line 3: YAML is indented with spaces"),
        ("[" * 10_000, "nesting"),
        ("name: a\n---\nname: b", "line 2: a second document"),
        ("```yaml\nname: a", "line 1: found character .* in '```yaml'"),
        ("name: &a a\ndescription: *a", "line 2: YAML aliases are not allowed"),
        ("name: !!python/object/apply:os.getcwd []", "line 1: a model cannot use YAML tags"),
        ("name: !!bool maybe", "line 1: a model cannot use YAML tags"),
        ("name: a\nblock: {}\nblocks: {x: 3}", "blocks.x: should be a mapping.*block: is not a known key"),
        ("name: a\n# 5 °C".encode("cp1252"), "line 2: not UTF-8"),
        ('{"name": "a", "builderModel": {}}', "fleetward model import"),
    ],
)
def test_a_file_that_is_no_document_says_why(text, message):
    with pytest.raises(Invalid, match=message):
        parse(text, "m.yaml")


@pytest.mark.parametrize("text", ["[" * 500, "#" * 600_000])
def test_limits(text):
    with pytest.raises(LimitExceeded):
        parse(text)


def test_all_faults_are_found_at_once_by_block_and_port():
    found = faults("""
    a: {type: measurment, metric: t}
    b: {type: average, windw: 10, inputs: {value: a}}
    c: {type: threshold, value: warm, inputs: {valeu: b}}
    d: {type: delta, inputs: {value: c.crossed, reset: c.crosed}}
    e: {type: average, window: 0, inputs: {value: nothing}}
    f: {type: and}
    g: {type: exponential_average, inputs: {value: b}}
    """)
    assert sorted(found) == [
        "block a: 'measurment' is not a type; did you mean measurement?",
        "block b, parameter windw: is unknown; did you mean window?",
        "block c, input valeu: threshold has no such input; did you mean value?",
        "block c, input value: needs a wire",
        "block c, parameter value: should be a valid number, unable to parse string as a number, not 'warm'",
        "block d, input reset: c has no output 'crosed'; did you mean crossed?",
        "block d, input value: takes a float, and c.crossed is a pulse",
        "block e, input value: there is no block 'nothing'; the blocks are a, b, c, d, e, f, g",
        "block e, parameter window: must be a millisecond or longer",
        "block f: needs a wire on at least one input",
        "block g: give either alpha or half_life",
    ]


def test_a_cycle_is_shown():
    [fault] = faults("{a: {type: delta, inputs: {value: b}}, b: {type: delta, inputs: {value: a}}}")
    assert fault == "block b, input value: the wires form a cycle: a → b → a"


def test_a_model_may_not_read_what_it_writes():
    [fault] = faults(
        "{a: {type: measurement, metric: t}, b: {type: write_measurement, metric: t, inputs: {value: a}}}"
    )
    assert fault.startswith("block b: writes the measurement t, which this model also reads")


def test_a_type_is_followed_through_blocks_that_pass_it_on():
    [fault] = faults("""
    text: {type: constant, value: hello}
    gate: {type: gate, inputs: {value: text}}
    sum: {type: integral, inputs: {value: gate}}
    """)
    assert fault == "block sum, input value: takes a float, and gate.value is a string"


def test_templates():
    blocks = (
        "{a: {type: measurement, metric: $metric}, b: {type: average, window: $span, inputs: {value: a}}}"
    )
    parameters = {"metric": {"type": "text"}, "span": {"type": "duration", "optional": True}}
    assert faults(blocks, {"metric": "t"}, parameters=parameters) == []
    assert faults(blocks, {"span": "soon", "other": 1}, parameters=parameters) == [
        "parameter other: the model has no such parameter",
        "parameter metric: needs a value",
        "parameter span: 'soon' is not a duration; use seconds, or text such as 90s, 5m, 1h30m or 7d",
    ]
    assert faults(blocks, parameters={"metric": {"type": "text", "attribute": "m"}}) == [
        "block a, parameter metric: must be the same for every device",
        "block b, parameter window: $span is not among the model's parameters",
    ]
    document = Document(name="m", blocks=read_data(blocks, ""), parameters=parameters)
    assert build(document, {"metric": "t", "span": "2m"}).warm_up == 2 * MINUTE


def test_any_text_is_read_back_as_written_and_emoji_stay_readable():
    chance = random.Random(0)
    pieces = ["🔥", "\\", "\\U0001F525", "\\ud83d", "\\udd25", "U", "é", " ", "\n", "'", '"', "#", ": ", "1"]
    for _ in range(500):
        text = "".join(chance.choices(pieces, k=chance.choice([1, 2, 4, 80])))
        data = {"a": text, "b": {text: [text]}}
        written = write_data(data, compact=chance.random() < 0.5)
        assert read_data(written, "f") == data
        assert written.count("🔥") == 3 * text.count("🔥")
        assert read_data(json.dumps({"a": text}), "f") == {"a": text}


def test_a_broken_escape_in_json_is_refused_with_its_line():
    with pytest.raises(Invalid, match="f line 2: "):
        read_data('{\n"a": "\\ud8zz\\udczz"}', "f")
