"""What only AWS's API knows of: tags, settings, and bulk registration tasks."""

from sqlalchemy import BigInteger, Column, Integer, Table, Text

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

registration_tasks = Table(
    "aws_registration_tasks",
    metadata,
    Column("id", Name, primary_key=True),
    Column("status", Text, nullable=False),
    Column("request", Text, nullable=False),
    Column("lines", Integer, nullable=False),
    Column("succeeded", Integer, nullable=False),
    Column("failed", Integer, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("updated_at", BigInteger, nullable=False),
)

registration_reports = Table(
    "aws_registration_reports",
    metadata,
    Column("task", Name, primary_key=True),
    Column("line", Integer, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("report", Text, nullable=False),
)
