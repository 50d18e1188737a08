"""API keys, provisioning tokens, users, and the audit log."""

from typing import Annotated

from fastapi import APIRouter, Query

from fleetward.access import Access, audit
from fleetward.access.audit import AuditEntry
from fleetward.access.keys import Key, NewKey
from fleetward.access.users import PREFIX, NewUser, Password, User, UserEdit
from fleetward.api.auth import Admin, Viewer
from fleetward.errors import Conflict, Invalid
from fleetward.storage import Storage
from fleetward.values import Value

PageSize = Annotated[int, Query(ge=1, le=1000)]


class IssuedKey(Value):
    """`token` is `ID:SECRET`, and is never shown again."""

    id: str
    token: str


class PasswordChange(Value):
    current: str
    new: Password


def router(storage: Storage, access: Access) -> APIRouter:
    routes = APIRouter()

    @routes.get("/keys")
    def list_keys(_: Admin, after: str = "", limit: PageSize = 1000) -> list[Key]:
        with storage.state.read() as db:
            return access.keys.find(db, None, after, limit)

    @routes.post("/keys", status_code=201)
    def create_key(_: Admin, new: NewKey) -> IssuedKey:
        token = storage.state.run(lambda tx: access.keys.create(tx, new))
        return IssuedKey(id=token.partition(":")[0], token=token)

    @routes.delete("/keys/{key}", status_code=204)
    def revoke_key(principal: Admin, key: str) -> None:
        if key == principal.credential:
            raise Conflict(
                "a key cannot revoke itself; make another admin key, and revoke this one with that"
            )
        storage.state.run(lambda tx: access.keys.revoke(tx, key))

    @routes.get("/users")
    def list_users(_: Admin) -> list[User]:
        return access.users.all()

    @routes.post("/users", status_code=204)
    def create_user(_: Admin, new: NewUser) -> None:
        access.users.create(new)

    @routes.patch("/users/{name}", status_code=204)
    def change_user(_: Admin, name: str, edit: UserEdit) -> None:
        access.users.update(name, edit)

    @routes.delete("/users/{name}", status_code=204)
    def delete_user(_: Admin, name: str) -> None:
        access.users.delete(name)

    @routes.put("/password", status_code=204)
    def change_own_password(principal: Viewer, change: PasswordChange) -> None:
        """Signs the user out everywhere."""
        if not principal.credential.startswith(PREFIX):
            raise Invalid("you are signed in with a key, which has no password")
        access.users.check_password(principal.name, change.current)
        access.users.update(principal.name, UserEdit(password=change.new))

    @routes.get("/audit")
    def read_audit_log(
        _: Admin,
        search: str = "",
        before: Annotated[int | None, Query(ge=0, lt=2**63)] = None,
        limit: PageSize = 100,
    ) -> list[AuditEntry]:
        """The newest first. Pass the last entry's `id` as `before` for the next page."""
        with storage.state.read() as db:
            return audit.find(db, search, before, limit)

    return routes
