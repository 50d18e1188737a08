"""Answers "which devices" as of one snapshot or transaction.

A dynamic group's members are worked out here when they are asked for, and stored nowhere. So they are
always current, and a write costs the same however many groups there are.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple, TypeVar

from pyroaring import AbstractBitMap, BitMap

from fleetward.fleet.group_store import GroupStore
from fleetward.fleet.group_tree import GroupTree
from fleetward.fleet.index.edition import Edition
from fleetward.fleet.index.index import Index, Overtaken
from fleetward.fleet.journal import current_revision
from fleetward.fleet.listings import Listing
from fleetward.fleet.lists import Lists
from fleetward.fleet.names import Directory, pairs_by_id
from fleetward.fleet.query import Node, Term, evaluate, parse
from fleetward.fleet.query.fields import DEVICE_FIELDS, GROUP_FIELD, check_fields
from fleetward.fleet.scan import Scan
from fleetward.fleet.selection import Names, Selection
from fleetward.fleet.sets import union
from fleetward.fleet.sources import Source, sources_of
from fleetward.storage import Reader, Storage, Transaction

T = TypeVar("T")

#: Up to this many devices, reading their rows is quicker than asking what the index has missed.
FEW = 256
#: Up to this many changed devices, a query reads their rows, and leaves indexing them to the background.
UNINDEXED = 32


class _Cover(NamedTuple):
    """An edition answers for all devices but the `stale` ones, whose rows `scan` holds."""

    edition: Edition
    stale: AbstractBitMap
    scan: Scan


class Views:
    def __init__(self, storage: Storage, directory: Directory, lists: Lists) -> None:
        self._storage = storage
        self.directory = directory
        self.lists = lists
        self.groups = GroupStore()
        self.index = Index(storage.folder / "cache" / "fleet-index")
        self.fields = dict(DEVICE_FIELDS)

    def ask(self, question: Callable[["FleetView"], T]) -> T:
        """Runs `question` on the whole fleet, as last committed."""
        while True:
            editions = self.index.editions()
            with self._storage.state.read() as db:
                try:
                    return question(FleetView(self, db, editions))
                except Overtaken:
                    continue

    def within(self, tx: Reader, devices: AbstractBitMap) -> "RowView":
        """The index may be ahead of a snapshot, so it helps only a transaction."""
        return RowView(self, tx, devices, len(devices) > FEW and isinstance(tx, Transaction))


class View(ABC):
    #: The devices that are considered.
    among: AbstractBitMap

    def __init__(self, views: Views, db: Reader) -> None:
        self.db = db
        self._views = views
        self._members: dict[str, AbstractBitMap] = {}
        self._covers: dict[Source, _Cover] = {}
        self._contents: dict[Names, list[Listing]] = {}

    @cached_property
    def tree(self) -> GroupTree:
        return self._views.groups.tree(self.db)

    def check_query(self, query: str, strict: bool = True) -> Node:
        """Unless `strict`, a group that does not exist counts as empty."""
        node = parse(query)
        check_fields(query, node, self._views.fields)
        if strict and GROUP_FIELD in query:
            self.tree.check_references(query)
        return node

    def check(self, selection: Selection) -> None:
        if selection.query is not None:
            self.check_query(selection.query)
        for name in selection.groups:
            self.tree.get(name)
        for name in selection.lists:
            self._views.lists.get(name, self.db)

    def match(self, node: Node) -> AbstractBitMap:
        return evaluate(node, self.among, self._find)

    def members(self, names: Iterable[str]) -> dict[str, AbstractBitMap]:
        """With those of their child groups."""
        wanted = [self.tree.get(name).name for name in names]
        needed = self.tree.in_order(name for name in wanted if name not in self._members)
        own = self._views.groups.members(
            self.db, [name for name in needed if self.tree.groups[name].query is None]
        )
        for name in needed:
            if name in self._members:
                continue
            if (query := self.tree.groups[name].query) is not None:
                self._members[name] = self.match(parse(query))
            else:
                below = [self._members[child] for child in self.tree.children.get(name, ())]
                self._members[name] = union([own.get(name, BitMap()), *below]) & self.among
        return {name: self._members[name] for name in wanted}

    def contents(self, names: Names | None) -> list[Listing]:
        if names is None:
            return []
        if (found := self._contents.get(names)) is None:
            stored = (self._views.lists.content(name, self.db) for name in names.lists)
            found = self._contents[names] = [Listing.of(names.names), *stored]
        return found

    def listed(self, names: Names | None) -> BitMap:
        return union(map(self._listed, filter(None, self.contents(names)))) & self.among

    def candidates(self, selection: Selection) -> BitMap:
        """What the selection holds before anything is excluded."""
        sets: list[AbstractBitMap] = [self.listed(selection.include)]
        if selection.groups:
            sets += self.members(selection.groups).values()
        if selection.query is not None:
            sets.append(self.match(self.check_query(selection.query)))
        return union(sets)

    def select(self, selection: Selection) -> BitMap:
        return self.candidates(selection) - self.listed(selection.exclude)

    def _find(self, term: Term) -> AbstractBitMap:
        if term.field == GROUP_FIELD:
            return union(self.members(self.tree.named_by(term)).values())
        return union(self._find_in(source, term) for source in sources_of(term.field))

    def _find_in(self, source: Source, term: Term) -> AbstractBitMap:
        edition, stale, scan = self._cover(source)
        return (edition.find(term) - stale) | scan.find(term)

    def _cover(self, source: Source) -> _Cover:
        if source not in self._covers:
            edition, stale = self._indexed(source)
            self._covers[source] = _Cover(edition, stale, Scan(source.read(self.db, stale) if stale else ()))
        return self._covers[source]

    @abstractmethod
    def _indexed(self, source: Source) -> tuple[Edition, AbstractBitMap]:
        """An edition, and the devices for which it cannot answer."""

    @abstractmethod
    def _listed(self, content: Listing) -> AbstractBitMap: ...


class FleetView(View):
    """Every device, through the index."""

    def __init__(self, views: Views, db: Reader, editions: dict[Source, Edition]) -> None:
        super().__init__(views, db)
        self._editions = editions
        self._revision = current_revision(db)
        views.directory.catch_up(db, self._revision)
        self.among, self._newest = views.directory.as_of(db)

    def edition(self, source: Source) -> Edition:
        self._editions[source] = self._views.index.catch_up(
            self._editions[source], self.db, self._revision, self._newest
        )
        return self._editions[source]

    def select(self, selection: Selection) -> BitMap:
        # The name of a device that is deleted meanwhile no longer excludes it.
        return super().select(selection) & self._views.directory.all()

    def _indexed(self, source: Source) -> tuple[Edition, AbstractBitMap]:
        edition = self._editions[source]
        stale = edition.missed(self.db, self._revision) if self._revision - edition.revision <= FEW else None
        if stale is None or len(stale) > UNINDEXED:
            return self.edition(source), BitMap()
        return edition, stale

    def _listed(self, content: Listing) -> AbstractBitMap:
        return content.registered(self._views.directory)


class RowView(View):
    """Some devices, as a transaction sees them. It never waits for the index, and never changes it."""

    def __init__(self, views: Views, db: Reader, devices: AbstractBitMap, many: bool) -> None:
        super().__init__(views, db)
        self._many = many
        unsure = devices & views.directory.unseen(db) if self._many else devices
        self._known = (devices & views.directory.all()) - unsure
        self._read_names = dict(pairs_by_id(db, unsure))
        self.among = self._known | BitMap(self._read_names)

    def scan(self, source: Source) -> Scan:
        return self._cover(source).scan

    def _indexed(self, source: Source) -> tuple[Edition, AbstractBitMap]:
        edition = self._views.index.editions()[source]
        stale = edition.missed(self.db, current_revision(self.db)) if self._many else None
        return (Edition(source, -1), self.among) if stale is None else (edition, self.among & stale)

    def _listed(self, content: Listing) -> AbstractBitMap:
        found = BitMap(device for device, name in self._read_names.items() if name in content)
        if len(self._known) > len(content):
            return found | (content.registered(self._views.directory) & self._known)
        names = zip(self._known, self._views.directory.names_of(self._known), strict=True)
        return found | BitMap(device for device, name in names if name in content)
