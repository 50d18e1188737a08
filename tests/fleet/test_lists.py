import random
import re
import unicodedata
from contextlib import closing, suppress

from sqlalchemy import text

from fleetward.fleet import Fleet, lists
from fleetward.fleet.near_misses import loosen
from fleetward.storage import Layout, Storage, migrations


def loose(name):
    name = unicodedata.normalize("NFKC", name).casefold().replace("\u200b", "")
    name = re.sub(r"^([0-9]+)\.0+$", r"\1", re.sub("[-_ \u2013]+", "-", name).removeprefix("'"))
    return re.sub("[0-9]+", lambda digits: str(int(digits[0])), name)


def test_names_are_loosened_together_as_each_is_alone():
    draw = random.Random(1)
    names = [
        "".join(draw.choices("aAäÄ001.-_ '\u2013\u200b\uff11", k=draw.randint(1, 5))) for _ in range(5_000)
    ]
    assert loosen(names).to_pylist() == [hash(loose(name)) for name in names]


def test_a_list_and_its_report_always_equal_a_plain_list(any_rig, monkeypatch):
    monkeypatch.setattr(lists, "MOST_EDITS", 6)
    rig, draw, plain, registered = any_rig, random.Random(2), [], set()
    pool = [f"{stem}{number}" for stem in ("d", "D", "d0") for number in range(8)]
    rig.run(rig.fleet.lists.save, "l", [])

    def abandoned(tx, verb, names):
        getattr(rig.fleet.lists, verb)(tx, "l", names)
        raise KeyError

    for _ in range(120):
        names, verb = draw.choices(pool, k=3), draw.choice(["add", "remove"] * 5 + ["save"])
        with suppress(KeyError):
            rig.run(abandoned, draw.choice(["add", "remove", "save"]), draw.choices(pool, k=3))
        saved = rig.run(getattr(rig.fleet.lists, verb), "l", names)
        kept = [name for name in plain if name not in names]
        plain = list(dict.fromkeys({"add": plain + names, "remove": kept, "save": names}[verb]))
        if (device := draw.choice(pool)) in registered:
            rig.run(rig.fleet.devices.delete, rig.fleet.names.ids_of([device]))
        else:
            rig.add(device)
        registered ^= {device}
        if draw.random() < 0.1:
            rig.restart()
        assert (saved.count, rig.fleet.lists.names("l")) == (len(plain), plain)
        assert rig.select(include="l") == registered.intersection(plain)
        report = rig.fleet.selections.report(rig.fleet.lists.content("l"))
        unknown = [name for name in plain if name not in registered]
        assert (report.unknown, report.unknown_count) == (unknown, len(unknown))
        assert {miss.device for miss in report.near_misses} == {
            name for name in registered.difference(plain) if loose(name) in map(loose, unknown)
        }


def test_lists_of_format_2_keep_their_names(tmp_path, database):
    layout = Layout(tmp_path, database)
    engine = layout.open_state()
    migrations.upgrade(engine, tmp_path, to=2)
    with engine.begin() as db:
        db.execute(text("INSERT INTO device_lists VALUES ('l', 'Held', NULL, 2, 5, 1, 1, 'ab', 'b\na')"))
    engine.dispose()
    with closing(Storage(layout)) as storage:
        stored = Fleet(storage).lists
        saved = storage.state.run(lambda tx: stored.add(tx, "l", ["a", "c"]))
        assert (saved.description, saved.version, saved.count) == ("Held", 6, 3)
        assert Fleet(storage).lists.names("l") == ["b", "a", "c"]
