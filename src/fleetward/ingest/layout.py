"""Where a JSON record keeps its device, its time and its values."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from fleetward.errors import Invalid

#: The path of a payload that is no object.
BARE = "\0"


class Unread(Invalid):
    """Nothing in the message is meant to be a reading. It is worth a look, but not a disconnection."""


class Role:
    """What a field is. Plain numbers, which NumPy compares several times sooner than an enum's members."""

    SKIP = 0
    VALUE = 1
    QUOTED_VALUE = 2  # a value that counts as a number if its text is one
    TIME = 3
    AGE = 4
    DEVICE = 5
    EVENT_TYPE = 6
    ROWS = 7


class Layout(NamedTuple):
    """Fields are named by their dotted paths. The default is that of `devices/{name}/telemetry`."""

    mapping: str | None = None
    device_field: str | None = None
    time_field: str | None = "ts"
    age_field: str | None = "age"
    time_unit: str = "ms"
    timezone: str = "UTC"
    events: bool = False
    rows: str | None = None  # if set, this is the layout of the envelope around them
    values: str | None = None
    metric: str | None = None
    ignore: tuple[str, ...] = ()
    rename: tuple[tuple[str, str], ...] = ()
    quoted_numbers: bool = False

    @property
    def needs_time(self) -> bool:
        """A mapping that names a wrong field must not pass for one that goes by arrival."""
        return self.mapping is not None and (self.time_field or self.age_field) is not None

    def role(self, path: str) -> tuple[int, str]:
        """What the field at a path is and, for a value, its metric."""
        if self.rows:
            return {self.rows: Role.ROWS, self.device_field: Role.DEVICE}.get(path, Role.SKIP), ""
        if path.startswith(BARE):
            if self.metric is None:
                if self.mapping:
                    raise Invalid(
                        f"the payload is no JSON object, so mapping {self.mapping} must name its metric"
                    )
                raise Invalid('expected a JSON object such as {"temperature": 21.5}, or an array of them')
            return self._value(path.removeprefix(BARE).removeprefix("."))
        if path in (special := (self.device_field, self.age_field, self.time_field)):
            return (Role.DEVICE, Role.AGE, Role.TIME)[special.index(path)], ""
        if self.events:
            return Role.EVENT_TYPE if path == "type" else Role.SKIP, ""
        for pattern in self.ignore:
            if fnmatchcase(path, pattern) or fnmatchcase(path, pattern + ".*"):
                return Role.SKIP, ""
        if self.values is None:
            return self._value(path)
        if (path + ".").startswith(self.values + "."):
            return self._value(path[len(self.values) + 1 :] or ("" if self.metric else path))
        return Role.SKIP, ""

    def _value(self, path: str) -> tuple[int, str]:
        name = f"{self.metric}.{path}" if self.metric and path else self.metric or path
        return Role.QUOTED_VALUE if self.quoted_numbers else Role.VALUE, dict(self.rename).get(name, name)


TELEMETRY = Layout()
EVENTS = Layout(events=True)
POSTED_TELEMETRY = Layout(device_field="device")
POSTED_EVENTS = Layout(device_field="device", events=True)
