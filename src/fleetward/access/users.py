"""People who sign in to the console, by password or through OpenID Connect."""

import threading
from functools import cache
from typing import Annotated, Literal

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from pydantic import AfterValidator, Field
from sqlalchemy import Delete, Update, delete, insert, select, update

from fleetward.access.guessing import Guessing
from fleetward.access.holders import Holder, Holders
from fleetward.access.keys import Label
from fleetward.access.principal import Principal, Role
from fleetward.access.tables import users
from fleetward.errors import AlreadyExists, NotFound, Throttled, Unauthenticated, VersionConflict
from fleetward.storage import Reader, Storage, Transaction
from fleetward.values import Instant, Value

PREFIX = "user:"
#: Seconds that a sign-in waits for its turn. Each hash takes 64 MiB, so they run one at a time.
HASH_WAIT = 5

UserName = Annotated[Label, Field(pattern=r"^[^/\s\x00-\x1f\x7f]+$"), AfterValidator(str.lower)]
UserRole = Literal[Role.VIEWER, Role.OPERATOR, Role.ADMIN]
Password = Annotated[str, Field(min_length=12, max_length=1024)]

_HASHER = PasswordHasher()


class NewUser(Value):
    name: UserName = Field(description="For OpenID Connect, the e-mail address.")
    role: UserRole
    password: Password | None = Field(
        None, description="Without one the user signs in by OpenID Connect alone."
    )


class UserEdit(Value):
    role: UserRole | None = None
    password: Password | None = None
    was: UserRole | None = Field(None, description="Nothing changes unless the user still has this role.")


class User(Value):
    name: str
    role: Role
    has_password: bool
    created_at: Instant


class Users:
    """Methods that take a password block while it is hashed."""

    def __init__(self, storage: Storage, holders: Holders, guessing: Guessing) -> None:
        self._state = storage.state
        self._holders = holders
        self._guessing = guessing
        self._hashing = threading.Lock()

    def holder(self, name: str) -> Holder:
        return self._holders.find(PREFIX + name.lower(), _read)

    def check_password(self, name: str, password: str) -> Principal:
        target = PREFIX + name.lower()
        if not self._hashing.acquire(timeout=HASH_WAIT):
            raise Throttled("too many sign-ins at once; try again")
        try:
            self._guessing.check(target)
            try:
                holder: Holder | None = self.holder(name)
            except Unauthenticated:
                holder = None
            # An unknown name takes as long, and gets the same answer, as a wrong password.
            _HASHER.verify(holder.secret if holder and holder.secret else _decoy(), password)
            if not holder or not holder.secret:
                raise VerificationError
            return holder.principal
        except VerificationError:
            self._guessing.failed(target, password)
            raise Unauthenticated("the name or the password is wrong") from None
        finally:
            self._hashing.release()

    def all(self) -> list[User]:
        with self._state.read() as db:
            return [
                User(name=name, role=role, has_password=bool(hashed), created_at=created_at)
                for name, role, hashed, created_at in db.execute(select(users).order_by(users.c.name))
            ]

    def create(self, new: NewUser) -> None:
        row = {"name": new.name, "role": new.role, "password_hash": self._hash(new.password)}

        def add(tx: Transaction) -> None:
            if _read(tx, PREFIX + new.name):
                raise AlreadyExists(f"the user {new.name!r} exists already")
            tx.execute(insert(users).values(**row, created_at=tx.now))

        self._state.run(add)

    def update(self, name: str, edit: UserEdit) -> None:
        """Any change signs the user out everywhere."""
        given = {"name": name.lower(), "role": edit.role, "password_hash": self._hash(edit.password)}
        changes = {column: value for column, value in given.items() if value}
        self._change(name, update(users).values(changes), edit.was)

    def delete(self, name: str) -> None:
        self._change(name, delete(users))

    def _change(self, name: str, statement: Update | Delete, expected: Role | None = None) -> None:
        def change(tx: Transaction) -> None:
            if not (found := _read(tx, PREFIX + name.lower())):
                raise NotFound(f"no user is named {name!r}")
            if expected and found.principal.role != expected:
                raise VersionConflict(f"someone has made {name} {found.principal.role} meanwhile; look again")
            tx.execute(statement.where(users.c.name == name.lower()))
            self._holders.revoke(tx, [PREFIX + name.lower()])

        self._state.run(change)

    def _hash(self, password: str | None) -> str | None:
        with self._hashing:
            return password and _HASHER.hash(password)


@cache
def _decoy() -> str:
    return _HASHER.hash("")


def _read(db: Reader, credential: str) -> Holder | None:
    for name, role, hashed, _ in db.execute(
        select(users).where(users.c.name == credential.removeprefix(PREFIX))
    ).all():
        return Holder(Principal(name, Role(role), credential), hashed or "")
    return None
