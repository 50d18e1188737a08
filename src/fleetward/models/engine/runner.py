"""One runner serves live input, backtests and `model run`. Only what it is fed differs."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleetward.errors import NotFound
from fleetward.models import chains
from fleetward.models.effects import Effects, Names, Signal
from fleetward.models.engine import inspection, snapshots
from fleetward.models.engine.chain import Chain
from fleetward.models.engine.compiler import has_step, prepare
from fleetward.models.engine.core import Core, driver
from fleetward.models.engine.exchange import Exchange, Round
from fleetward.models.engine.graph import Feed
from fleetward.models.engine.handles import Handles
from fleetward.models.engine.layout import Place
from fleetward.models.engine.records import TIMER_STREAK
from fleetward.models.model import Model
from fleetward.models.steps import EARLIEST, NEVER
from fleetward.readings import Readings
from fleetward.times import SECOND

#: What a named device last sent of these is handed to instances that start later.
_HELD = ("measurement", "shadow", "attribute")


def _ids(devices: Iterable[int]) -> NDArray[np.int64]:
    ids = devices.astype(np.int64) if isinstance(devices, np.ndarray) else np.fromiter(devices, np.int64)
    return ids if (ids[1:] > ids[:-1]).all() else np.unique(ids)


def precompile(model: Model) -> None:
    """Does the slow part of a first `load`, and refuses a block that does not compile."""
    driver()
    for node in model.nodes:
        if has_step(node.block):
            prepare(node.block, Handles())


class Runner:
    """Runs any number of models for a set of devices. Not thread-safe; it releases the GIL as it works.

    Live, `now` and the arrival times are the log's. A gap between two of them counts for `longest_gap` at
    most, since the log ticks while the server listens. Over history, time moves by `advance` alone.
    """

    def __init__(
        self,
        names: Names,
        now: int,
        *,
        live: bool = True,
        reorder_delay: int = SECOND,
        longest_gap: int = 5 * SECOND,
        exchange: Exchange | None = None,
    ) -> None:
        self.now = now
        self._core = Core(names)
        self._run = self._core.run
        self._run.live, self._run.delay = live, reorder_delay if live else 0
        self._run.uptime = self._run.arrival = now
        self._longest_gap = longest_gap if live else NEVER
        self._exchange = exchange or Exchange()
        self._chain_of: dict[str, Chain] = {}
        self._listeners: dict[str, list[tuple[Chain, Feed]]] = {}
        self._rounds: dict[tuple[Chain, Place], Round] = {}
        self._restored = False

    def load(self, models: Iterable[Model], isolated: Collection[str] = ()) -> None:
        """Replaces the set of models. Members stay, and so does the state of blocks that are unchanged."""
        core, models = self._core, list(models)
        groups = chains.split(model for model in models if model.name not in isolated)
        groups += [(model,) for model in models if model.name in isolated]
        if groups:
            driver()
        loaded = []
        for group in groups:
            old = self._chain_of.get(group[0].name)
            unchanged = old is not None and old.models == {model.name: model for model in group}
            loaded.append(old if old and unchanged else Chain(group, self._run, core.handles, core.outlet))
        before, dropped = self._chain_of, set(core.chains).difference(loaded)
        self._chain_of = {name: chain for chain in loaded for name in chain.models}
        core.link(loaded)
        for name, chain in self._chain_of.items():
            if before.get(name, chain) is not chain:
                snapshots.restore(core, chain, name, snapshots.save(core, before[name], name), self.now, None)
        for chain in dropped:
            core.release(chain)
        for name in before.keys() - self._chain_of.keys():
            del core.outlet.outputs[name], core.outlet.late[name]
        self._listeners = {}
        for chain in loaded:
            for feed in chain.graph.feeds:
                if feed.channel:
                    self._listeners.setdefault(feed.channel.kind, []).append((chain, feed))
        self._join_rounds()

    def _join_rounds(self) -> None:
        self._rounds = {
            (chain, place): self._rounds.get((chain, place))
            or Round(self._core, self._exchange, chain, place, self.now)
            for chain in self._core.chains
            for place in dict.fromkeys(feed.place for feed in chain.graph.feeds if feed.channel is None)
        }
        self._exchange.take_part(self._core, [each.topic for each in self._rounds.values()])

    def _chain(self, model: str) -> Chain:
        if model not in self._chain_of:
            raise NotFound(f"the model {model} is not running")
        return self._chain_of[model]

    def set_members(self, model: str, key: str, devices: Iterable[int]) -> None:
        """`key` is one of `Model.selections`."""
        chain, wanted = self._chain(model), _ids(devices)
        present = chain.heads["device"][chain.membership(model, key)]
        self.change_members(model, key, wanted, np.setdiff1d(present, wanted) if len(present) else ())

    def change_members(
        self, model: str, key: str, added: Iterable[int] = (), removed: Iterable[int] = ()
    ) -> None:
        """A device's instance starts when it joins the model, and its state goes when it leaves."""
        chain = self._chain(model)
        if len(removed := _ids(removed)):
            chain.remove(model, key, chain.find(removed))
        if not len(added := _ids(added)):
            return
        slots = chain.admit(added, self.now)
        self._core.make_room(chain)
        joined = chain.heads["device"][chain.add(model, key, slots[~chain.membership(model, key)[slots]])]
        for feed in chain.graph.feeds:
            held = feed.channel and feed.channel.kind in _HELD and feed.wire["newest"] != EARLIEST
            if held and feed.place.model.name == model:
                self._core.post(feed, joined, NEVER, feed.wire["value"])

    def set_parameters(self, model: str, device: int, values: Mapping[str, Any]) -> None:
        """A member's own values for `Model.device_parameters`. None stands for a value that is not set."""
        chain = self._chain(model)
        if changed := chain.set_parameters(model, device, values):
            chain.wake(changed, chain.find(np.array([device])))

    def feed(self, readings: Readings, arrival: int | None = None, derived: bool = False) -> None:
        """Takes one delivery, in any order.

        With `derived`, readings may be the output of models, and those that a chain has had are skipped.
        """
        if self._run.live:
            self._pass(self.now if arrival is None else arrival)
        if not self._core.chains:
            return
        self._run.derived = derived
        if arrival is not None and self._run.live and 0 < (ahead := self.now - arrival) <= self._run.delay:
            # The clock ran on before the delivery was seen. A replay would not, and must give the same.
            self._run.uptime, self._run.arrival = self._run.uptime - ahead, arrival
            self._core.feed(readings)
            self._run.uptime, self._run.arrival = self._run.uptime + ahead, self.now
        elif self._rounds and not self._run.live:
            readings = readings[np.argsort(readings.time, kind="stable")]
            while len(readings):
                self._close_periods(int(readings.time[0]))
                end = int(np.searchsorted(readings.time, self._next_boundary()))
                self._core.feed(readings[:end])
                readings = readings[end:]
        else:
            self._core.feed(readings)

    def signal(self, signal: Signal) -> None:
        time = NEVER if signal.time is None else signal.time
        for chain, feed in self._listeners.get(signal.kind, ()):
            assert feed.channel
            if feed.channel.name in ("", signal.name) and feed.wire["named"] in (-1, signal.device):
                word = self._core.handles.word(signal.payload)
                if feed.channel.device is None:
                    self._core.post(feed, signal.device, time, word, derived=signal.derived)
                else:
                    feed.wire["newest"], feed.wire["value"] = self.now, word
                    self._core.post(feed, chain.heads["device"], time, word)

    def advance(self, now: int) -> None:
        """Live, this is a tick. Over history, it evaluates everything up to and including `now`."""
        if self._rounds and not self._run.live:
            self._close_periods(now)
        self._pass(now)
        if self._core.chains:
            self._core.advance()

    def _pass(self, now: int) -> None:
        if now > self.now:
            self._run.uptime += min(now - self.now, self._longest_gap)
            if now - self.now > self._longest_gap:
                for chain in self._core.chains:
                    chain.excuse(now - self.now - self._longest_gap)
            self._run.arrival = self.now = now
        if self._run.live:
            for each in self._rounds.values():
                each.post(self.now)
                each.collect()

    def _next_boundary(self) -> int:
        return min(each.posted + each.period for each in self._rounds.values())

    def _close_periods(self, until: int) -> None:
        """Over history, each boundary brings the statistics of the instant before it."""
        while (boundary := self._next_boundary()) <= until:
            if until - boundary > TIMER_STREAK * min(each.period for each in self._rounds.values()):
                boundary = until
            self._pass(boundary - 1)
            self._core.advance()
            for each in self._rounds.values():
                each.post(boundary)
                each.collect()

    def next_due(self) -> int | None:
        """No reading or timer is due before this time, by which it is worth advancing."""
        due = self._core.due() if self._core.chains else NEVER
        return None if due == NEVER else self.now + max(due - self._run.uptime, 0)

    def take(self) -> Effects:
        """Everything that the models have done since the last call."""
        effects = self._core.outlet.take()
        self._core.sweep()
        return effects

    def snapshot(self) -> bytes:
        """All state but the effects that have not been taken."""
        core, outlet = self._core, self._core.outlet
        outlet.note_failures()
        failed = {
            name: set(chain.heads["device"][inspection.failed_slots(chain, name)].tolist())
            for name, chain in self._chain_of.items()
        }
        outlet.causes = {
            key: cause for key, cause in outlet.causes.items() if key[2] in failed.get(key[0], ())
        }
        models = {name: snapshots.save(core, chain, name) for name, chain in self._chain_of.items()}
        saved = snapshots.Snapshot(self.now, models, [*outlet.causes.items()], outlet.outputs, outlet.late)
        return snapshots.encode(saved, core.handles)

    def restore(self, data: bytes, keep: snapshots.Keep | None = None, counts: bool = True) -> None:
        """Follows `load`. To split devices anew, restore each old runner's snapshot with a `keep`.

        Only one of the new runners should then take over the `counts`.
        """
        core = self._core
        saved = snapshots.decode(data, core.handles)
        if not self._restored:
            self._restored, self._rounds = True, {}
            self._run.uptime = self._run.arrival = self.now = saved.now
            self._join_rounds()
        core.outlet.causes.update(saved.causes)
        for chain in core.chains:
            models = {name: saved.models[name] for name in chain.models if name in saved.models}
            evaluations = chain.record.evaluations
            for name, model in models.items():
                snapshots.restore(core, chain, name, model, self.now, keep)
                core.outlet.outputs[name] += counts * saved.outputs.get(name, 0)
                core.outlet.late[name] += counts * saved.late.get(name, 0)
            more = max((model.evaluations for model in models.values()), default=0)
            chain.record.evaluations = evaluations + counts * more

    def failures(self, model: str, limit: int | None = None) -> list[inspection.Failure]:
        """Those of up to `limit` devices."""
        chain = self._chain(model)
        return list(
            inspection.failures(self._core, chain, model, inspection.failed_slots(chain, model)[:limit])
        )

    def past_failures(self) -> list[inspection.Failure]:
        """The last of each input and block for each device, ended or not, since the last snapshot."""
        self._core.outlet.note_failures()
        return [
            inspection.Failure(model=model, device=device, block=block, port=None, cause=cause, since=since)
            for (model, block, device, _), (since, cause) in self._core.outlet.causes.items()
        ]

    def probe(self, model: str, device: int) -> inspection.Probe | None:
        chain = self._chain(model)
        slot = chain.slot(model, device)
        return None if slot is None else inspection.probe(self._core, chain, model, slot)

    def counters(self, model: str) -> inspection.Counters:
        return inspection.counters(self._core, self._chain(model), model)
