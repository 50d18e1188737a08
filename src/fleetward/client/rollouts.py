import time
from collections.abc import Iterator, Sequence
from typing import Any

from fleetward.client.connection import Area, path

Json = dict[str, Any]


def has_settled(rollout: Json) -> bool:
    """Whether a rollout has ended, been paused, or, being continuous, has nothing left to do."""
    if rollout["status"] not in ("scheduled", "running"):
        return True
    soaking = rollout["wave"] and rollout["wave"]["phase"] in ("soaking", "checking")
    return bool(rollout["plan"]["continuous"] and 0 < rollout["total"] == rollout["done"] and not soaking)


class Rollouts(Area):
    def create(self, name: str, selection: Json | str, **plan: Any) -> Any:
        """`plan` takes `document`, `artifact`, `continuous`, `rate`, `waves` and the API's other fields."""
        return self._call("POST", "/rollouts", json={"name": name, "selection": selection, **plan})

    def preview(
        self, name: str, selection: Json | str, device_types: Sequence[str] | None = None, **plan: Any
    ) -> Any:
        """What `create` would do. Pass `device_types`, even empty, if the artifact is not uploaded yet."""
        unsent = {"unsent": device_types is not None, "device_type": list(device_types or ())}
        return self._call(
            "POST", "/rollouts/preview", unsent, json={"name": name, "selection": selection, **plan}
        )

    def get(self, name: str) -> Any:
        return self._call("GET", path("rollouts", name))

    def list(self, status: str | None = None) -> Iterator[Json]:
        """Newest first."""
        return self._pages("/rollouts", status=status)

    def change(self, name: str, **changes: Any) -> Any:
        return self._call("PATCH", path("rollouts", name), json=changes)

    def delete(self, name: str, force: bool = False) -> None:
        self._call("DELETE", path("rollouts", name), {"force": force})

    def pause(self, name: str, reason: str | None = None) -> Any:
        return self._act(name, "pause", reason=reason)

    def resume(self, name: str) -> Any:
        return self._act(name, "resume")

    def cancel(self, name: str, reason: str | None = None, force: bool = False) -> Any:
        return self._act(name, "cancel", reason=reason, force=force)

    def retry(self, name: str) -> Any:
        return self._act(name, "retry")

    def approve(self, name: str, wave: int | None = None) -> Any:
        return self._act(name, "approve", wave=wave)

    def advance(self, name: str, wave: int | None = None) -> Any:
        return self._act(name, "advance", wave=wave)

    def roll_back(self, name: str, fallback: str | None = None) -> Any:
        """Returns the rollout that undoes this one."""
        return self._act(name, "roll-back", fallback=fallback)

    def include(self, name: str, devices: Sequence[str]) -> Any:
        return self._act(name, "include", devices=devices)

    def exclude(self, name: str, devices: Sequence[str]) -> Any:
        return self._act(name, "exclude", devices=devices)

    def executions(self, name: str, status: str | None = None) -> Iterator[Json]:
        return self._pages(path("rollouts", name, "executions"), status=status)

    def executions_of(self, device: str) -> Iterator[Json]:
        return self._pages(path("devices", device, "executions"))

    def cancel_execution(self, name: str, device: str, force: bool = False) -> Any:
        return self._call(
            "POST", path("rollouts", name, "executions", device, "cancel"), json={"force": force}
        )

    def timeline(self, name: str) -> Any:
        return self._call("GET", path("rollouts", name, "timeline"))

    def failures(self, name: str) -> Any:
        return self._call("GET", path("rollouts", name, "failures"))

    def history(self, name: str) -> Any:
        return self._call("GET", path("rollouts", name, "history"))

    def follow(self, name: str, timeout: float | None = None, every: float = 0.25) -> Iterator[Json]:
        """Yields the rollout again and again, until it has settled or `timeout` seconds have passed."""
        started = time.monotonic()
        while True:
            yield (rollout := self.get(name))
            if has_settled(rollout) or (timeout is not None and time.monotonic() - started >= timeout):
                return
            time.sleep(every)

    def wait(self, name: str, timeout: float | None = None) -> Json:
        for rollout in self.follow(name, timeout):
            if has_settled(rollout):
                return rollout
        raise TimeoutError(f"rollout {name} is still going after {timeout} seconds")

    def set_baseline(self, artifact: str, selection: Json | str) -> Any:
        """Records that the devices run this artifact already."""
        return self._call("POST", "/baselines", json={"artifact": artifact, "selection": selection})

    def installed_on(self, device: str) -> Any:
        return self._call("GET", path("devices", device, "installed"))

    def next_update(self, device: str) -> Any:
        """Asks as the device would: its next execution and document, or None."""
        return self._call("GET", path("devices", device, "updates", "next"))

    def report(self, device: str, name: str, status: str, **report: Any) -> Any:
        return self._call("POST", path("devices", device, "updates", name), json={"status": status, **report})

    def save_template(self, name: str, **plan: Any) -> Any:
        return self._call("PUT", path("rollout-templates", name), json=plan)

    def template(self, name: str) -> Any:
        return self._call("GET", path("rollout-templates", name))

    def templates(self) -> Any:
        return self._call("GET", "/rollout-templates")

    def delete_template(self, name: str) -> None:
        self._call("DELETE", path("rollout-templates", name))

    def _act(self, name: str, action: str, **body: Any) -> Any:
        return self._call("POST", path("rollouts", name, action), json=body)

    def _pages(self, where: str, **params: Any) -> Iterator[Json]:
        after = None
        while True:
            page = self._call("GET", where, {**params, "after": after, "limit": 1000})
            yield from page["items"]
            if (after := page["next"]) is None:
                return
