"""Checks one signature: `python -m fleetward.agent.verify SHA256 SIGNATURE KEY_FILE…`.

It is a process of its own because the library that it needs is a quarter of the agent's memory, and is
wanted for a moment in each update.
"""

import sys
from pathlib import Path

from fleetward import signatures
from fleetward.errors import Invalid


def main(sha256: str, signature: str, *files: str) -> str | None:
    """Returns what is wrong, if anything is."""
    unreadable = ""
    for file in files:
        try:
            if signatures.is_valid(signatures.load_public(Path(file).read_bytes()), sha256, signature):
                return None
        except (Invalid, OSError) as error:
            unreadable += f"; {file}: {error}"
    return f"the artifact is not signed by a key that this device trusts{unreadable}"


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
