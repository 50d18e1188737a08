from sqlalchemy import JSON, BigInteger, Boolean, Column, ForeignKey, String, Table, Text

from fleetward.storage import metadata

artifacts = Table(
    "artifacts",
    metadata,
    Column("sha256", String(64), primary_key=True),
    Column("filename", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("part", Text, nullable=False),
    Column("version", Text),
    Column("device_types", JSON, nullable=False),
    Column("signature", Text, nullable=False),
    Column("key_id", Text, nullable=False),
    Column("sha1", String(40), nullable=False),
    Column("md5", String(32), nullable=False),
    Column("number", BigInteger, nullable=False, unique=True),
    Column("created_at", BigInteger, nullable=False),
    Column("used", Boolean, nullable=False),
    Column("object_key", Text, nullable=False),
)

# `reference` is the location in one of the document's placeholders, or empty for the rollout's own artifact.
uses = Table(
    "artifact_uses",
    metadata,
    Column("rollout", Text, primary_key=True),
    Column("reference", Text, primary_key=True),
    Column("sha256", ForeignKey("artifacts.sha256"), nullable=False, index=True),
)

signing_keys = Table(
    "signing_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("public_key", Text, nullable=False),
    Column("private_key", Text),  # encrypted; null for a key that is kept offline
    Column("created_at", BigInteger, nullable=False),
)
