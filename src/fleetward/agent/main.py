"""Builds the agent's parts and runs each on a thread."""

import fcntl
import logging
import threading
from collections.abc import Callable

from fleetward.agent.commands import Commands
from fleetward.agent.config import Config
from fleetward.agent.hooks import Hooks
from fleetward.agent.link import Link, Stopping
from fleetward.agent.store import Store
from fleetward.agent.telemetry import Telemetry
from fleetward.agent.updater import Updater
from fleetward.errors import Conflict

log = logging.getLogger(__name__)


class Agent:
    def __init__(self, config: Config) -> None:
        config.state.mkdir(mode=0o750, parents=True, exist_ok=True)
        self._lock_file = (config.state / "lock").open("w")
        try:
            fcntl.flock(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock_file.close()
            raise Conflict(f"another agent is using {config.state}") from None
        if not config.trusted_keys():
            log.warning("no signing key in %s: every artifact will be rejected", config.keys)
        self._store = store = Store(config.state / "agent.db", config.buffer_bytes)
        self._link = link = Link(config)
        #: Set to end `run`.
        self.finished = threading.Event()
        self._crashed = False
        hooks = Hooks(config.hooks, config.hook_timeout, link.stopping)
        telemetry = Telemetry(config, link, store, hooks)
        self._parts = [
            telemetry.send,
            telemetry.listen,
            telemetry.collect,
            Commands(config, link, store, hooks).run,
            Updater(config, link, store, hooks).run,
        ]

    def run(self) -> bool:
        """Returns False if a part crashed. The agent then ends, for its supervisor to start it again."""
        threads = [threading.Thread(target=self._guard, args=(part,)) for part in self._parts]
        self._link.start()
        for thread in threads:
            thread.start()
        self.finished.wait()
        self._link.stop()
        for thread in threads:
            thread.join()
        self._store.close()
        self._lock_file.close()
        return not self._crashed

    def _guard(self, part: Callable[[], None]) -> None:
        try:
            part()
        except Stopping:
            pass
        except Exception:
            log.exception("the agent cannot go on")
            self._crashed = True
            self.finished.set()
