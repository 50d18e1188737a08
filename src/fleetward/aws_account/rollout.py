"""Runs a rollout on AWS: an empty group, a job on it, and then a marker on each thing at the job's rate."""

import asyncio

from pydantic import Field

from fleetward.aws_account import indexing
from fleetward.aws_account.account import CALLS_AT_ONCE, Account, Json, Refused, Tell, stop, together
from fleetward.aws_account.finder import Finder
from fleetward.aws_account.plan import Plan
from fleetward.aws_account.quotas import Pace
from fleetward.aws_account.target import ADMITTING, Target, find_job
from fleetward.errors import AlreadyExists, Conflict, Invalid
from fleetward.fleet.preview import NearMiss
from fleetward.values import Value

#: How long to look through the selection for reasons to refuse it. The rest is checked thing by thing.
HEAD_START_SECONDS = 3.0
#: How often to see whether the job has been canceled or has aborted.
WATCH_SECONDS = 5.0
_WATCHES_PER_REPORT = 6


class Outcome(Value):
    name: str
    group: str
    selected: int
    excluded: int
    admitted: int = Field(description="By this run.")
    admitted_before: int
    not_registered: list[str] = Field(description="Included names.")
    held_back: list[NearMiss]
    failed: dict[str, str] = Field(description="Why AWS refused each of these things.")


class Rollout:
    def __init__(self, account: Account, plan: Plan, tell: Tell) -> None:
        self._account = account
        self._plan = plan
        self._tell = tell
        self._finder = Finder(account, plan)
        # AWS may not pace things that join a running job, so the marking sets the rollout's rate.
        self._pace = Pace(plan.per_minute / 60)
        self._earlier: set[str] = set()
        self._admitted = self._skipped = self._doubts_told = 0
        self._failed: dict[str, str] = {}

    async def check(self) -> tuple[Target | None, Json | None]:
        """Changes nothing. Returns what an earlier run has made."""
        name = self._plan.name
        await self._finder.check()
        target, job = await Target.find(self._account, name), await find_job(self._account, name)
        if job and not (target and target.is_target_of(job)):
            raise AlreadyExists(
                f"the account has a job {name} that fleetward aws did not make; choose another name"
            )
        if target and (
            changed := [key for key, value in self._plan.digests.items() if target.digests[key] != value]
        ):
            raise Conflict(
                f"{name} was started with another {', '.join(changed)}; pass the same to resume it, "
                f"choose another name, or run `fleetward aws cleanup {name}`"
            )
        if job and job["status"] != "COMPLETED":
            _require_running(name, job)
        return target, job

    async def run(self) -> Outcome:
        """With `continuous`, this ends only by an error or by being canceled."""
        plan = self._plan
        target, job = await self.check()
        if target and job and plan.way == "snapshot":
            self._tell(f"The job {plan.name} has been started already")
            self._skipped = len(await target.members())
            return self._outcome(target)
        await indexing.turn_on(self._account, plan, self._tell)
        scan = asyncio.create_task(self._finder.scan())
        try:
            if target is None:
                await self._look_first(scan)
                target = await Target.create(self._account, plan)
            else:
                # A device may have wiped its marker. Marked again, it would run the job a second time.
                self._earlier = await target.members() | (await target.reached() if job else set())
                self._tell(f"Resuming {plan.name}: {len(self._earlier):,} things were admitted before")
            if plan.way == "snapshot":
                self._tell(f"Filling the group {target.group}")
                await self._admit_all(target, scan)
                await self._create_job(target)
            else:
                if job is None:
                    await self._create_job(target)
                self._warn_of_quota()
                await self._admit_all(target, scan)
        finally:
            await stop(scan)
        return self._outcome(target)

    async def _look_first(self, scan: "asyncio.Task[None]") -> None:
        await asyncio.wait([scan], timeout=None if self._plan.way == "snapshot" else HEAD_START_SECONDS)
        self._finder.refuse_doubts()
        if scan.done():
            scan.result()
            if not self._finder.selected and not self._plan.continuous:
                await self._finder.report_unknown(self._tell)
                raise Invalid("no thing is selected; pass --continuous to wait for some")

    async def _create_job(self, target: Target) -> None:
        try:
            await self._account.call("CreateJob", **self._plan.job(target.arn))
        except Refused as error:
            # An attempt whose answer was lost may have worked.
            exists = error.name == "ResourceAlreadyExistsException"
            if not (
                exists and (job := await find_job(self._account, target.rollout)) and target.is_target_of(job)
            ):
                raise
        self._tell(f"Started the job {target.rollout} on the group {target.group}")

    def _warn_of_quota(self) -> None:
        operation = ADMITTING[self._plan.way]
        if (most := 60 * self._account.quotas[operation]) < self._plan.per_minute:
            self._tell(f"The quota of {operation} allows {most:,.0f} things a minute; --quota raises it")

    async def _admit_all(self, target: Target, scan: "asyncio.Task[None]") -> None:
        workers = (self._admit(target) for _ in range(CALLS_AT_ONCE))
        work = asyncio.create_task(together(self._find(target, scan), *workers))
        try:
            watches = 0
            while not (await asyncio.wait([work], timeout=WATCH_SECONDS))[0]:
                if target.way != "snapshot":
                    _require_running(target.rollout, await find_job(self._account, target.rollout))
                watches += 1
                if watches % _WATCHES_PER_REPORT == 0 and not self._finder.queue.empty():
                    self._tell(
                        f"{self._admitted + self._skipped:,} of {self._finder.selected:,} things admitted"
                    )
            work.result()
        finally:
            await stop(work)

    async def _find(self, target: Target, scan: "asyncio.Task[None]") -> None:
        await scan
        self._tell(f"Selected {self._finder.selected:,} things, after excluding {self._finder.excluded:,}")
        await self._finder.report_unknown(self._tell)
        self._tell_of_doubts()
        if self._plan.continuous:
            self._tell("Watching for more things until stopped")
        while self._plan.continuous:
            await asyncio.sleep(self._plan.poll)
            before = self._finder.selected
            await self._finder.scan_again(target.query)
            self._tell_of_doubts()
            if self._finder.selected > before:
                self._tell(f"Selected {self._finder.selected - before:,} more")
        for _ in range(CALLS_AT_ONCE):
            self._finder.queue.put_nowait(None)

    def _tell_of_doubts(self) -> None:
        for doubt in self._finder.doubts[self._doubts_told :][:10]:
            self._tell(f"Held back {doubt.device}: the excluded name {doubt.listed} may mean it")
        self._doubts_told = len(self._finder.doubts)

    async def _admit(self, target: Target) -> None:
        while (thing := await self._finder.queue.get()) is not None:
            if thing in self._earlier:
                self._skipped += 1
                continue
            try:
                await target.admit(thing, self._pace)
                self._admitted += 1
            except Refused as error:
                if not error.concerns_one_thing:
                    raise
                self._failed[thing] = error.message
                if len(self._failed) <= 10 or self._plan.continuous:
                    self._tell(f"{thing}: {error.message}")

    def _outcome(self, target: Target) -> Outcome:
        return Outcome(
            name=target.rollout,
            group=target.group,
            selected=max(self._finder.selected, self._skipped),
            excluded=self._finder.excluded,
            admitted=self._admitted,
            admitted_before=self._skipped,
            not_registered=self._finder.awaited if self._finder.selected else [],
            held_back=self._finder.doubts,
            failed=self._failed,
        )


def _require_running(name: str, job: Json | None) -> None:
    if job is None or job["status"] not in ("IN_PROGRESS", "SCHEDULED"):
        state = job["status"].lower().replace("_", " ") if job else "gone"
        why = f" ({job['comment']})" if job and job.get("comment") else ""
        raise Conflict(f"the job {name} is {state}{why}, so no more things are marked")
