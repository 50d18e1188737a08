"""Adds what the nodes of a cluster share."""

import json

import msgspec
import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    from fleetward.storage import metadata

    op.execute("DELETE FROM leases")
    op.add_column("leases", sa.Column("holder", sa.BigInteger(), nullable=True))
    metadata.create_all(op.get_bind())
    for table in metadata.tables.values():
        for index in table.indexes:
            index.create(op.get_bind(), checkfirst=True)
    _rename_metric_gates()


def _rename_metric_gates() -> None:
    """`higher:NAME` becomes `NAME:higher`, as `--watch` spells it."""

    def name(gate: str) -> str:
        direction, _, metric = gate.partition(":")
        return f"{metric}:{direction}" if metric else gate

    db = op.get_bind()
    for rollout, text, packed in db.execute(
        sa.text("SELECT rollout_id, report, ledger FROM gate_records")
    ).all():
        report, ledger = json.loads(text), msgspec.msgpack.decode(packed)
        for finding in report["verdict"]["findings"]:
            finding["gate"] = name(finding["gate"])
        for override in report["overrides"]:
            override["gates"] = list(map(name, override["gates"]))
        for seen in (seen for ages in ledger["rounds"].values() for seen in ages.values()):
            seen["tallies"] = {name(gate): tally for gate, tally in seen["tallies"].items()}
            seen["concerns"] = [(list(map(name, gates)), count) for gates, count in seen["concerns"]]
        db.execute(
            sa.text("UPDATE gate_records SET report = :report, ledger = :ledger WHERE rollout_id = :id"),
            {"report": json.dumps(report), "ledger": msgspec.msgpack.encode(ledger), "id": rollout},
        )
