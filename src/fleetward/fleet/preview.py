"""What a selection would pick, and what looks wrong with its lists."""

from itertools import chain

from pydantic import Field
from pyroaring import AbstractBitMap

from fleetward.files import is_name_header
from fleetward.fleet.names import Directory
from fleetward.fleet.near_misses import NearMisses
from fleetward.fleet.selection import Names, Selection
from fleetward.fleet.sets import page
from fleetward.fleet.views import View
from fleetward.values import Value

#: How many names of each kind a report shows.
SHOWN = 100


class NearMiss(Value):
    listed: str
    device: str


class ListReport(Value):
    count: int
    unknown_count: int = Field(description="Listed names that are not registered. They count once they are.")
    unknown: list[str]
    near_miss_count: int
    near_misses: list[NearMiss] = Field(description="Devices that an unknown name probably means.")


class Preview(Value):
    count: int
    excluded: int = Field(description="Devices that would be selected but for the exclude list.")
    sample: list[str]
    excluded_sample: list[str]
    include: ListReport | None
    exclude: ListReport | None
    problems: list[str] = Field(description="Reasons not to act on the selection as it is.")


class Previewer:
    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self.near_misses = NearMisses(directory)

    def preview(self, view: View, selection: Selection, sample: int) -> Preview:
        candidates = view.candidates(selection)
        selected = candidates - view.listed(selection.exclude)
        exclude = self._report(view, selection.exclude, selected)
        return Preview(
            count=len(selected),
            excluded=len(candidates) - len(selected),
            sample=list(filter(None, self._directory.names_of(page(selected, sample)))),
            excluded_sample=list(filter(None, self._directory.names_of(page(candidates - selected, sample)))),
            include=self._report(view, selection.include, view.among - candidates),
            exclude=exclude,
            problems=problems(exclude, "the exclude list") if exclude else [],
        )

    def _report(self, view: View, names: Names | None, suspects: AbstractBitMap) -> ListReport | None:
        if names is None:
            return None
        return self.report(
            list(dict.fromkeys(chain(*(part.names for part in view.contents(names))))), suspects
        )

    def report(self, names: list[str], suspects: AbstractBitMap) -> ListReport:
        unknown = [
            name for name, device in zip(names, self._directory.ids_of(names), strict=True) if not device
        ]
        pairs = self.near_misses.find(unknown, suspects)
        return ListReport(
            count=len(names),
            unknown_count=len(unknown),
            unknown=unknown[:SHOWN],
            near_miss_count=len(pairs),
            near_misses=[
                NearMiss(listed=listed, device=self._directory.name_of(device) or "")
                for listed, device in pairs[:SHOWN]
            ],
        )


def problems(report: ListReport, what: str) -> list[str]:
    """Signs that a list was damaged on its way, and so misses the devices that it was meant to hold."""
    if report.count == 0 or (report.count == report.unknown_count == 1 and is_name_header(report.unknown[0])):
        return [f"{what} is empty"]
    if not report.near_misses:
        return []
    pairs = ", ".join(f"{miss.listed!r} for {miss.device!r}" for miss in report.near_misses[:5])
    more = f" and {report.near_miss_count - 5:,} more" if report.near_miss_count > 5 else ""
    return [f"{what} has unknown names that nearly match devices: {pairs}{more}; correct those names"]
