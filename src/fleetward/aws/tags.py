"""Tags on groups, types, jobs and job templates."""

from collections.abc import Callable, Iterable

from sqlalchemy import bindparam, delete, select

from fleetward.aws.shapes import Json, Tag, parse_arn
from fleetward.aws.tables import tags as table
from fleetward.fleet import Change, Fleet, GroupChanged, Lookup, TypeChanged
from fleetward.limits import Limit
from fleetward.storage import Reader, Storage, Transaction

TAG_COUNT = Limit("aws_tags", 200, "tags on one resource")

_tags = Lookup(select(table.c.key, table.c.value).order_by(table.c.key), table.c.resource)
_forget = Lookup(delete(table), table.c.resource)
_untag = Lookup(delete(table).where(table.c.resource == bindparam("of")), table.c.key)


class Tags:
    def __init__(self, storage: Storage, fleet: Fleet) -> None:
        self._state = storage.state
        self._kinds: dict[str, Callable[[str], object]] = {
            "thinggroup": fleet.groups.get,
            "thingtype": fleet.types.get,
        }
        fleet.on_change(self._follow)

    def allow(self, kind: str, get: Callable[[str], object]) -> None:
        """Lets another kind of resource be tagged. `get(name)` raises NotFound if there is none."""
        self._kinds[kind] = get

    def add(self, tx: Transaction, kind: str, name: str, tags: Iterable[Tag]) -> None:
        rows = {tag.key: {"resource": f"{kind}/{name}", "key": tag.key, "value": tag.value} for tag in tags}
        tx.upsert(table, list(rows.values()))
        TAG_COUNT.check(len(_read(tx, kind, name)))

    def forget(self, tx: Transaction, kind: str, name: str) -> None:
        _forget.run(tx, [f"{kind}/{name}"])

    def tag_resource(self, resource_arn: str, tags: list[Tag]) -> None:
        kind, name = self._find(resource_arn)
        self._state.run(lambda tx: self.add(tx, kind, name, tags))

    def untag_resource(self, resource_arn: str, tag_keys: list[str]) -> None:
        resource = "/".join(self._find(resource_arn))
        self._state.run(lambda tx: _untag.run(tx, tag_keys, of=resource))

    def list_tags_for_resource(self, resource_arn: str, next_token: str | None = None) -> Json:
        with self._state.read() as db:
            return {"tags": _read(db, *self._find(resource_arn))}

    def _find(self, resource_arn: str) -> tuple[str, str]:
        kind, name = parse_arn(resource_arn, *self._kinds)
        self._kinds[kind](name)
        return kind, name

    def _follow(self, tx: Transaction, change: Change) -> None:
        if isinstance(change, GroupChanged) and change.operation == "deleted":
            self.forget(tx, "thinggroup", change.group.name)
        elif isinstance(change, TypeChanged) and change.operation == "deleted":
            self.forget(tx, "thingtype", change.type.name)


def _read(db: Reader, kind: str, name: str) -> list[Json]:
    return [{"Key": key, "Value": value} for key, value in _tags.one(db, f"{kind}/{name}")]
