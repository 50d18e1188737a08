"""Runs each command's hook, at most once, and answers with its result."""

import json
import logging
import os
import queue
import time
from typing import Any

from fleetward.agent.config import Config
from fleetward.agent.hooks import Hooks
from fleetward.agent.link import Link, Message
from fleetward.agent.store import Store

log = logging.getLogger(__name__)

REMEMBERED = 200
WAITING = 100
LONGEST_RESULT = 4000


class Commands:
    def __init__(self, config: Config, link: Link, store: Store, hooks: Hooks) -> None:
        self._link, self._store, self._hooks = link, store, hooks
        self._topic = f"devices/{config.device}/commands"
        self._waiting: queue.Queue[Message] = queue.Queue(WAITING)
        link.subscribe(self._topic, self._receive)

    def run(self) -> None:
        if unanswered := self._store.get("command"):
            self._answer(*unanswered)
        while True:
            try:
                command = self._waiting.get(timeout=0.5)
            except queue.Empty:
                self._link.pause(0)
            else:
                self._carry_out(command)

    def _receive(self, command: Message) -> None:
        kinds = {"id": int, "name": str, "expires_at": int}
        if not all(isinstance(command.get(key), kind) for key, kind in kinds.items()):
            log.warning("ignored a command without an id, a name or an expiry")
        elif self._waiting.full():
            log.warning("ignored command %d: %d are waiting", command["id"], WAITING)
        else:
            self._waiting.put(command)

    def _carry_out(self, command: Message) -> None:
        id, name = command["id"], command["name"]
        done = self._store.get("commands") or []
        if [id, command["expires_at"]] in done:
            return None
        self._store.set("commands", [*done, [id, command["expires_at"]]][-REMEMBERED:])
        folder = self._hooks.folder / "commands"
        if not folder.is_dir() or name not in os.listdir(folder):
            return self._answer(id, {"status": "rejected", "message": f"this device has no command {name!r}"})
        if time.time() * 1000 > command["expires_at"]:
            return self._answer(
                id, {"status": "rejected", "message": "it had expired, by the device's clock"}
            )
        # A command such as `reboot` never returns. It must not run again, and its sender should hear why.
        self._store.set("command", [id, {"status": "failed", "message": "the agent stopped while it ran"}])
        log.info("command %d: %s", id, name)
        result = self._hooks.run(f"commands/{name}", given=json.dumps(command.get("parameters", {})).encode())
        answer = {"status": "succeeded", "result": result.output.strip()[-LONGEST_RESULT:] or None}
        if result.status:
            answer |= {"status": "failed", "message": result.problem}
        return self._answer(id, answer)

    def _answer(self, id: int, answer: dict[str, Any]) -> None:
        self._store.set("command", [id, answer])
        self._link.publish(f"{self._topic}/{id}/status", json.dumps(answer).encode())
        self._store.set("command", None)
