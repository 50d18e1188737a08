"""The latest outputs that went nowhere: all of a model under test, and the dropped actions of any."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import msgspec
import numpy as np

from fleetward import models
from fleetward.models import Action, Effects, Model
from fleetward.readings import Kind

#: For each model. Readings are kept apart from actions, so that they do not crowd them out.
KEPT_LINES = 2_000


class Line(NamedTuple):
    time: int
    device: int
    block: str
    kind: str
    name: str
    value: Any
    dropped: str | None = None


def describe(action: Action, dropped: str | None = None) -> Line:
    what: tuple[str, str, Any]
    match action:
        case models.RaiseAlarm():
            what = "alarm", action.name, {"severity": action.severity, "message": action.message}
        case models.ClearAlarm():
            what = "clear", action.name, None
        case models.SendCommand():
            what = "command", action.name, action.parameters
        case models.WriteShadow():
            what = "shadow", action.section, action.patch
        case models.WriteAttributes():
            what = "attribute", "", action.patch
        case models.Notify():
            what = "notification", action.subject, action.text
        case models.Log():
            what = "log", action.tag, action.text
    return Line(action.time, action.device, action.block, *what, dropped)


def written_names(model: Model) -> dict[str, str]:
    """The name of what each output block writes."""
    return {node.name: node.block.target().name for node in model.nodes if hasattr(node.block, "target")}


def rows_of(effects: Effects, names: Iterable[str]) -> np.ndarray:
    """A mask of the readings that these models wrote."""
    wanted = set(names)
    return np.array([output.model in wanted for output in effects.outputs], np.bool_)[effects.output]


class Journal(msgspec.Struct):
    readings: list[Line] = []
    actions: list[Line] = []
    dropped: int = 0
    #: The devices and names of the alarms that a model under test would have open.
    open: set[tuple[int, str]] = set()

    def add_journal(self, other: "Journal", has: Callable[[int], bool]) -> None:
        """Takes over what concerns some devices. The count goes with device 0."""
        for own, more in (self.readings, other.readings), (self.actions, other.actions):
            own += (line for line in more if has(line.device))
            own.sort(key=lambda line: line.time)
            del own[:-KEPT_LINES]
        self.open |= {key for key in other.open if has(key[0])}
        self.dropped += other.dropped * has(0)

    def add_action(self, action: Action, dropped: str | None = None) -> None:
        if isinstance(action, models.RaiseAlarm):
            self.open.add((action.device, action.name))
        elif isinstance(action, models.ClearAlarm):
            if (action.device, action.name) not in self.open:
                return
            self.open.remove((action.device, action.name))
        self.dropped += dropped is not None
        self.actions.append(describe(action, dropped))
        del self.actions[:-KEPT_LINES]

    def add_readings(self, model: Model, effects: Effects) -> None:
        rows = np.flatnonzero(rows_of(effects, [model.name]))[-KEPT_LINES:]
        names, readings = written_names(model), effects.readings[rows]
        texts = [None] * len(rows) if readings.text is None else readings.text.to_pylist()
        columns = readings.time, readings.device, effects.output[rows], readings.kind, readings.value
        for text, time, device, output, kind, value in zip(
            texts, *(each.tolist() for each in columns), strict=True
        ):
            block = effects.outputs[output].block
            if kind == Kind.EVENT:
                self.readings.append(
                    Line(time, device, block, "event", names[block], msgspec.json.decode(text))
                )
            else:
                self.readings.append(Line(time, device, block, "measurement", names[block], value))
        del self.readings[:-KEPT_LINES]
