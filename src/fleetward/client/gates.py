from collections.abc import Sequence
from typing import Any

from fleetward.client.connection import Area, path


class Gates(Area):
    def get(self, rollout: str) -> Any:
        """The rollout's `verdict`, the metrics `watched`, and its `overrides`."""
        return self._call("GET", path("rollouts", rollout, "gates"))

    def series(self, rollout: str, metric: str | None = None, wave: int | None = None) -> Any:
        """A wave's devices beside the others. Without a metric, the share of them that sent anything."""
        return self._call(
            "GET", path("rollouts", rollout, "gates", "series"), {"metric": metric, "wave": wave}
        )

    def override(self, rollout: str, reason: str) -> Any:
        """Lets a halted rollout go on, or passes a wave that the gates hold. It is recorded."""
        return self._call("POST", path("rollouts", rollout, "gates", "override"), json={"reason": reason})

    def watched(self) -> Any:
        """The metrics remembered for each device type."""
        return self._call("GET", "/watched-metrics")

    def remember(
        self, device_type: str | None, watch: Sequence[Any], was: Sequence[Any] | None = None
    ) -> Any:
        """Replaces the metrics remembered for a type, or with None for devices without one.

        With `was`, it fails unless those are the metrics remembered now.
        """
        entry = {"device_type": device_type, "watch": list(watch), "was": was}
        return self._call("PUT", "/watched-metrics", json=entry)
