"""Makes a new admin key on the server's own machine, whether or not the server is running."""

from contextlib import closing

from sqlalchemy import select

from fleetward import times
from fleetward.access.audit import record
from fleetward.access.keys import add_key
from fleetward.access.principal import Principal, Role
from fleetward.access.tables import authorities
from fleetward.defaults import ADMIN_KEY_FILE, AUTHORITY_FILE
from fleetward.errors import NotFound
from fleetward.settings import Settings
from fleetward.storage import State, Transaction
from fleetward.storage.secrets import Secrets, write_private


def recover_admin_key(settings: Settings) -> str:
    if not (settings.data / AUTHORITY_FILE).exists():
        raise NotFound(f"{settings.data} is not a server's data folder; pass --data")
    cipher = Secrets(settings.data, settings.secret_text)

    def add(tx: Transaction) -> str:
        # A secret key that is not the server's fails here, before it makes a key that would never work.
        cipher.decrypt(tx.execute(select(authorities.c.private_key)).scalar_one())
        token = add_key(tx, cipher, name="admin", role=Role.ADMIN)
        record(tx, Principal("admin", Role.ADMIN, token.partition(":")[0]), "", "keys recover", {})
        return token

    with closing(State(settings.layout.open_state(), times.now)) as state:
        token = state.run(add)
    write_private(settings.data / ADMIN_KEY_FILE, token + "\n")
    return token
