import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fleetward.client.connection import Area, path
from fleetward.errors import Conflict, Invalid

#: A document as plain data, as YAML or JSON text, or in a file.
Source = Mapping[str, Any] | str | Path


class Models(Area):
    def save(self, document: Source, mode: str | None = None, **edit: Any) -> Any:
        """Stores a new version. `mode` is draft, test or production; a new model is a draft by default.

        `edit` takes `arguments` for the parameters, a `note`, and the `version` being replaced.
        """
        data = self._document(document)
        if not isinstance(document, Mapping):
            edit = {"text": _text(document)} | edit  # for its comments
        return self._call(
            "PUT", path("models", data.get("name")), json={"document": data, "mode": mode} | edit
        )

    def instantiate(self, name: str, template: str, mode: str | None = None, **edit: Any) -> Any:
        """Stores a model that follows `template`. `edit` takes `devices` too."""
        return self._call("PUT", path("models", name), json={"template": template, "mode": mode} | edit)

    def list(self, limit: int = 1_000, offset: int = 0) -> Any:
        return self._call("GET", "/models", {"limit": limit, "offset": offset})["items"]

    def get(self, name: str, version: int | None = None) -> Any:
        return self._call(
            "GET", path("models", name) + ("" if version is None else path("versions", version))
        )

    def delete(self, name: str) -> None:
        self._call("DELETE", path("models", name))

    def set_mode(self, name: str, mode: str, version: int | None = None) -> Any:
        return self._call("PUT", path("models", name, "mode"), json={"mode": mode, "version": version})

    def versions(self, name: str, limit: int = 100, offset: int = 0) -> Any:
        return self._call("GET", path("models", name, "versions"), {"limit": limit, "offset": offset})

    def revert(self, name: str, to: int, version: int | None = None) -> Any:
        return self._call("POST", path("models", name, "revert"), json={"to": to, "version": version})

    def statistics(self, name: str) -> Any:
        return self._call("GET", path("models", name, "statistics"))

    def failures(self, name: str, limit: int = 100) -> Any:
        return self._call("GET", path("models", name, "failures"), {"limit": limit})

    def probe(self, name: str, device: str) -> Any:
        return self._call("GET", path("models", name, "probe"), {"device": device})

    def outputs(self, name: str, device: str | None = None, readings: bool = True, limit: int = 100) -> Any:
        """The latest outputs of a model under test, or the dropped actions of one in production."""
        wanted = {"device": device, "readings": readings, "limit": limit}
        return self._call("GET", path("models", name, "outputs"), wanted)

    def start_backtest(self, model: str | None = None, document: Source | None = None, **request: Any) -> Any:
        """Backtests a stored `model`, or a `document` that is not stored.

        `request` takes `start`, `end`, `devices`, `version`, `arguments`, `against`, `write` and `warm_up`.
        """
        source = {"model": model, "document": None if document is None else self._document(document)}
        return self._call("POST", "/backtests", json=source | request)

    def wait_for_backtest(self, backtest: int, progress: Callable[[float], object] = lambda _: None) -> Any:
        """Raises `Conflict` if it fails or is canceled."""
        while (found := self.get_backtest(backtest, 0.25))["status"] in ("queued", "running"):
            progress(found["progress"])
        if found["status"] != "done":
            raise Conflict(
                f"backtest {backtest} {'failed: ' + found['error'] if found['error'] else 'was canceled'}"
            )
        return found

    def backtest(self, model: str | None = None, document: Source | None = None, **request: Any) -> Any:
        """Starts a backtest, and returns it once it is done."""
        return self.wait_for_backtest(self.start_backtest(model, document, **request)["id"])

    def backtests(self, model: str | None = None) -> Any:
        return self._call("GET", "/backtests", {"model": model})

    def get_backtest(self, backtest: int, wait: float = 0) -> Any:
        """Waits up to `wait` seconds for its end."""
        return self._call("GET", path("backtests", backtest), {"wait": wait})

    def cancel_backtest(self, backtest: int) -> Any:
        return self._call("POST", path("backtests", backtest, "cancel"))

    def backtest_devices(self, backtest: int, limit: int = 100, offset: int = 0) -> Any:
        """A page of outcomes: first the devices on which two versions differ, then by alarms."""
        return self._call("GET", path("backtests", backtest, "devices"), {"limit": limit, "offset": offset})

    def backtest_alarms(
        self, backtest: int, device: str | None = None, limit: int = 100, offset: int = 0
    ) -> Any:
        wanted = {"device": device, "limit": limit, "offset": offset}
        return self._call("GET", path("backtests", backtest, "alarms"), wanted)

    def backtest_series(
        self,
        backtest: int,
        device: str,
        start: str | None = None,
        end: str | None = None,
        points: int = 1_000,
    ) -> Any:
        """One device's inputs and outputs, thinned to `points` for drawing."""
        wanted = {"device": device, "from": start, "to": end, "points": points}
        return self._call("GET", path("backtests", backtest, "series"), wanted)

    def _document(self, source: Source) -> dict[str, Any]:
        if isinstance(source, Mapping):
            return dict(source)
        try:
            return dict(self._call("POST", "/blocks/parse", json={"text": _text(source)}))
        except Invalid as error:
            if isinstance(source, Path):
                raise Invalid(f"{source.name}: {error.message}") from None
            raise


def _text(source: str | Path) -> str:
    if isinstance(source, str):
        return source
    data = source.read_bytes()
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise Invalid("this is not UTF-8 text; save the file as UTF-8") from None
