from sqlalchemy import BigInteger, Boolean, Column, Table, Text

from fleetward.storage import Name, metadata

keys = Table(
    "api_keys",
    metadata,
    Column("id", Name, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("device", Name, index=True),
    # Encrypted, not hashed: SigV4 needs the secret itself.
    Column("secret", Text, nullable=False),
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
