"""Commits edits of models one at a time, and keeps each node's entries and lineup in step with them."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, TypeVar

from sqlalchemy import bindparam, delete

from fleetward.errors import FleetwardError
from fleetward.limits import Limit
from fleetward.models import build, check_chains, precompile
from fleetward.models.model import OWN
from fleetward.monitoring.admission import Admission
from fleetward.monitoring.entries import Entry, read_entries, read_version
from fleetward.monitoring.lineup import Lineup, Running
from fleetward.monitoring.signals import Signals
from fleetward.monitoring.tables import EDITS, LAYOUTS, count_of, models, versions
from fleetward.storage import Prepared, Storage, Transaction

log = logging.getLogger(__name__)
Result = TypeVar("Result")

MODELS = Limit("models", 5_000, "stored models")

_DELETE = [Prepared(delete(table).where(table.c.name == bindparam("model"))) for table in (models, versions)]


class _Edit(NamedTuple):
    number: int
    node: int
    layout: int
    entries: dict[str, Entry | None]


class _Overtaken(Exception):
    """Another node has committed an edit since this one was checked."""


class Roster:
    def __init__(self, storage: Storage, admission: Admission, signals: Signals) -> None:
        self._storage = storage
        self._admission = admission
        self._signals = signals
        self._edited = storage.channel("model library", self._hear)
        self._editing = threading.Lock()
        self._checked_at = 0
        self._built: dict[str, Running | None] = {}  # for this node's last edit
        #: Why a model that should run does not, as when the package that gave one of its blocks is gone.
        self.broken: dict[str, str] = {}
        with storage.state.read() as db:
            self._edits, layout = count_of(db, EDITS), count_of(db, LAYOUTS)
            #: Like the lineup, it is replaced and never changed.
            self.entries: Mapping[str, Entry] = read_entries(db)
        built = {name: self._build(entry, at_start=True) for name, entry in sorted(self.entries.items())}
        self.lineup = Lineup().replace(built, layout)

    def lineup_at(self, wanted: Mapping[str, tuple[int, int]]) -> Lineup:
        """These runs in these versions, but for the runs that have ended."""
        lineup = self.lineup
        going_on = {name: version for name, (run, version) in wanted.items() if lineup.runs.get(name) == run}
        return lineup.part(
            {name: self._at(lineup.running[name], version) for name, version in going_on.items()}
        )

    def in_turn(self, edit: Callable[[], Result]) -> Result:
        """`edit` checks itself against the other models and commits. It is repeated if they have changed."""
        with self._editing:
            while True:
                self._storage.catch_up()
                self._checked_at = self._edits
                with suppress(_Overtaken):
                    return edit()

    def commit(self, entries: Mapping[str, Entry | None]) -> None:
        """Only `in_turn`. None deletes a model."""
        built = {name: entry.running() if entry else None for name, entry in entries.items()}
        MODELS.check(len(self.entries) + len(entries.keys() - self.entries.keys()))
        if any(running and not running.test for running in built.values()):
            check_chains(self.lineup.replace(built).production)
        for running in filter(None, built.values()):
            if running.model.has_plug_ins:
                precompile(running.model)

        def write(tx: Transaction) -> None:
            if tx.next_id(EDITS) != self._checked_at + 1:
                raise _Overtaken
            stored = {
                name: _store(tx, name, entry, self.entries.get(name)) for name, entry in entries.items()
            }
            for name, entry in stored.items():
                if entry and (running := built[name]):
                    built[name] = replace(running, run=entry.run)
            self._switch(tx, stored, built)

        self._storage.state.run(write)

    def _at(self, current: Running, version: int) -> Running:
        if version != current.version:
            with self._storage.state.read() as db:
                old = read_version(db, current.model.name, version)
            if old:
                with suppress(FleetwardError):
                    return replace(current, model=build(old.document, old.arguments), version=version)
        return current

    def _switch(
        self, tx: Transaction, entries: dict[str, Entry | None], built: dict[str, Running | None]
    ) -> None:
        for name, running in built.items():
            if old := self.lineup.running.get(name):
                self._admission.release(tx, name, old.model.selections)
            elif name in self.broken:  # any of its blocks may hold a selection
                self._admission.release(tx, name, [OWN, *self.entries[name].current.document.blocks])
            if running:
                self._admission.admit(tx, running)
        layout, self._built = self.lineup.layout, built
        if self._storage.shared and self.lineup.replace(built).moves_any(self.lineup):
            layout = tx.next_id(LAYOUTS)
        # In this order, whoever has heard of the signal has the new lineup.
        self._edited.announce(tx, _Edit(self._checked_at + 1, self._storage.node, layout, entries))
        if self._changes_lineup(built):
            self._signals.record_edit(tx)

    def _hear(self, edit: _Edit) -> None:
        if edit.number <= self._edits:
            return
        self.broken = {name: why for name, why in self.broken.items() if name not in edit.entries}
        built = self._built
        if edit.node != self._storage.node:
            built = {name: self._build(entry) if entry else None for name, entry in edit.entries.items()}
        if self._changes_lineup(built) or edit.layout != self.lineup.layout:
            self.lineup = self.lineup.replace(built, edit.layout)
        self.entries = {name: entry for name, entry in {**self.entries, **edit.entries}.items() if entry}
        self._edits = edit.number

    def _changes_lineup(self, built: dict[str, Running | None]) -> bool:
        return any(running or name in self.lineup.running for name, running in built.items())

    def _build(self, entry: Entry, at_start: bool = False) -> Running | None:
        try:
            running = entry.running()
            # A plug-in that does not compile would stop all models. A new node must be ready to take over.
            if at_start and running and (running.model.has_plug_ins or self._storage.shared):
                precompile(running.model)
            return running
        except FleetwardError as error:
            log.error("%s", error.message)
            self.broken[entry.name] = error.message
            return None


def _store(tx: Transaction, name: str, entry: Entry | None, old: Entry | None) -> Entry | None:
    """Returns the entry with its run."""
    if entry is None:
        for statement in _DELETE:
            tx.execute(statement, {"model": name})
        return None
    run, key = entry.run or tx.next_id("model_runs"), {"name": name, "version": entry.current.version}
    if old is None or old.current is not entry.current:
        tx.insert_rows(versions, [(*key.values(), entry.current.model_dump_json())])
    tx.upsert(models, key | {"mode": entry.mode.value, "run": run, "template": entry.current.template})
    return replace(entry, run=run)
