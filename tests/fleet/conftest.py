import pytest

from fleetward.fleet import Fleet, NewDevice, Selection


class Rig:
    """A started fleet, with short ways to change it and to ask it."""

    def __init__(self, storage):
        self.storage = storage
        self.fleet = Fleet(storage)
        self.fleet.start()

    def restart(self):
        self.fleet.close()
        self.fleet = Fleet(self.storage)
        self.fleet.start()

    def run(self, mutator, *arguments, **options):
        return self.storage.state.run(lambda tx: mutator(tx, *arguments, **options))

    def add(self, *names, **fields):
        self.run(self.fleet.devices.put, [NewDevice(name=name, **fields) for name in names])
        return self.fleet.names.ids_of(names)

    def named(self, ids):
        return set(self.fleet.names.names_of(ids))

    def select(self, query=None, **parts):
        """The selected names, on which the index and the devices' own rows must agree."""
        selection = Selection(query=query, **parts)
        selected = self.fleet.selections.resolve(selection)
        assert self.run(self.fleet.selections.matching, selection, self.fleet.names.all()) == selected
        return self.named(selected)


@pytest.fixture
def rig(storage):
    rig = Rig(storage)
    yield rig
    rig.fleet.close()


@pytest.fixture
def any_rig(any_storage):
    rig = Rig(any_storage)
    yield rig
    rig.fleet.close()
