"""Stores models with their versions and modes, and keeps the lineup in step with them."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, wraps
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from sqlalchemy import delete, func, select

from fleetward.errors import Conflict, FleetwardError, Invalid, NotFound, VersionConflict
from fleetward.limits import Limit
from fleetward.models import Document, build, check, check_chains, precompile
from fleetward.models.document import DOCUMENT_SIZE
from fleetward.models.model import OWN
from fleetward.monitoring.admission import Admission
from fleetward.monitoring.lineup import Lineup, Running
from fleetward.monitoring.signals import Signals
from fleetward.monitoring.tables import EDITS, LAYOUTS, count_of, models, versions
from fleetward.monitoring.values import Mode, ModelEdit, ModelVersion, StoredModel, VersionNote
from fleetward.storage import Reader, Storage, Transaction

log = logging.getLogger(__name__)
Given = ParamSpec("Given")
Result = TypeVar("Result")

MODELS = Limit("models", 5_000, "stored models")

_CURRENT = (
    select(models.c.mode, models.c.run, versions.c.content)
    .join_from(
        models, versions, (models.c.name == versions.c.name) & (models.c.version == versions.c.version)
    )
    .order_by(models.c.name)
)
_CONTENT = {"document", "arguments", "template", "devices", "text"}

# Every route of a model reads it, and a wide one takes tens of milliseconds to parse.
_parse = lru_cache(64)(ModelVersion.model_validate_json)


@dataclass(frozen=True)
class Entry:
    """A model as it stands. `run` is 0 until a transaction has given it one."""

    current: ModelVersion
    mode: Mode
    run: int

    @property
    def name(self) -> str:
        return self.current.document.name

    def shown(self, broken: bool = False) -> StoredModel:
        """One that runs has passed its checks."""
        faults = (
            check(self.current.document, self.current.arguments) if self.mode == Mode.DRAFT or broken else []
        )
        return StoredModel(**dict(self.current), name=self.name, mode=self.mode, faults=faults)

    def running(self) -> Running | None:
        if self.mode == Mode.DRAFT:
            return None
        model = build(self.current.document, self.current.arguments)
        return Running(model, self.current.version, self.run, self.mode == Mode.TEST)


class _Edit(NamedTuple):
    number: int
    node: int
    layout: int
    entries: dict[str, Entry | None]


class _Overtaken(Exception):
    """Another node has committed an edit since this one was checked."""


def _in_turn(
    edit: Callable[Concatenate["Library", Given], Result],
) -> Callable[Concatenate["Library", Given], Result]:
    """Edits take turns, since each is checked against all the others."""

    @wraps(edit)
    def attempt(self: "Library", /, *given: Given.args, **named: Given.kwargs) -> Result:
        with self._editing:
            while True:
                self._storage.catch_up()
                self._checked_at = self._edits
                with suppress(_Overtaken):
                    return edit(self, *given, **named)

    return attempt


class Library:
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
        self._broken_keys: dict[str, list[str]] = {}  # any of which may hold a selection
        with storage.state.read() as db:
            self._edits, layout = count_of(db, EDITS), count_of(db, LAYOUTS)
            active = _entries(db, models.c.mode != Mode.DRAFT.value)
        self.lineup = Lineup().replace(
            {each.name: self._build(each, at_start=True) for each in active}, layout
        )

    def lineup_at(self, wanted: Mapping[str, tuple[int, int]]) -> Lineup:
        """These runs in these versions, but for the runs that have ended."""
        lineup, running = self.lineup, {}
        for name, (run, version) in wanted.items():
            if (current := lineup.running.get(name)) and current.run == run:
                running[name] = current
                for old in (
                    self._versions(name, versions.c.version == version) if version != current.version else ()
                ):
                    with suppress(FleetwardError):
                        running[name] = replace(
                            current, model=build(old.document, old.arguments), version=version
                        )
        return lineup.part(running)

    def entries(self, *conditions: Any) -> list[Entry]:
        with self._storage.state.read() as db:
            return _entries(db, *conditions)

    def entry(self, name: str) -> Entry:
        for found in self._named(name):
            return found
        raise NotFound(f"there is no model {name!r}")

    def version(self, name: str, number: int | None = None) -> ModelVersion:
        current = self.entry(name).current
        if number in (None, current.version):
            return current
        for found in self._versions(name, versions.c.version == min(number or 0, current.version + 1)):
            return found
        raise NotFound(f"the model {name} has versions 1 to {current.version}, not {number}")

    def history(self, name: str, limit: int, offset: int = 0) -> list[VersionNote]:
        """The newest first."""
        newest = self.entry(name).current.version - offset
        found = self._versions(name, versions.c.version.between(newest - limit + 1, newest))
        return [
            VersionNote(**{field: getattr(each, field) for field in VersionNote.model_fields})
            for each in found
        ]

    @_in_turn
    def save(self, name: str, edit: ModelEdit, by: str) -> StoredModel:
        old = next((entry.current for entry in self._named(name)), None)
        devices, arguments = edit.devices, edit.arguments
        if devices is None and old and edit.template is not None:
            devices = old.devices
        document = edit.document or _instance(name, self._template(name, edit.template or ""), devices)
        if document.name != name:
            raise Invalid(f"the document is named {document.name!r}, but is being saved as {name!r}")
        if arguments is None:
            arguments = _still_wanted(old.arguments if old else {}, document)
        content = {
            "document": document,
            "arguments": arguments,
            "template": edit.template,
            "devices": devices,
            "text": old.text if old and edit.text is None else edit.text,
        }
        return self._put(content, edit.mode, edit.note, by, edit.version)

    @_in_turn
    def revert(self, name: str, number: int, by: str, expected: int | None = None) -> StoredModel:
        """An older version becomes the newest, so a revert can itself be undone."""
        old = self.version(name, number)
        if old.template is not None:
            self._template(name, old.template)
        content = {field: getattr(old, field) for field in _CONTENT}
        return self._put(content, None, f"Back to version {number}", by, expected)

    @_in_turn
    def set_mode(self, name: str, mode: Mode, expected: int | None = None) -> StoredModel:
        old = self.entry(name)
        _check_version(name, old.current.version, expected)
        new = replace(old, mode=mode, run=old.run if mode == old.mode else 0)
        self._commit([new])
        return new.shown()

    @_in_turn
    def delete(self, name: str) -> None:
        self.entry(name)
        if users := [entry.name for entry in self.entries(models.c.template == name)]:
            raise Conflict(f"the model {name} is the template of {', '.join(users[:10])}; delete those first")

        def remove(tx: Transaction) -> None:
            self._take_turn(tx)
            for table in (models, versions):
                tx.execute(delete(table).where(table.c.name == name))
            self._switch(tx, {name: None}, {name: None})

        self._storage.state.run(remove)

    def _named(self, name: str) -> list[Entry]:
        return [] if "\x00" in name else self.entries(models.c.name == name)

    def _versions(self, name: str, condition: Any) -> list[ModelVersion]:
        query = select(versions.c.content).where(versions.c.name == name, condition)
        with self._storage.state.read() as db:
            rows = list(db.execute(query.order_by(versions.c.version.desc())))
        return [_parse(content) for (content,) in rows]

    def _template(self, name: str, template: str) -> Document:
        found = self.entry(template).current
        if found.template is not None or template == name:
            raise Invalid(
                f"the model {template} cannot be the template of {name}: it is made from one itself"
            )
        if self.entries(models.c.template == name):
            raise Invalid(f"the model {name} is a template itself, so it cannot be made from {template}")
        return found.document

    def _put(
        self, content: dict[str, Any], mode: Mode | None, note: str, by: str, expected: int | None
    ) -> StoredModel:
        document: Document = content["document"]
        name = document.name
        for fault in check(Document(name=name)):
            if fault.message.startswith("a model's name"):
                raise Invalid(fault.message)
        old = next(iter(self._named(name)), None)
        number = old.current.version if old else 0
        _check_version(name, number, expected)
        saved = {"note": note, "saved_by": by, "saved_at": self._storage.clock()}
        version = ModelVersion(**content, **saved, version=number + 1)
        DOCUMENT_SIZE.check(len(text := version.model_dump_json(include=_CONTENT)))
        if old and text == old.current.model_dump_json(include=_CONTENT):
            version = old.current
        mode = mode or (old.mode if old else Mode.DRAFT)
        entries = [Entry(version, mode, old.run if old and old.mode == mode else 0)]
        for user in self.entries(models.c.template == name) if version.version > number else ():
            changes = saved | {
                "document": _instance(user.name, document, user.current.devices),
                "arguments": _still_wanted(user.current.arguments, document),
                "version": user.current.version + 1,
                "note": f"Follows version {version.version} of {name}",
            }
            entries.append(replace(user, current=user.current.model_copy(update=changes)))
        self._commit(entries)
        return entries[0].shown()

    def _commit(self, entries: list[Entry]) -> None:
        built = {entry.name: entry.running() for entry in entries}
        check_chains(self.lineup.replace(built).production)
        for running in filter(None, built.values()):
            if running.model.has_plug_ins:
                precompile(running.model)

        def write(tx: Transaction) -> None:
            self._take_turn(tx)
            stored: dict[str, Entry | None] = {}
            for entry in entries:
                run, key = (
                    entry.run or tx.next_id("model_runs"),
                    {"name": entry.name, "version": entry.current.version},
                )
                tx.upsert(versions, key | {"content": entry.current.model_dump_json()})
                tx.upsert(
                    models, key | {"mode": entry.mode.value, "run": run, "template": entry.current.template}
                )
                stored[entry.name] = replace(entry, run=run)
                if running := built[entry.name]:
                    built[entry.name] = replace(running, run=run)
            MODELS.check(tx.execute(select(func.count()).select_from(models)).scalar_one())
            self._switch(tx, stored, built)

        self._storage.state.run(write)

    def _take_turn(self, tx: Transaction) -> None:
        if tx.next_id(EDITS) != self._checked_at + 1:
            raise _Overtaken

    def _switch(
        self, tx: Transaction, entries: dict[str, Entry | None], built: dict[str, Running | None]
    ) -> None:
        for name, running in built.items():
            if old := self.lineup.running.get(name):
                self._admission.release(tx, name, old.model.selections)
            elif name in self.broken:
                self._admission.release(tx, name, self._broken_keys[name])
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
            self._broken_keys[entry.name] = [OWN, *entry.current.document.blocks]
            return None


def _entries(db: Reader, *conditions: Any) -> list[Entry]:
    rows: list[Any] = list(db.execute(_CURRENT.where(*conditions)))
    return [Entry(_parse(content), Mode(mode), run) for mode, run, content in rows]


def _instance(name: str, template: Document, devices: Any) -> Document:
    return template.model_copy(
        update={"name": name, "devices": template.devices if devices is None else devices}
    )


def _still_wanted(arguments: dict[str, Any], document: Document) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name in document.parameters}


def _check_version(name: str, current: int, expected: int | None) -> None:
    if expected == 0 and current:
        raise VersionConflict(f"there is a model {name} already", version=current)
    if expected not in (None, current):
        raise VersionConflict(f"the model {name} is at version {current}, not {expected}", version=current)
