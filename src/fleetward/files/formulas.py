"""Keeps text from running as a formula when a spreadsheet opens an export.

Such text is written after an apostrophe. So is text that only looks guarded already, which makes
taking one apostrophe off again exact. The patterns suit both `re` and Arrow.
"""

RISKY = r"^('*[=+\-@\t\r])"
GUARD = r"'\1"
GUARDED = r"^'('*[=+\-@\t\r])"
UNGUARD = r"\1"
