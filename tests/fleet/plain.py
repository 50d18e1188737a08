"""A fleet in plain dictionaries, and random queries that come with an obvious test of a device."""

import re
from copy import deepcopy
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

NAMES = [f"{kind}{number}" for kind in ("pump", "Pump-", "valve ") for number in range(12)]
VALUES = [0, 1, 2.0, 2.5, -3, 10, "2", "2.0", "10", "007", "a", "A", "ab", "b a", "Ab  b", "é", "", True]
FIELDS = [
    "attributes.x",
    "attributes.y",
    "attributes.y.x",
    "shadow.reported.x",
    "shadow.name.n.desired.y",
    "facts.f",
]
WORDS = ["0", "1", "2", "2.0", "2.5", "-3", "10", "007", "a", "AB", "b", "É", "true", "pump1", "valve"]
PATTERNS = ["*", "a*", "1*", "2*", "*b", "?", "?b", "*.*", "p*1", "pump*", "pump-1?"]
NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")


@dataclass
class PlainFleet:
    #: The document of each device, whose nested keys are the fields of the query language.
    devices: dict = field(default_factory=dict)
    #: A set of names for a static group, or the test of a dynamic one.
    groups: dict = field(default_factory=dict)
    parents: dict = field(default_factory=dict)
    lists: dict = field(default_factory=dict)

    def copy(self):
        return deepcopy(self)

    def values(self, name, wanted):
        def walk(value, path):
            if isinstance(value, dict):
                return [leaf for key, item in value.items() for leaf in walk(item, [*path, key])]
            return (value if isinstance(value, list) else [value]) if ".".join(path) == wanted else []

        return [
            str(leaf).lower() if isinstance(leaf, bool) else leaf
            for leaf in walk(self.devices[name], [])
            if leaf is not None
        ]

    def in_group(self, name, group):
        members = self.groups[group]
        if callable(members):
            return members(self, name)
        return name in members or any(
            self.in_group(name, child) for child, parent in self.parents.items() if parent == group
        )


def merge(document, patch):
    for key, value in patch.items():
        if isinstance(value, dict):
            if not isinstance(document.get(key), dict):
                document[key] = {}
            merge(document[key], value)
        else:
            document[key] = value


def random_patch(draw, depth=0):
    def value():
        kind = draw.random()
        if kind < 0.15 and not depth:
            return random_patch(draw, 1)
        return None if kind < 0.3 else draw.sample(VALUES, 3) if kind < 0.45 else draw.choice(VALUES)

    return {key: value() for key in draw.sample("xy", draw.randint(1, 2))}


def words(value):
    return value.lower().split() if isinstance(value, str) else [f"{value:g}"]


def random_condition(draw):
    kind = draw.randrange(5)
    if kind == 0:
        word = draw.choice(WORDS)
        twins = {"2", "2.0"} if word in ("2", "2.0") else {word.lower()}
        number = float(word) if NUMBER.fullmatch(word) else None
        return (
            word,
            lambda value: (
                value in twins or word.lower() in words(value) if isinstance(value, str) else value == number
            ),
        )
    if kind == 1:
        pattern = draw.choice(PATTERNS)
        return (
            pattern,
            lambda value: pattern == "*" or any(fnmatchcase(word, pattern) for word in words(value)),
        )
    if kind == 2:
        low, high = draw.choice([-3, 0, 1, 2]), draw.choice([1, 2.5, 10, 11])
        return (
            f"{{{low} TO {high}]",
            lambda value: bool(NUMBER.fullmatch(str(value))) and low < float(value) <= high,
        )
    if kind == 3:
        low, high = draw.choice(["1x", "a", "ab"]), draw.choice(["a", "ab", "pump3"])
        return f"[{low} TO {high}}}", lambda value: low <= " ".join(words(value)) < high
    return '"ab B"', lambda value: words(value) == ["ab", "b"]


def random_query(draw, groups, depth=0):
    """The text of a query, and a function of a `PlainFleet` and a name that says whether it matches."""
    kind = draw.randrange(6 if depth < 2 else 3)
    if kind == 0 and groups:
        group = draw.choice(groups)
        return f"thingGroupNames:{group}", lambda fleet, name: fleet.in_group(name, group)
    if kind < 3:
        wanted = draw.choice([*FIELDS, "thingName", "thingTypeName"])
        texts, tests = zip(*(random_condition(draw) for _ in range(draw.choice([1, 1, 5]))), strict=True)
        text = texts[0] if len(texts) == 1 else f"({' OR '.join(texts)})"
        return f"{wanted}:{text}", lambda fleet, name: any(
            accepts(value) for accepts in tests for value in fleet.values(name, wanted)
        )
    left, one = random_query(draw, groups, depth + 1)
    if kind == 3:
        return f"NOT {left}", lambda fleet, name: not one(fleet, name)
    right, other = random_query(draw, groups, depth + 1)
    if kind == 4:
        return f"({left} {right})", lambda fleet, name: one(fleet, name) and other(fleet, name)
    return f"({left} OR {right})", lambda fleet, name: one(fleet, name) or other(fleet, name)
