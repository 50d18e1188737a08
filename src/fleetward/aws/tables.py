"""What only AWS's API knows of: tags, and the account's settings."""

from sqlalchemy import Column, Table, Text

from fleetward.storage import Name, metadata

tags = Table(
    "aws_tags",
    metadata,
    Column("resource", Name, primary_key=True),
    Column("key", Name, primary_key=True),
    Column("value", Text, nullable=False),
)

configuration = Table(
    "aws_configuration",
    metadata,
    Column("name", Text, primary_key=True),
    Column("document", Text, nullable=False),
)
