"""Which release each device runs, and so which executions it has no need of."""

from collections import defaultdict
from collections.abc import Mapping

from sqlalchemy import bindparam, delete, func, select

from fleetward.errors import Conflict
from fleetward.fleet import Keys, Lookup
from fleetward.rollouts import ledger
from fleetward.rollouts.artifacts import Artifact, Artifacts
from fleetward.rollouts.catalog import Catalog
from fleetward.rollouts.ledger import Row
from fleetward.rollouts.states import PENDING, Status
from fleetward.rollouts.tables import executions, installed, rollouts
from fleetward.rollouts.values import Rollout
from fleetward.storage import Prepared, Reader, Transaction

_PART = installed.c.part == bindparam("part")
_READ = Lookup(select(installed.c.device_id, installed.c.sha256).where(_PART), installed.c.device_id)
_CLEAR = Lookup(delete(installed).where(_PART), installed.c.device_id)
_FORGET = Lookup(delete(installed), installed.c.device_id)
_PARTS = Lookup(select(installed.c.sha256).order_by(installed.c.part), installed.c.device_id)
_RUNNING = Prepared(select(func.count()).where(installed.c.sha256 == bindparam("sha256")))
_DUE = Prepared(
    select(func.count()).where(
        executions.c.rollout_id.in_(select(rollouts.c.id)),  # so that only pending executions are read
        ledger.are(*PENDING),
        executions.c.artifact == bindparam("sha256"),
    )
)


def superseded_by(rollout: Rollout) -> str:
    return f"superseded by {rollout.name}"


class Installed:
    def __init__(self, catalog: Catalog, artifacts: Artifacts) -> None:
        self._catalog = catalog
        self._artifacts = artifacts

    def subject(self, rollout: Rollout) -> Artifact | None:
        """The artifact that a rollout installs, or that a roll-back takes off."""
        return self._artifacts.get(rollout.plan.artifact) if rollout.plan.artifact else None

    def on(self, db: Reader, devices: Keys, part: str) -> dict[int, str]:
        return dict(_READ(db, devices, part=part))

    def of(self, db: Reader, device: int) -> list[Artifact]:
        return [self._artifacts.get(sha256) for (sha256,) in _PARTS.one(db, device)]

    def record(self, tx: Transaction, devices: Keys, part: str, sha256: str | None) -> None:
        _CLEAR.run(tx, devices, part=part)
        if sha256 and devices:
            tx.insert_rows(installed, [(device, part, sha256) for device in devices])

    def forget(self, tx: Transaction, devices: Keys) -> None:
        _FORGET.run(tx, devices)

    def refuse_deletion(self, tx: Transaction, artifact: Artifact) -> None:
        for query, verb in ((_RUNNING, "run"), (_DUE, "are being rolled back to")):
            [(count,)] = tx.execute(query, {"sha256": artifact.sha256})
            if count:
                raise Conflict(f"{count:,} devices {verb} {artifact.label}, so it must be kept")

    def needless(
        self, tx: Transaction, rollout: Rollout, installs: Mapping[int, str | None]
    ) -> dict[int, str]:
        """Says why, for each device that should not get its artifact in `installs`."""
        if (subject := self.subject(rollout)) is None:
            return {}
        has: dict[int, str | None] = dict(self.on(tx, installs, subject.part))
        reasons = {}
        if rollout.rolls_back:
            undone = ledger.latest(tx, self._catalog.get(tx, rollout.rolls_back).id, installs)
            for device, earlier in installs.items():
                status = undone[device].status if device in undone else None
                # Without a file to install, a device would undo whichever update it took last.
                unsure = status in (Status.TIMED_OUT, Status.CANCELED) and earlier is not None
                if has.get(device) != subject.sha256 and status != Status.IN_PROGRESS and not unsure:
                    reasons[device] = f"it does not run {subject.label}"
        for other, rows in self._rivals(tx, rollout, subject, installs):
            if other.rolls_back:
                has.update((row.device_id, row.artifact) for row in rows)
            elif not rollout.plan.allow_downgrade and self._is_newer(other.plan.artifact, subject):
                going_ahead = other.offers(tx.now) or other.status == "scheduled"
                coming = (row for row in rows if going_ahead or row.status == Status.IN_PROGRESS)
                reasons.update((row.device_id, superseded_by(other)) for row in coming)
        settled = {}
        for sha256 in filter(None, set(has.values())):
            if sha256 == subject.sha256 and not rollout.rolls_back:
                settled[sha256] = f"it has {subject.label} already"
            elif not rollout.plan.allow_downgrade and self._is_newer(sha256, subject):
                settled[sha256] = f"it has the newer {self._artifacts.get(sha256).label}"
        return reasons | {device: settled[sha256] for device, sha256 in has.items() if sha256 in settled}

    def outdated(self, tx: Transaction, rollout: Rollout, devices: Keys) -> list[tuple[Rollout, list[Row]]]:
        """What other rollouts have queued for these devices, and this one's newer release replaces."""
        if (subject := self.subject(rollout)) is None or rollout.rolls_back:
            return []
        return [
            (other, [row for row in rows if row.status == Status.QUEUED])
            for other, rows in self._rivals(tx, rollout, subject, devices)
            if (older := self.subject(other)) and subject.supersedes(older)
        ]

    def _is_newer(self, sha256: str | None, than: Artifact) -> bool:
        return sha256 is not None and self._artifacts.get(sha256).supersedes(than)

    def _rivals(
        self, tx: Transaction, rollout: Rollout, subject: Artifact, devices: Keys
    ) -> list[tuple[Rollout, list[Row]]]:
        """The devices' pending executions of other rollouts for the same part."""
        rows = defaultdict(list)
        for row in ledger.pending(tx, devices):
            rows[row.rollout_id].append(row)
        others = (self._catalog.by_id(tx, id) for id in rows if id != rollout.id)
        return [
            (other, rows[other.id])
            for other in others
            if (its := self.subject(other)) and its.part == subject.part
        ]
