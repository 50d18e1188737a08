"""Checks a device name where it stands in a file, so that the error can name its line."""

import re

from fleetward.files.source import Source, shown

_NAME = re.compile(r"(?! )[^/+#\x00-\x1f\x7f-\x9f]{1,128}(?<! )")
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+\d+")


def is_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text) or _ROUNDED.fullmatch(text))


def checked_name(source: Source, name: str, line: int | None) -> str:
    if _NAME.fullmatch(name):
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
