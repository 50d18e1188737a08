"""Settings that AWS's clients write and read back, as JSON objects by name."""

import json

from sqlalchemy import select

from fleetward.aws.shapes import Json
from fleetward.aws.tables import configuration
from fleetward.storage import Reader, Transaction


def load(db: Reader, name: str) -> Json:
    stored = db.execute(select(configuration.c.document).where(configuration.c.name == name)).scalar()
    return dict(json.loads(stored or "{}"))


def merge(tx: Transaction, name: str, members: Json) -> Json:
    merged = load(tx, name) | members
    tx.upsert(configuration, {"name": name, "document": json.dumps(merged)})
    return merged
