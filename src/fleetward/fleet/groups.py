"""Static groups, which nest, and dynamic groups, which are a query with a name."""

from collections.abc import Iterable

from pyroaring import AbstractBitMap, BitMap

from fleetward.errors import AlreadyExists, Conflict, Invalid
from fleetward.fleet import holds
from fleetward.fleet.attributes import check_version, edit_attributes, encode_attributes
from fleetward.fleet.changes import GroupChanged, MembersChanged, Operation
from fleetward.fleet.group_tree import GroupTree
from fleetward.fleet.journal import Journal
from fleetward.fleet.names import check_device_name
from fleetward.fleet.query import evaluate, parse
from fleetward.fleet.query.fields import GROUP_FIELDS, check_fields
from fleetward.fleet.rows import reading
from fleetward.fleet.scan import Scan
from fleetward.fleet.sets import id_set, union
from fleetward.fleet.sources import Column
from fleetward.fleet.values import Group, GroupEdit, NewGroup
from fleetward.fleet.views import View, Views
from fleetward.limits import Limit
from fleetward.storage import Reader, Storage, Transaction

GROUP_COUNT = Limit("groups", 100_000, "groups")
GROUP_DEPTH = Limit("group_depth", 100, "ancestors of a new or moved group")


class Groups:
    def __init__(self, storage: Storage, journal: Journal, views: Views) -> None:
        self._storage = storage
        self._journal = journal
        self._views = views
        self._store = views.groups

    def tree(self, tx: Reader | None = None) -> GroupTree:
        with reading(self._storage, tx) as db:
            return self._store.tree(db)

    def get(self, name: str, tx: Reader | None = None) -> Group:
        return self.tree(tx).get(name)

    def all(self) -> list[Group]:
        """By name."""
        return [group for _, group in sorted(self.tree().groups.items())]

    def members(self, name: str, recursive: bool = True) -> BitMap:
        def find(view: View) -> BitMap:
            if recursive or view.tree.get(name).query is not None:
                return BitMap(view.members([name])[name])
            return union(self._store.members(view.db, [name]).values()) & view.among

        return self._views.ask(find)

    def count_members(self, names: Iterable[str]) -> dict[str, int]:
        """Names of groups that do not exist are left out."""
        sets = self._views.ask(
            lambda view: view.members([name for name in names if name in view.tree.groups])
        )
        return {name: len(devices) for name, devices in sets.items()}

    def of_devices(
        self, ids: Iterable[int], inherited: bool = True, tx: Reader | None = None
    ) -> dict[int, list[str]]:
        """The names of each device's groups, dynamic ones too, and if `inherited` of their ancestors."""
        wanted = id_set(ids)
        with reading(self._storage, tx) as db:
            view = self._views.within(db, wanted)
            groups = view.tree.groups
            sets = view.members(name for name, group in groups.items() if group.query is not None)
            for name, members in self._store.members(db, list(groups)).items():
                if held := members & view.among:
                    for holder in (name, *(view.tree.ancestors(name) if inherited else ())):
                        sets[holder] = held | sets.get(holder, held)
        found: dict[int, list[str]] = {device: [] for device in wanted}
        for name in sorted(sets):
            for device in sets[name]:
                found[device].append(name)
        return found

    def of_device(self, device: int, inherited: bool = True, tx: Reader | None = None) -> list[str]:
        return self.of_devices([device], inherited, tx)[device]

    def users(self, name: str, tx: Reader | None = None) -> list[str]:
        """What keeps the group from being deleted."""
        with reading(self._storage, tx) as db:
            tree = self._store.tree(db)
            children = [f"its child group {child}" for child in tree.children.get(name, ())]
            dynamic = [
                f"group {group.name}"
                for group in tree.groups.values()
                if group.query is not None and name in tree.named_exactly_in(parse(group.query))
            ]
            return holds.owners(db, "group", name) + children + dynamic

    def search(self, query: str) -> list[Group]:
        """The groups whose `thingGroupName`, `description`, `attributes` or `parentGroupNames` match."""
        node, tree = parse(query), self.tree()
        check_fields(query, node, GROUP_FIELDS)
        groups = {group.id: group for group in tree.groups.values()}
        columns: dict[str, list[object]] = {
            "thingGroupName": list(tree.groups),
            "description": [group.description or None for group in groups.values()],
            "attributes": [group.attributes for group in groups.values()],
            "parentGroupNames": list(map(tree.ancestors, tree.groups)),
        }
        scan = Scan(Column(field, list(groups), values) for field, values in columns.items())
        return [groups[found] for found in evaluate(node, BitMap(groups), scan.find)]

    def create(self, tx: Transaction, new: NewGroup) -> Group:
        check_device_name(new.name, "group")
        tree = self._store.tree(tx)
        if new.name in tree.groups:
            raise AlreadyExists(f"the group {new.name!r} exists already")
        GROUP_COUNT.check(len(tree.groups) + 1)
        group = Group(**dict(new), id=tx.next_id("groups"), version=1, created_at=tx.now)
        moved = BitMap() if new.query is None else self._everyone(tx)
        return self._save(tx, tree, group, "created", moved)

    def update(self, tx: Transaction, name: str, edit: GroupEdit) -> Group:
        tree = self._store.tree(tx)
        old = tree.get(name)
        check_version(f"the group {name!r}", old.version, edit.version)
        if edit.query is not None and old.query is None:
            raise Conflict(f"{name!r} is a static group, so it takes no query; make a new group for that")
        group = old.model_copy(
            update={
                "parent": edit.parent if "parent" in edit.model_fields_set else old.parent,
                "query": old.query if edit.query is None else edit.query,
                "description": old.description if edit.description is None else edit.description,
                "attributes": edit_attributes(old.attributes, edit.attributes, edit.merge),
                "version": old.version + 1,
            }
        )
        same_members = (group.parent, group.query) == (old.parent, old.query)
        return self._save(tx, tree, group, "updated", BitMap() if same_members else self._everyone(tx))

    def delete(self, tx: Transaction, name: str, version: int | None = None) -> None:
        tree = self._store.tree(tx)
        group = tree.get(name)
        check_version(f"the group {name!r}", group.version, version)
        holds.refuse_if_used("group", name, self.users(name, tx))
        left = union(self._store.members(tx, [name]).values()) if group.query is None else self._everyone(tx)
        self._store.save(tx, GroupTree({key: kept for key, kept in tree.groups.items() if key != name}), name)
        self._journal.record(tx, GroupChanged(left, group, (name, *tree.ancestors(name)), "deleted"))

    def add(self, tx: Transaction, name: str, ids: Iterable[int]) -> int:
        """Returns how many were not members before."""
        return self._move(tx, name, id_set(ids), added=True)

    def remove(self, tx: Transaction, name: str, ids: Iterable[int]) -> int:
        return self._move(tx, name, id_set(ids), added=False)

    def _move(self, tx: Transaction, name: str, devices: BitMap, added: bool) -> int:
        tree = self._store.tree(tx)
        group = tree.get(name)
        if group.query is not None:
            raise Invalid(f"{name!r} is a dynamic group, whose query decides its members")
        members = union(self._store.members(tx, [name]).values())
        moved = devices - members if added else devices & members
        if moved:
            self._store.save_members(tx, name, members ^ moved)
            self._journal.record(tx, MembersChanged(moved, group, (name, *tree.ancestors(name)), added))
        return len(moved)

    def _save(
        self, tx: Transaction, before: GroupTree, group: Group, operation: Operation, moved: AbstractBitMap
    ) -> Group:
        encode_attributes(group.attributes)
        tree = GroupTree({**before.groups, group.name: group})
        if group.parent is not None and (
            group.query is not None or before.get(group.parent).query is not None
        ):
            raise Invalid("only static groups nest; a dynamic group can name others with thingGroupNames")
        if group.query is not None:
            check_fields(group.query, parse(group.query), self._views.fields)
            tree.check_references(group.query)
        tree.in_order([group.name])
        affected = [group.name, *tree.ancestors(group.name)]
        GROUP_DEPTH.check(len(affected) - 1)
        if group.name in before.groups:
            affected += before.ancestors(group.name)
        self._store.save(tx, tree, group.name)
        self._journal.record(tx, GroupChanged(moved, group, tuple(affected), operation))
        return group

    def _everyone(self, tx: Transaction) -> AbstractBitMap:
        return self._views.directory.all() ^ self._views.directory.unseen(tx)
