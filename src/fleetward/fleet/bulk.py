"""Changes every device of a selection, a slice at a time, so that other writes go on meanwhile."""

from collections.abc import Callable
from functools import partial

from fleetward.fleet.devices import DEVICES_IN_A_COMMIT, Devices
from fleetward.fleet.selection import Selection
from fleetward.fleet.selections import Selections
from fleetward.fleet.sets import slices
from fleetward.fleet.shadow_rules import Json, check_patch
from fleetward.fleet.shadows import Shadows
from fleetward.fleet.values import DeviceEdit
from fleetward.storage import Storage

#: Rollouts follow a change of up to this many devices in its own commit.
_EDITS_IN_A_COMMIT = 1_000


class Bulk:
    """Each method returns how many devices it changed."""

    def __init__(self, storage: Storage, selections: Selections, devices: Devices, shadows: Shadows) -> None:
        self._storage = storage
        self._selections = selections
        self._devices = devices
        self._shadows = shadows

    def delete(self, selection: Selection, expected: int | None = None) -> int:
        return self._each_slice(selection, expected, self._devices.delete, DEVICES_IN_A_COMMIT)

    def edit(self, selection: Selection, edit: DeviceEdit, expected: int | None = None) -> int:
        return self._each_slice(selection, expected, partial(self._devices.update_many, edit=edit))

    def update_shadows(
        self, selection: Selection, state: Json | None, name: str = "", expected: int | None = None
    ) -> int:
        check_patch(state)  # even if nothing is selected
        return self._each_slice(
            selection, expected, partial(self._shadows.update_many, state=state, name=name)
        )

    def _each_slice(
        self,
        selection: Selection,
        expected: int | None,
        act: Callable[..., int],
        size: int = _EDITS_IN_A_COMMIT,
    ) -> int:
        selected = self._selections.resolve_safely(selection, expected)
        return sum(self._storage.state.run(partial(act, ids=part)) for part in slices(selected, size))
