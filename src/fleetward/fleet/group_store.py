"""The stored definitions and members of groups."""

import secrets

from pyroaring import BitMap
from sqlalchemy import delete, select

from fleetward.fleet.group_tree import GroupTree
from fleetward.fleet.rows import Lookup, dump, load
from fleetward.fleet.tables import group_members, group_stamp, groups
from fleetward.fleet.values import Group
from fleetward.storage import Prepared, Reader, Transaction

_STAMP = Prepared(select(group_stamp.c.stamp))
_DEFINITIONS = Prepared(select(groups))
_UNSTAMP = Prepared(delete(group_stamp))
_delete = Lookup(delete(groups), groups.c.name)
_delete_members = Lookup(delete(group_members), group_members.c.name)
_members = Lookup(select(group_members), group_members.c.name)


class GroupStore:
    def __init__(self) -> None:
        # A stamp is random, so one from a transaction that rolled back is never asked for again.
        self._trees: dict[str, GroupTree] = {}

    def tree(self, db: Reader) -> GroupTree:
        for (stamp,) in db.execute(_STAMP):
            if (tree := self._trees.get(stamp)) is None:
                rows = db.execute(_DEFINITIONS)
                tree = GroupTree({name: Group.model_validate(load(definition)) for name, definition in rows})
                self._remember(stamp, tree)
            return tree
        return GroupTree({})

    def save(self, tx: Transaction, tree: GroupTree, name: str) -> None:
        """Stores `tree`, which differs from the stored one in this group alone."""
        _delete.run(tx, [name])
        if group := tree.groups.get(name):
            tx.insert_rows(groups, [(name, dump(vars(group)))])
        else:
            self.save_members(tx, name, BitMap())
        stamp = secrets.token_hex(12)
        tx.execute(_UNSTAMP)
        tx.insert_rows(group_stamp, [(stamp,)])
        self._remember(stamp, tree)

    def members(self, db: Reader, names: list[str]) -> dict[str, BitMap]:
        """The devices added to each group itself. Empty groups are left out."""
        return {name: BitMap.deserialize(stored) for name, stored in _members(db, names)}

    def save_members(self, tx: Transaction, name: str, devices: BitMap) -> None:
        _delete_members.run(tx, [name])
        if devices:
            devices.run_optimize()
            tx.insert_rows(group_members, [(name, devices.serialize())])

    def _remember(self, stamp: str, tree: GroupTree) -> None:
        self._trees = dict(list(self._trees.items())[-3:]) | {stamp: tree}
