"""Resolves selections, and keeps what they refer to from being deleted."""

from collections.abc import Callable, Iterable, Sequence

from pyroaring import AbstractBitMap, BitMap

from fleetward.errors import Conflict, Invalid, NotFound
from fleetward.fleet import holds
from fleetward.fleet.changes import Change, GroupChange, ListChanged, Part
from fleetward.fleet.explain import Explanation, explain
from fleetward.fleet.group_tree import names_group
from fleetward.fleet.listings import Listing
from fleetward.fleet.names import check_device_names, is_device_name, pairs_by_name
from fleetward.fleet.preview import ListReport, Preview, Previewer, problems
from fleetward.fleet.query import Term, parse, terms
from fleetward.fleet.query.fields import GROUP_FIELD, resolve_field
from fleetward.fleet.rows import reading
from fleetward.fleet.selection import Names, Selection
from fleetward.fleet.sets import id_set, union
from fleetward.fleet.sources import source_of, sources_of
from fleetward.fleet.views import FleetView, Views
from fleetward.storage import Reader, Storage, Transaction


class Selections:
    def __init__(self, storage: Storage, views: Views) -> None:
        self._storage = storage
        self._views = views
        self._lists = views.lists
        self.previewer = Previewer(views.directory)

    def resolve(self, selection: Selection) -> BitMap:
        return self._views.ask(lambda view: view.select(selection))

    def matching(self, tx: Reader, selection: Selection, ids: Iterable[int]) -> BitMap:
        """Those of the devices that are selected, counting the changes of `tx` itself."""
        return self.matcher(tx, ids)(selection)

    def matcher(self, tx: Reader, ids: Iterable[int]) -> Callable[[Selection], BitMap]:
        """`matching` for several selections, which reads the devices once."""
        return self._views.within(tx, id_set(ids)).select

    def affects(self, tx: Reader, selection: Selection, change: Change) -> bool:
        """False only if the change cannot have moved a device into or out of the selection."""
        if not change.devices:
            return False
        if change.parts & (Part.CREATED | Part.DELETED):
            return True
        if isinstance(change, ListChanged):
            return change.name in selection.lists
        used = self._terms(tx, selection)
        if isinstance(change, GroupChange):
            named = [term for term in used if term.field == GROUP_FIELD]
            return any(
                name in selection.groups or any(names_group(term, name) for term in named)
                for name in change.affected
            )
        fields = {term.field for term in used} - {GROUP_FIELD}
        return any(source.part & change.parts for field in fields for source in sources_of(field))

    def fields(self, tx: Reader, selection: Selection) -> set[str]:
        """The query fields on which the selection depends, also through dynamic groups."""
        return {term.field for term in self._terms(tx, selection) if term.field is not None}

    def _terms(self, tx: Reader, selection: Selection) -> list[Term]:
        """Those of the query, and of every dynamic group that the selection depends on."""
        used = [] if selection.query is None else list(terms(parse(selection.query)))
        if selection.groups or any(term.field == GROUP_FIELD for term in used):
            tree = self._views.groups.tree(tx)
            named = [name for term in used if term.field == GROUP_FIELD for name in tree.named_by(term)]
            for name in tree.in_order([*named, *(name for name in selection.groups if name in tree.groups)]):
                if (query := tree.groups[name].query) is not None:
                    used += terms(parse(query))
        return used

    def split(self, devices: AbstractBitMap, by: str) -> dict[str, BitMap]:
        """A device is under each value that it has, or under the empty text. Ordered by value."""
        field = resolve_field(by, self._views.fields)

        def find(view: FleetView) -> dict[str, BitMap]:
            if field == GROUP_FIELD:
                return {
                    name: BitMap(found & devices) for name, found in view.members(view.tree.groups).items()
                }
            return view.edition(source_of(field)).split(field, devices)

        sets = self._views.ask(find)
        sets[""] = BitMap(devices) - union(found for value, found in sets.items() if value)
        return {value: sets[value] for value in sorted(sets) if sets[value]}

    def check(self, selection: Selection, tx: Reader | None = None) -> None:
        for side in (selection.include, selection.exclude):
            check_device_names(side.names if side else ())
        with reading(self._storage, tx) as db:
            self._views.within(db, BitMap()).check(selection)

    def preview(self, selection: Selection, sample: int = 10) -> Preview:
        self.check(selection)
        return self._views.ask(lambda view: self.previewer.preview(view, selection, sample))

    def require_safe(self, selection: Selection) -> Preview:
        """Refuses a selection whose exclude list would not do what it was surely meant to."""
        preview = self.preview(selection)
        if preview.problems:
            raise Invalid("; ".join(preview.problems), preview=preview.model_dump())
        return preview

    def resolve_safely(self, selection: Selection, expected: int | None = None) -> BitMap:
        """For acting on the devices. `expected` is the count that the user saw and agreed to."""
        if selection.exclude is not None:
            self.require_safe(selection)
        selected = self.resolve(selection)
        if expected is not None and len(selected) != expected:
            raise Conflict(
                f"the selection now holds {len(selected):,} devices, not {expected:,}; nothing was done",
                count=len(selected),
            )
        return selected

    def require_registered(self, selection: Selection) -> None:
        """Refuses a selection that includes names which no device has."""
        if selection.include and (report := self.preview(selection).include) and report.unknown:
            hints = "".join(f"; {miss.listed!r} may mean {miss.device!r}" for miss in report.near_misses[:3])
            raise NotFound(
                f"no device is named {report.unknown[0]!r} ({report.unknown_count:,} unknown in all){hints}; "
                "register them first, or use a list, which may hold such names",
                report=report.model_dump(),
            )

    def check_replacement(self, name: str, names: Sequence[str]) -> None:
        """A list that is in use may be what excludes devices, so it is not replaced by a damaged one."""
        if users := self._lists.users(name):
            check_device_names(names)
            new, directory = Listing.of(names), self._views.directory
            dropped = self._lists.content(name).registered(directory) - new.registered(directory)
            report = self.previewer.report(new, dropped)
            if found := problems(report, "the new list"):
                raise Invalid(f"{found[0]}. It is used by {users[0]}; to take names off it, remove them")

    def report(self, listing: Listing) -> ListReport:
        """Which of the names are unknown, and which devices they probably mean."""
        return self.previewer.report(listing)

    def explain(self, selection: Selection, name: str) -> Explanation:
        with self._storage.state.read() as db:
            found = pairs_by_name.one(db, name) if is_device_name(name) else []
            view = self._views.within(db, BitMap(device for device, _ in found))
            return explain(view, self._lists, selection, name)

    def hold(self, tx: Transaction, owner: str, selection: Selection) -> None:
        """`owner` reads like `rollout fw-2`. This takes the place of what it held before."""
        self.check(selection, tx)
        groups = list(selection.groups)
        if selection.query is not None:
            groups += self._views.groups.tree(tx).named_exactly_in(parse(selection.query))
        self._lists.drop_abandoned(tx, holds.replace(tx, owner, groups, selection.lists))

    def release(self, tx: Transaction, owner: str) -> None:
        self._lists.drop_abandoned(tx, holds.replace(tx, owner))

    def extend(
        self,
        tx: Transaction,
        owner: str,
        selection: Selection,
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
    ) -> Selection:
        """Holds the selection, with its names and these in the owner's own lists. Shared lists stay as is."""
        sides = {}
        for side, names, more in (
            ("include", selection.include, include),
            ("exclude", selection.exclude, exclude),
        ):
            names = names or Names()
            if added := [*names.names, *more]:
                own = f"{owner}: {side}"
                if own in names.lists:
                    self._lists.add(tx, own, added)
                else:
                    self._lists.save(tx, own, added, owner=owner)
                sides[side] = Names(lists=tuple(dict.fromkeys((*names.lists, own))))
        stored = selection.model_copy(update=sides)
        self.hold(tx, owner, stored)
        return stored
