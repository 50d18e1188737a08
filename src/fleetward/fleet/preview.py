"""What a selection would pick, and what looks wrong with its lists."""

from itertools import chain, islice
from typing import NamedTuple
from weakref import WeakKeyDictionary

import pyarrow as pa
from pydantic import Field
from pyroaring import AbstractBitMap

from fleetward.files import is_name_header
from fleetward.fleet.listings import Listing, NameSet
from fleetward.fleet.names import Directory
from fleetward.fleet.near_misses import NearMisses, loosen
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


class _Strangers(NamedTuple):
    """The names of a set that were unknown while it held `registered`. Some may have registered since."""

    registered: AbstractBitMap
    names: list[str]
    loose: pa.Int64Array
    #: The places of those that nearly match one of the ids below `checked`.
    close: list[int]
    checked: int


class Previewer:
    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self.near_misses = NearMisses(directory)
        self._strangers = WeakKeyDictionary[NameSet, _Strangers]()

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
        parts = list(filter(None, view.contents(names)))
        return self.report(
            parts[0] if len(parts) == 1 else Listing.of(chain(*(part.names for part in parts))), suspects
        )

    def report(self, listing: Listing, suspects: AbstractBitMap | None = None) -> ListReport:
        """Near misses are looked for among `suspects`, or else among all devices that are not listed."""
        parts = self._strangers_of(listing.whole), self._strangers_of(listing.added)
        unknown = self._directory.unknown(listing.join(*(part.names for part in parts)))
        close = self._directory.unknown(
            listing.join(*(map(part.names.__getitem__, part.close) for part in parts))
        )
        registered = listing.registered(self._directory)
        pairs = self.near_misses.find(
            list(close), self._directory.all() - registered if suspects is None else suspects
        )
        return ListReport(
            count=len(listing),
            unknown_count=len(listing) - len(registered),
            unknown=list(islice(unknown, SHOWN)),
            near_miss_count=len(pairs),
            near_misses=[
                NearMiss(listed=listed, device=self._directory.name_of(device) or "")
                for listed, device in pairs[:SHOWN]
            ],
        )

    def _strangers_of(self, names: NameSet) -> _Strangers:
        """Only the deletion of a listed device has all the names looked at again."""
        registered, found = names.registered(self._directory), self._strangers.get(names)
        if found is None or not found.registered <= registered:
            unknown = list(self._directory.unknown(names.names)) if len(registered) < len(names.names) else []
            # Some may have registered while they were being looked at.
            found = _Strangers(
                registered | names.registered(self._directory), unknown, loosen(unknown), [], 0
            )
        if found.names:
            checked = len(self.near_misses.keys())
            close = sorted({*found.close, *self.near_misses.close_to_any(found.loose, found.checked)})
            found = found._replace(close=close, checked=checked)
        self._strangers[names] = found
        return found


def problems(report: ListReport, what: str) -> list[str]:
    """Signs that a list was damaged on its way, and so misses the devices that it was meant to hold."""
    if report.count == 0 or (report.count == len(report.unknown) == 1 and is_name_header(report.unknown[0])):
        return [f"{what} is empty"]
    if not report.near_misses:
        return []
    pairs = ", ".join(f"{miss.listed!r} for {miss.device!r}" for miss in report.near_misses[:5])
    more = f" and {report.near_miss_count - 5:,} more" if report.near_miss_count > 5 else ""
    return [f"{what} has unknown names that nearly match devices: {pairs}{more}; correct those names"]
