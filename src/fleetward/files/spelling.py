"""The rule for device names, and its check of one in a file, whose error names the line."""

import re

from fleetward.files.source import Source, shown

MAX_NAME_LENGTH = 128
NOT_IN_NAMES = r"/+#\x00-\x1f\x7f-\x9f\ud800-\udfff"
NAME = re.compile(rf"(?!\s)[^{NOT_IN_NAMES}]{{1,{MAX_NAME_LENGTH}}}(?<!\s)")

_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+\d+")


def is_name(text: str) -> bool:
    return bool(NAME.fullmatch(text) or _ROUNDED.fullmatch(text))


def checked_name(source: Source, name: str, line: int | None) -> str:
    if NAME.fullmatch(name):
        return name
    if not name:
        raise source.invalid("the device name is missing", line)
    if _ROUNDED.fullmatch(name):
        problem = (
            "is a long name that a spreadsheet has rounded; format the column as text and enter it again"
        )
    else:
        problem = "is not a device name, which has up to 128 characters and no /, +, # or control characters"
    raise source.invalid(f"{shown(name)} {problem}", line)
