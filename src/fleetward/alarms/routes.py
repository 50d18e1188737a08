"""Stores routes, which say where notifications go."""

import json
import re

from sqlalchemy import bindparam, delete, func, select

from fleetward.alarms import channel
from fleetward.alarms.digest import Message
from fleetward.alarms.lifecycle import Severity
from fleetward.alarms.tables import outbox, routes
from fleetward.alarms.values import Route, RouteEdit, RouteRules, StoredRoute
from fleetward.errors import Invalid, NotFound, VersionConflict
from fleetward.fleet import Fleet
from fleetward.limits import Limit
from fleetward.storage import Prepared, Reader, Storage, Transaction

ROUTES = Limit("notification_routes", 200, "notification routes")

_DEFINITIONS = Prepared(select(routes.c.definition).order_by(routes.c.name))
_DUE = select(func.count()).where(outbox.c.route == routes.c.name, outbox.c.due <= bindparam("now"))
_STATE = [_DUE.scalar_subquery().label("waiting"), *routes.c["sent", "sent_at", "error", "retry_at"]]
_WITH_STATE = Prepared(select(routes.c.definition, *_STATE).order_by(routes.c.name))
_THIS = routes.c.name == bindparam("route")
_SECRET = Prepared(select(routes.c.secret).where(_THIS))
_DELETE = Prepared(delete(routes).where(_THIS))
_EMPTY_OUTBOX = Prepared(delete(outbox).where(outbox.c.route == bindparam("route")))


def stored_routes(db: Reader) -> list[StoredRoute]:
    return [StoredRoute.model_validate_json(definition) for (definition,) in db.execute(_DEFINITIONS)]


def require_route(db: Reader, name: str) -> StoredRoute:
    for route in stored_routes(db):
        if route.name == name:
            return route
    raise NotFound(f"there is no notification route {name!r}")


class Routes:
    require = staticmethod(require_route)

    def __init__(self, storage: Storage, fleet: Fleet) -> None:
        self._storage = storage
        self._fleet = fleet

    def all(self) -> list[Route]:
        with self._storage.state.read() as db:
            return [
                Route(
                    **json.loads(definition),
                    **{column.name: each for column, each in zip(_STATE, state, strict=True)},
                )
                for definition, *state in db.execute(_WITH_STATE, {"now": self._storage.clock()})
            ]

    def get(self, name: str) -> Route:
        for route in self.all():
            if route.name == name:
                return route
        raise NotFound(f"there is no notification route {name!r}")

    def save(self, name: str, edit: RouteEdit) -> Route:
        if not re.fullmatch(r"[\w.-]{1,64}", name):
            raise Invalid(f"{name[:80]!r} cannot name a route: use up to 64 letters, digits, ., _ and -")
        # Outside the transaction, since the first use of Apprise takes a while.
        service = None if edit.url is None else channel.service_of(edit.url)
        self._storage.state.run(lambda tx: self._save(tx, name, edit, service))
        return self.get(name)

    def delete(self, tx: Transaction, name: str) -> None:
        require_route(tx, name)
        for statement in _DELETE, _EMPTY_OUTBOX:
            tx.execute(statement, {"route": name})
        self._fleet.selections.release(tx, f"route {name}")

    def send(self, name: str, message: Message) -> None:
        with self._storage.state.read() as db:
            require_route(db, name)
            ((secret,),) = db.execute(_SECRET, {"route": name})
        channel.send(self._storage.secrets.decrypt(secret), message)

    def test(self, name: str) -> None:
        body = f"Alarms of the route {name} will arrive here."
        self.send(name, Message("A test from Fleetward", body, Severity.WARNING, good_news=True))

    def _save(self, tx: Transaction, name: str, edit: RouteEdit, service: str | None) -> None:
        known = {route.name: route for route in stored_routes(tx)}
        old = known.get(name)
        version = old.version if old else 0
        if edit.version not in (None, version):
            raise VersionConflict(f"the route {name!r} is at version {version}, not {edit.version}")
        if (service := service or (old.service if old else None)) is None:
            raise Invalid("a new route needs a URL")
        rules = {field: getattr(edit, field) for field in RouteRules.model_fields}
        route = StoredRoute(**rules, name=name, service=service, version=version + 1)
        # An edit may be the repair, so what is waiting is tried again at once.
        row = {"name": name, "definition": route.model_dump_json(), "failures": 0, "retry_at": None}
        if old is None:
            ROUTES.check(len(known) + 1)
        if edit.url is None:
            ((row["secret"],),) = tx.execute(_SECRET, {"route": name})
        else:
            row["secret"] = self._storage.secrets.encrypt(edit.url)
        tx.upsert(routes, row)
        if not route.enabled:
            tx.execute(_EMPTY_OUTBOX, {"route": name})
        if route.devices is None:
            self._fleet.selections.release(tx, f"route {name}")
        else:
            self._fleet.selections.hold(tx, f"route {name}", route.devices)
