"""Plans kept under a name, to make rollouts from."""

from typing import Any

from sqlalchemy import bindparam, delete, insert, select

from fleetward.errors import AlreadyExists, NotFound
from fleetward.rollouts.plan import Plan, Template
from fleetward.rollouts.tables import templates
from fleetward.storage import Prepared, Storage, Transaction

_NAMED = templates.c.name == bindparam("name")
_ALL = Prepared(select(templates.c.body).order_by(templates.c.name))
_GET = Prepared(select(templates.c.body).where(_NAMED))
_ADD, _DELETE = Prepared(insert(templates)), Prepared(delete(templates).where(_NAMED))


class Templates:
    def __init__(self, storage: Storage) -> None:
        self._state = storage.state

    def all(self) -> list[Template]:
        with self._state.read() as db:
            return [Template.model_validate_json(body) for (body,) in db.execute(_ALL)]

    def get(self, name: str) -> Template:
        with self._state.read() as db:
            for (body,) in db.execute(_GET, {"name": name}).fetchall() if name.isprintable() else ():
                return Template.model_validate_json(body)
        raise _missing(name)

    def save(
        self,
        tx: Transaction,
        name: str,
        plan: Plan,
        labels: dict[str, Any] | None = None,
        replace: bool = True,
    ) -> Template:
        template = Template(name=name, plan=plan, labels=labels or {}, created_at=tx.now)
        if tx.execute(_DELETE, {"name": name}).rowcount and not replace:
            raise AlreadyExists(f"there is a template {name!r} already")
        # Which fields were given matters: the others still take a rollout's defaults.
        tx.execute(_ADD, {"name": name, "body": template.model_dump_json(exclude_unset=True)})
        return template

    def delete(self, tx: Transaction, name: str) -> None:
        if not (name.isprintable() and tx.execute(_DELETE, {"name": name}).rowcount):
            raise _missing(name)


def _missing(name: str) -> NotFound:
    return NotFound(f"there is no template {name!r}")
