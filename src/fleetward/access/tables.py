from sqlalchemy import BigInteger, Boolean, Column, Integer, Table, Text

from fleetward.storage import Name, metadata

keys = Table(
    "api_keys",
    metadata,
    Column("id", Name, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False, index=True),
    Column("device", Name, index=True),
    # Encrypted, not hashed: SigV4 needs the secret itself.
    Column("secret", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("expires_at", BigInteger, index=True),
    Column("uses_left", Integer),
)

users = Table(
    "users",
    metadata,
    Column("name", Name, primary_key=True),
    Column("role", Text, nullable=False),
    Column("password_hash", Text),
    Column("created_at", BigInteger, nullable=False),
)

sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("credential", Name, nullable=False, index=True),
    Column("is_link", Boolean, nullable=False),
    Column("expires_at", BigInteger, nullable=False),
)

certificates = Table(
    "certificates",
    metadata,
    Column("id", Name, primary_key=True),
    Column("device", Name, index=True),
    Column("status", Text, nullable=False),
    Column("built_in", Boolean, nullable=False, index=True),
    Column("pem", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("expires_at", BigInteger, nullable=False),
)

authorities = Table(
    "authorities",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("certificate", Text, nullable=False),
    Column("private_key", Text, nullable=False),
)

audit = Table(
    "audit_log",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("time", BigInteger, nullable=False),
    Column("actor", Text, nullable=False),
    Column("credential", Text, nullable=False),
    Column("address", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("details", Text, nullable=False),
)
