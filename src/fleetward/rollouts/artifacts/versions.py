"""The order of version names: numbers compare as numbers, and a pre-release comes before its release."""

import re

_PRE_RELEASES = {"dev": 0, "snapshot": 0, "a": 1, "alpha": 1, "b": 2, "beta": 2, "pre": 3, "rc": 4}
_RELEASE = re.compile(r"[vV]?([0-9]+(?:\.[0-9]+)*)(.*)")
_IN_FILE_NAME = re.compile(
    r"(?<![0-9.])[0-9]+(?:\.[0-9]+)+(?:[-.~]?(?:alpha|beta|dev|pre|rc)\.?[0-9]*)?(?![0-9a-z])"
)

Rank = tuple[list[int], int, list[tuple[int, int, str]]]


def rank(version: str) -> Rank | None:
    """A key that sorts older versions first, or None for a name with no order, such as a commit's hash."""
    match = _RELEASE.fullmatch(version.partition("+")[0])
    if not match or re.fullmatch(r"(?=.*[a-f])[0-9a-f]{7,}", version):
        return None
    numbers = [int(number) for number in match[1].split(".")]
    while numbers and numbers[-1] == 0:
        numbers.pop()
    words = re.findall(r"[0-9]+|[a-z]+", match[2].lower())
    rest = [(1, int(word), "") if word.isdigit() else (0, _PRE_RELEASES.get(word, 5), word) for word in words]
    # A lone letter is a later build (1.0.2b), while a letter and a number is a pre-release (1.0.2b1).
    early = bool(words) and words[0] in _PRE_RELEASES and (len(words[0]) > 1 or len(words) > 1)
    return numbers, -1 if early else 0, rest


def in_file_name(filename: str) -> str | None:
    """The version in a name such as `pump-1.4.2.swu`, if it holds exactly one."""
    found = _IN_FILE_NAME.findall(filename.lower())
    return found[0] if len(found) == 1 else None
