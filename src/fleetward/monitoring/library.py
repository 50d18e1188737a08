"""The stored models: their versions, modes and templates."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from fleetward.errors import Conflict, Invalid, NotFound, VersionConflict
from fleetward.models import Document
from fleetward.models.document import DOCUMENT_SIZE
from fleetward.models.validation import name_problem
from fleetward.monitoring.entries import Entry, read_notes, read_version
from fleetward.monitoring.roster import Roster
from fleetward.monitoring.values import Mode, ModelEdit, ModelVersion, StoredModel, VersionNote
from fleetward.storage import Storage

Given = ParamSpec("Given")
Result = TypeVar("Result")

_CONTENT = {"document", "arguments", "template", "devices", "text"}


def _in_turn(
    edit: Callable[Concatenate["Library", Given], Result],
) -> Callable[Concatenate["Library", Given], Result]:
    @wraps(edit)
    def attempt(self: "Library", /, *given: Given.args, **named: Given.kwargs) -> Result:
        return self.roster.in_turn(partial(edit, self, *given, **named))

    return attempt


class Library:
    def __init__(self, storage: Storage, roster: Roster) -> None:
        self._storage = storage
        self.roster = roster

    def entries(self) -> list[Entry]:
        """In the order of their names."""
        return [entry for _, entry in sorted(self.roster.entries.items())]

    def entry(self, name: str) -> Entry:
        if found := self.roster.entries.get(name):
            return found
        raise NotFound(f"there is no model {name!r}")

    def version(self, name: str, number: int | None = None) -> ModelVersion:
        current = self.entry(name).current
        if number is None or number == current.version:
            return current
        with self._storage.state.read() as db:
            if number < current.version and (found := read_version(db, name, number)):
                return found
        raise NotFound(f"the model {name} has versions 1 to {current.version}, not {number}")

    def history(self, name: str, limit: int, offset: int = 0) -> list[VersionNote]:
        """The newest first."""
        newest = self.entry(name).current.version - offset
        with self._storage.state.read() as db:
            return read_notes(db, name, newest - limit + 1, newest)

    @_in_turn
    def save(self, name: str, edit: ModelEdit, by: str) -> StoredModel:
        old = entry.current if (entry := self.roster.entries.get(name)) else None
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
        self.roster.commit({name: new})
        return new.shown()

    @_in_turn
    def delete(self, name: str) -> None:
        self.entry(name)
        if users := sorted(entry.name for entry in self._users(name)):
            raise Conflict(f"the model {name} is the template of {', '.join(users[:10])}; delete those first")
        self.roster.commit({name: None})

    def _users(self, template: str) -> list[Entry]:
        return [entry for entry in self.roster.entries.values() if entry.current.template == template]

    def _template(self, name: str, template: str) -> Document:
        found = self.entry(template).current
        if found.template is not None or template == name:
            raise Invalid(
                f"the model {template} cannot be the template of {name}: it is made from one itself"
            )
        if self._users(name):
            raise Invalid(f"the model {name} is a template itself, so it cannot be made from {template}")
        return found.document

    def _put(
        self, content: dict[str, Any], mode: Mode | None, note: str, by: str, expected: int | None
    ) -> StoredModel:
        document: Document = content["document"]
        name = document.name
        if problem := name_problem(name):
            raise Invalid(problem)
        old = self.roster.entries.get(name)
        number = old.current.version if old else 0
        _check_version(name, number, expected)
        saved = {"note": note, "saved_by": by, "saved_at": self._storage.clock()}
        version = ModelVersion(**content, **saved, version=number + 1)
        DOCUMENT_SIZE.check(len(text := version.model_dump_json(include=_CONTENT)))
        if old and text == old.current.model_dump_json(include=_CONTENT):
            version = old.current
        mode = mode or (old.mode if old else Mode.DRAFT)
        entries = [Entry(version, mode, old.run if old and old.mode == mode else 0)]
        for user in self._users(name) if version.version > number else ():
            changes = saved | {
                "document": _instance(user.name, document, user.current.devices),
                "arguments": _still_wanted(user.current.arguments, document),
                "version": user.current.version + 1,
                "note": f"Follows version {version.version} of {name}",
            }
            entries.append(replace(user, current=user.current.model_copy(update=changes)))
        self.roster.commit({entry.name: entry for entry in entries})
        return entries[0].shown()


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
