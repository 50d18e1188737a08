"""Removes what a rollout made. Its group goes last, so a cleanup that is cut short can be run again."""

import asyncio

from fleetward.aws_account import indexing
from fleetward.aws_account.account import Account, Refused, Tell, each
from fleetward.aws_account.status import locate
from fleetward.aws_account.target import Target, find_job
from fleetward.values import Value

#: Long enough for a run that is still marking to see its job canceled, and for the index to show its marks.
SETTLE_SECONDS = 10.0


class Cleaned(Value):
    name: str | None
    unmarked: int
    index_restored: bool


async def clean_up(account: Account, name: str | None, tell: Tell) -> Cleaned:
    """Without a name, only the index settings are seen to."""
    unmarked = 0
    if name is not None:
        target, job = await locate(account, name)
        if job and job["status"] in ("IN_PROGRESS", "SCHEDULED"):
            await account.call("CancelJob", jobId=name, comment="fleetward aws cleanup", force=True)
        if target.way != "snapshot":
            unmarked = await _unmark(target)
            tell(f"Removed the marker from {unmarked:,} things")
        if job:
            if job["status"] != "DELETION_IN_PROGRESS":
                await account.find("DeleteJob", jobId=name, force=True)
            while await find_job(account, name):
                await asyncio.sleep(indexing.POLL_SECONDS)
            tell(f"Deleted the job {name}")
        await target.delete()
        tell(f"Deleted the group {target.group}")
    return Cleaned(name=name, unmarked=unmarked, index_restored=await indexing.restore(account, tell))


async def _unmark(target: Target) -> int:
    done: set[str] = set()

    async def unmark(thing: str) -> None:
        try:
            await target.unmark(thing)
        except Refused as error:
            if not error.is_not_found:
                raise

    await asyncio.sleep(SETTLE_SECONDS)
    while things := await target.members() - done:
        await each(things, unmark)
        done |= things
    return len(done)
