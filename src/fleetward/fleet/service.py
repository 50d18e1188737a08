from fleetward.storage import Service, Storage


class Fleet(Service):
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
