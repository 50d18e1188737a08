"""The one way to say "which devices"."""

from typing import Any, Self

from pydantic import Field, model_validator

from fleetward.values import Value


def _several(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


class Names(Value):
    """Device names, registered or not. Text alone names a stored list, and an array alone holds names."""

    lists: tuple[str, ...] = ()
    names: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: Any) -> Any:
        if isinstance(given, str):
            return {"lists": [given]}
        return {"names": given} if isinstance(given, list | tuple) else given


class Selection(Value):
    """The devices that match the query, are in one of the groups or are included, less those excluded.

    Short forms: text alone is a query; `group` gives one group; `device` or `devices` include names.
    """

    query: str | None = Field(None, description="`*` selects every device.")
    groups: tuple[str, ...] = ()
    include: Names | None = None
    exclude: Names | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: Any) -> Any:
        if isinstance(given, str):
            return {"query": given}
        if not isinstance(given, dict):
            return given
        given = dict(given)
        for short, full in (("group", "groups"), ("device", "include"), ("devices", "include")):
            if (value := given.pop(short, None)) is not None:
                if given.get(full):
                    raise ValueError(f"give {short} or {full}, not both")
                given[full] = _several(value)
        return given | {"groups": _several(given.get("groups") or ())}

    @model_validator(mode="after")
    def _require_devices(self) -> Self:
        if self.query is not None and not self.query.strip():
            raise ValueError("the query is empty; write * for every device")
        if self.query is None and not self.groups and self.include in (None, Names()):
            raise ValueError(
                "say which devices: give a query (* for every device), a group or names to include"
            )
        return self

    @property
    def lists(self) -> list[str]:
        return [name for side in (self.include, self.exclude) if side for name in side.lists]
