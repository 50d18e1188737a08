"""Adds what the nodes of a cluster share."""

import json
from typing import Any

import msgspec
import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    _create("announcements", {"id": sa.BigInteger()}, messages=sa.LargeBinary())
    _create("expiry_clock", {"id": sa.Integer()}, believed=sa.BigInteger())
    _create(
        "model_checkpoints",
        {"scope": sa.Text(), "piece": sa.BigInteger()},
        layout=sa.BigInteger(),
        time=sa.BigInteger(),
        signal=sa.BigInteger(),
        content=sa.LargeBinary(),
    )
    _create("mqtt_holders", {"key": NAME}, optional="will", node=sa.BigInteger(), will=sa.LargeBinary())
    _create(
        "node_beats",
        {"node": sa.BigInteger()},
        count=sa.BigInteger(),
        takes_leases=sa.Boolean(),
        heard=sa.BigInteger(),
    )
    _create(
        "nodes",
        {"id": sa.BigInteger()},
        optional="layout",
        host=sa.Text(),
        started_at=sa.BigInteger(),
        session=sa.Text(),
        layout=sa.Text(),
        commits=sa.BigInteger(),
    )
    _create("presence_holders", {"name": NAME, "node": sa.BigInteger()}, since=sa.BigInteger())
    op.execute("DELETE FROM leases")
    op.add_column("leases", sa.Column("holder", sa.BigInteger(), nullable=True))
    op.create_index("mqtt_queued_by_session", "mqtt_queued", ["session"])
    _rename_metric_gates()


def _create(table: str, key: dict[str, Any], optional: str = "", **others: Any) -> None:
    columns = [
        sa.Column(name, kind, autoincrement=False, nullable=name == optional)
        for name, kind in (key | others).items()
    ]
    op.create_table(table, *columns, sa.PrimaryKeyConstraint(*key, name=op.f(f"pk_{table}")))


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
