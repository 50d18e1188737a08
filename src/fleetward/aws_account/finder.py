"""Works out `(query + groups + include) - exclude` on an account, handing things on as it finds them."""

import asyncio
import re
from collections.abc import Iterable, Sequence

from fleetward.aws_account import indexing
from fleetward.aws_account.account import Account, Refused, Tell, each, some
from fleetward.aws_account.plan import Plan
from fleetward.errors import Invalid, NotFound
from fleetward.files import is_name_header
from fleetward.fleet.near_misses import loosen
from fleetward.fleet.preview import ListReport, NearMiss, problems

_NAMES_AT_A_TIME = 100
#: Past this many awaited names, listing the registry again takes fewer calls than asking for each.
_MANY_NAMES = 1000
_THING_NAME = re.compile(r"[a-zA-Z0-9:_-]{1,128}")


class Finder:
    def __init__(self, account: Account, plan: Plan) -> None:
        self._account = account
        self._plan = plan
        self._exclude = frozenset(plan.excluded)
        self._alike: dict[str, list[str]] = {}
        if not plan.accept_doubtful:
            for name, key in zip(plan.excluded, loosen(plan.excluded).to_pylist(), strict=True):
                self._alike.setdefault(key, []).append(name)
        self._seen: set[str] = set()
        #: Each selected thing comes here once. Nothing else does, so nothing else can be marked.
        self.queue: asyncio.Queue[str | None] = asyncio.Queue()
        self.selected = 0
        self.excluded = 0
        #: Things that are held back, since an excluded name that is not registered probably means them.
        self.doubts: list[NearMiss] = []
        #: Included names that are not registered.
        self.awaited = [name for name in dict.fromkeys(plan.included) if name not in self._exclude]

    async def check(self) -> None:
        """Refuses what can be seen to be wrong without going through the things."""
        listed = self._exclude
        is_blank = len(listed) <= 1 and all(map(is_name_header, listed))
        if self._plan.selection.exclude is not None and is_blank and not self._plan.accept_doubtful:
            raise Invalid("the exclude list is empty; pass --accept-doubtful-exclusions if that is meant")
        for group in self._plan.selection.groups:
            if (found := await self._account.find("DescribeThingGroup", thingGroupName=group)) is None:
                raise NotFound(f"the account has no thing group {group!r}")
            if found.get("status", "ACTIVE") != "ACTIVE" and not self._plan.continuous:
                raise Invalid(f"AWS is still filling the group {group!r}; wait, or pass its query as --query")

    def refuse_doubts(self) -> None:
        if self.doubts:
            count = len(self.doubts)
            report = ListReport(
                count=len(self._exclude),
                unknown_count=0,
                unknown=[],
                near_miss_count=count,
                near_misses=self.doubts,
            )
            raise Invalid(f"{problems(report, 'the exclude list')[0]}, or pass --accept-doubtful-exclusions")

    async def scan(self) -> None:
        query = self._plan.selection.query
        if query is not None:
            searching = indexing.searches(self._plan)
            async for page in self._account.search(query) if searching else self._account.thing_names():
                await self._consider(page)
        await self._scan_groups()
        await self._ask_for_awaited()
        self.excluded = len(
            self._exclude & (self._seen | await self._existing(self._exclude & {*self._plan.included}))
        )

    async def scan_again(self, marked: str) -> None:
        """Finds what has come to match. `marked` is the query for things that need no second look."""
        if (query := self._plan.selection.query) is not None:
            try:
                await self._search(
                    f"({query}) AND NOT {marked}"
                    if indexing.searches(self._plan)
                    else f"thingName:* AND NOT {marked}"
                )
            except Refused as error:
                # The one further term may be more than AWS takes.
                if error.name != "InvalidQueryException":
                    raise
                await self._search(query)
        await self._scan_groups()
        if len(self.awaited) > _MANY_NAMES:
            awaited = set(self.awaited)
            async for page in self._account.thing_names():
                await self._consider([name for name in page if name in awaited])
            self.awaited = [name for name in self.awaited if name not in self._seen]
        else:
            await self._ask_for_awaited()

    async def report_unknown(self, tell: Tell) -> None:
        unseen = self._exclude - self._seen
        for side, unknown, listed in (
            ("include", set(self.awaited), set(self._plan.included)),
            ("exclude", unseen - await self._existing(unseen), self._exclude),
        ):
            if unknown:
                tell(f"the {side} list: {len(unknown):,} of {len(listed):,} not registered: {some(unknown)}")

    async def _search(self, query: str) -> None:
        async for page in self._account.search(query):
            await self._consider(page)

    async def _scan_groups(self) -> None:
        for group in self._plan.selection.groups:
            async for page in self._account.pages(
                "ListThingsInThingGroup", "things", thingGroupName=group, recursive=True
            ):
                await self._consider(page)

    async def _ask_for_awaited(self) -> None:
        # AWS would take a shadow for a name that is not registered, and admit the thing later at no set pace.
        for start in range(0, len(self.awaited), _NAMES_AT_A_TIME):
            names = [
                name for name in self.awaited[start : start + _NAMES_AT_A_TIME] if name not in self._seen
            ]
            existing = await self._existing(names)
            await self._consider([name for name in names if name in existing])
        self.awaited = [name for name in self.awaited if name not in self._seen]

    async def _existing(self, names: Iterable[str]) -> set[str]:
        existing = set()

        async def ask(name: str) -> None:
            if await self._account.find("DescribeThing", thingName=name):
                existing.add(name)

        await each(filter(_THING_NAME.fullmatch, names), ask)
        return existing

    async def _consider(self, page: Sequence[str]) -> None:
        new = [name for name in dict.fromkeys(page) if name not in self._seen]
        self._seen.update(new)
        names = [name for name in new if name not in self._exclude]
        keys = loosen(names).to_pylist() if self._alike else [""] * len(names)
        alike = {listed for key in keys for listed in self._alike.get(key, ())} - self._seen
        unknown = alike - await self._existing(alike) if alike else alike
        for name, key in zip(names, keys, strict=True):
            if meant := [listed for listed in self._alike.get(key, ()) if listed in unknown]:
                self.doubts.append(NearMiss(listed=meant[0], device=name))
            else:
                self.selected += 1
                self.queue.put_nowait(name)
