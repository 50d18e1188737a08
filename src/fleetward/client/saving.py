"""Saves a download."""

from collections.abc import Iterable
from pathlib import Path

from fleetward.errors import Invalid


def save(chunks: Iterable[bytes], file: str | Path) -> None:
    """A download that is refused or breaks off leaves the file as it was, and no part that looks whole."""
    target = Path(file)
    try:
        if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
            with target.open("wb") as opened:
                opened.writelines(chunks)
        else:
            _replace(target.resolve(), chunks)
    except OSError as error:
        raise Invalid(f"cannot write {file}: {error.strerror}") from None


def _replace(target: Path, chunks: Iterable[bytes]) -> None:
    partial = target.with_name(f"{target.name}.partial")
    try:
        with partial.open("wb") as opened:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            opened.writelines(chunks)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
